/* allgather(), gather_to() and allgather_async(). */
#include "base/numbers.h"
#include "bridge/async.h"
#include "bridge/copy.h"
#include "bridge/entry.h"
#include "bridge/handle.h"
#include "bridge/join.h"
#include "bridge/promote.h"

struct gathering {
  struct call call;
  SEXP x, combine;
  int32_t to;
  arrangement by;
  SEXPTYPE type; /* that bare vectors are promoted to */
  SEXP form;     /* how R puts the joined columns together; NULL where x is its own one column */
  struct joining joining;
  struct share share;
};

static void find_columns(struct gathering *gathering, bool conformed) {
  struct call *call = &gathering->call;
  if (!conformed && (gathering->x == R_NilValue || is_one_column(gathering->x, gathering->by))) {
    gathering->joining = joining_of_one(call, gathering->x, gathering->by);
    call->intent.shape = join_hash(&gathering->joining);
    return;
  }
  SEXP piece = call_keep(call, CALL_R("split_piece", gathering->x, gathering->combine));
  gathering->form = VECTOR_ELT(piece, 0);
  gathering->joining = joining_of_list(call, VECTOR_ELT(piece, 1), gathering->by);
  call->intent.shape = hash_value(join_hash(&gathering->joining), gathering->form);
}

static void offer_piece(struct gathering *gathering) {
  struct call *call = &gathering->call;
  struct share *share = &gathering->share;
  check_status(NULL, share_begin(share, call->comm, EVERYONE, gathering->to));
  if (gathering->to == call->comm->rank || call->comm->size == 1) {
    /* The piece does not travel, but takes room in the result. */
    const bool is_large = gathering->by != AS_LIST && join_bytes(&gathering->joining) >= VOTE_FROM;
    call->intent.flags = is_large ? DIGEST_RAISED : 0;
    return;
  }
  struct packer packer = packer_begin(call, share->head_limit);
  if (gathering->by == AS_LIST) {
    pack_object(&packer, gathering->x);
  } else {
    join_pack(&gathering->joining, &packer);
  }
  *share_own_parts(share) = packer_end(&packer);
}

static SEXP prepare(void *data) {
  struct gathering *gathering = data;
  if (gathering->by != AS_LIST) {
    find_columns(gathering, false);
  }
  offer_piece(gathering);
  return R_NilValue;
}

static SEXP prepare_promoted(void *data) {
  struct gathering *gathering = data;
  SEXP x = gathering->x;
  gathering->form = NULL;
  gathering->x = call_keep(&gathering->call, x == R_NilValue ? Rf_allocVector(gathering->type, 0)
                                                             : Rf_coerceVector(x, gathering->type));
  return prepare(data);
}

static SEXP prepare_conformed(void *data) {
  struct gathering *gathering = data;
  gathering->x = call_keep(
      &gathering->call, CALL_R("conform_piece", gathering->x, gathering->form, gathering->combine));
  find_columns(gathering, true);
  offer_piece(gathering);
  return R_NilValue;
}

static SEXP unpack_list(struct gathering *gathering) {
  struct call *call = &gathering->call;
  SEXP list = PROTECT(Rf_allocVector(VECSXP, call->comm->size));
  for (int32_t rank = 0; rank < call->comm->size; rank++) {
    SET_VECTOR_ELT(list, rank,
                   rank == call->comm->rank ? own_copy(call, gathering->x)
                                            : unpack_part(call, &gathering->share.parts[rank]));
  }
  UNPROTECT(1);
  return list;
}

/* A piece that is all bulk comes back through the transfer instead, so that copying it overlaps
 * the others' arrival, and reads it while it is in cache. */
static bool copies_own_piece(const struct gathering *gathering) {
  const struct part *own = share_own_parts(&gathering->share);
  return own->bulk_bytes <= 1000 * own->head_bytes;
}

static SEXP unpack(void *data) {
  struct gathering *gathering = data;
  const struct comm *comm = gathering->call.comm;
  if (gathering->to != EVERYONE && gathering->to != comm->rank) {
    return R_NilValue;
  }
  if (gathering->by == AS_LIST) {
    return unpack_list(gathering);
  }
  return join_parts(&gathering->call, &gathering->joining, gathering->share.parts, comm->size,
                    copies_own_piece(gathering) ? comm->rank : -1);
}

static SEXP assemble(const struct gathering *gathering, SEXP joined) {
  if (gathering->form != NULL && joined != R_NilValue) {
    joined = CALL_R("assemble_pieces", gathering->form, PROTECT(joined), gathering->combine);
    UNPROTECT(1);
  }
  return joined;
}

static void read_arguments(struct gathering *gathering) {
  gathering->x = call_argument(&gathering->call, ARGUMENT_X);
  gathering->combine = call_argument(&gathering->call, ARGUMENT_COMBINE);
  gathering->form = NULL;
  gathering->to = EVERYONE;
}

static SEXP gather(struct gathering *gathering) {
  struct call *call = &gathering->call;
  SEXP x = gathering->x;
  gathering->by = call_arrangement(call, "combine", gathering->combine);
  call_prepare_unless(call, gathering->by != BY_COLUMNS && is_light(x), prepare, gathering);
  status heads = share_heads(&gathering->share, call_intent(call));
  if (heads == STATUS_SHAPES_DIFFER) {
    gathering->type = gathering->by == BY_ROWS ? promote(call, x).type : NILSXP;
    if (gathering->type == NILSXP) {
      gathering->form =
          call_keep(call, CALL_R("agree_on_outline", x, gathering->combine, call_steps(call)));
    }
    call_prepare(call, gathering->type == NILSXP ? prepare_conformed : prepare_promoted, gathering);
    heads = share_heads(&gathering->share, call_intent(call));
  }
  return assemble(gathering, receive_parts(call, &gathering->share, heads, unpack, gathering));
}

static SEXP allgather(void *data) {
  read_arguments(data);
  return gather(data);
}

SEXP r_allgather(SEXP arguments, SEXP env) {
  struct gathering gathering;
  return call_run(&gathering.call, (struct call_kind){FRAME_COLLECTIVE, "allgather", allgather},
                  handle_in(arguments), env);
}

static SEXP gather_to(void *data) {
  struct gathering *gathering = data;
  read_arguments(gathering);
  gathering->to = call_root(data, call_argument(data, ARGUMENT_ROOT));
  return gather(gathering);
}

SEXP r_gather_to(SEXP arguments, SEXP env) {
  struct gathering gathering;
  return call_run(&gathering.call, (struct call_kind){FRAME_COLLECTIVE, "gather_to", gather_to},
                  handle_in(arguments), env);
}

static SEXP prepare_request(void *data) {
  struct gathering *gathering = data;
  gathering->by = call_arrangement(data, "combine", gathering->combine);
  prepare(gathering);
  async_offer(data, &gathering->share);
  return gathering->by == AS_LIST ? R_NilValue : gathering->x;
}

static SEXP finish_request(void *data) {
  struct gathering *gathering = data;
  return assemble(gathering, async_receive(data, &gathering->share, unpack));
}

static SEXP start(void *data) {
  struct gathering *gathering = data;
  read_arguments(gathering);
  return async_start(data, (struct deferral){&gathering->x, prepare_request, finish_request});
}

SEXP r_allgather_async(SEXP arguments, SEXP env) {
  return async_run("allgather_async", start, sizeof(struct gathering), handle_in(arguments), env);
}
