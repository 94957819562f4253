/* allgather(), gather_to() and allgather_async(). */
#include "base/numbers.h"
#include "bridge/collectives/columns.h"
#include "bridge/entry.h"
#include "bridge/frame/async.h"
#include "bridge/frame/handle.h"
#include "bridge/frame/receive.h"
#include "bridge/values/copy.h"
#include "core/node_memory.h"
#include "core/replica.h"

struct gathering {
  struct call call;
  SEXP x, combine;
  int32_t to;
  arrangement by;
  bool is_shared;
  SEXP prototype; /* that the ranks have agreed on; a null pointer before then */
  struct dissection dissection;
  struct joining joining;
  struct delivery delivery;
};

static void find_columns(struct gathering *gathering) {
  struct call *call = &gathering->call;
  struct dissection *dissection = &gathering->dissection;
  take_apart(dissection, gathering->x, gathering->prototype);
  gathering->joining = joining_of(dissection);
  call->intent.shape = hash_word(dissection->shape, dissection->levels);
  call->intent.flags = dissection->is_foreign ? DIGEST_SHAPES_DIFFER : 0;
}

static void offer_piece(struct gathering *gathering) {
  struct call *call = &gathering->call;
  struct delivery *delivery = &gathering->delivery;
  check_status(NULL, delivery_begin(delivery, call->comm, EVERYONE, gathering->to));
  if (call->intent.flags & DIGEST_SHAPES_DIFFER) {
    return;
  }
  if (gathering->to == call->comm->rank || call->comm->size == 1) {
    /* The piece does not travel, but takes room in the result. */
    const bool is_large = gathering->by != AS_LIST && join_bytes(&gathering->joining) >= VOTE_FROM;
    call->intent.flags = is_large ? DIGEST_RAISED : 0;
    return;
  }
  struct packer packer = packer_begin(&call->arena, delivery->head_limit);
  if (gathering->by == AS_LIST) {
    pack_object(&packer, gathering->x);
  } else {
    packer.bulk = gathering->is_shared ? BULK_OUTERMOST : BULK_BY_ROOM;
    join_pack(&gathering->joining, &packer);
  }
  *delivery_own_messages(delivery) = packer_end(&packer);
}

static SEXP prepare(void *data) {
  struct gathering *gathering = data;
  if (gathering->by != AS_LIST) {
    find_columns(gathering);
  }
  offer_piece(gathering);
  return R_NilValue;
}

static SEXP unpack_list(struct gathering *gathering) {
  struct call *call = &gathering->call;
  SEXP list = PROTECT(Rf_allocVector(VECSXP, call->comm->size));
  for (int32_t rank = 0; rank < call->comm->size; rank++) {
    SET_VECTOR_ELT(list, rank,
                   rank == call->comm->rank
                       ? own_copy(&call->arena, gathering->x)
                       : unpack_message(&call->arena, &gathering->delivery.messages[rank]));
  }
  UNPROTECT(1);
  return list;
}

/* Whether this rank copies its own piece into the result. One that is nearly all bulk is left to
 * the transfer instead, which copies it while it is in cache and the others are arriving. */
static bool copies_own_piece(const struct gathering *gathering) {
  const struct message *own = delivery_own_messages(&gathering->delivery);
  return gathering->joining.mapping == NULL && own->bulk_bytes <= 1000 * own->head_bytes;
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
  return join_messages(&gathering->call.arena, &gathering->joining, gathering->delivery.messages,
                       comm->size, copies_own_piece(gathering) ? comm->rank : -1);
}

static SEXP assemble(const struct gathering *gathering, SEXP joined) {
  return gathering->by == AS_LIST ? joined : put_together(&gathering->dissection, joined);
}

static void read_arguments(struct gathering *gathering) {
  gathering->x = call_argument(&gathering->call, ARGUMENT_X);
  gathering->combine = call_argument(&gathering->call, ARGUMENT_COMBINE);
  gathering->prototype = NULL;
  gathering->to = EVERYONE;
  gathering->is_shared = false;
}

static void begin_dissection(struct gathering *gathering, bool levels_travel, int32_t levels_from) {
  gathering->dissection = (struct dissection){&gathering->call.arena, gathering->by, levels_travel,
                                              .levels_from = levels_from};
}

static status attempt(struct gathering *gathering, bool is_safe) {
  call_prepare_unless(&gathering->call, is_safe, prepare, gathering);
  return delivery_heads(&gathering->delivery, call_intent(&gathering->call));
}

static SEXP receive(struct gathering *gathering, status heads) {
  return assemble(gathering, receive_messages(&gathering->call, &gathering->delivery, heads, unpack,
                                              gathering));
}

static struct sketch sketch_of(const struct dissection *own) {
  return (struct sketch){own->is_foreign ? FOREIGN : hash_word(own->shape + 1, own->gaps),
                         own->levels};
}

static struct topic topic_of(const struct gathering *gathering) {
  return (struct topic){hash_text(gathering->by, "join"), false};
}

static SEXP gather_differing(struct gathering *gathering) {
  struct call *call = &gathering->call;
  const struct survey survey =
      take_survey(call, sketch_of(&gathering->dissection), topic_of(gathering));
  gathering->prototype = survey.prototype;
  begin_dissection(gathering, survey.levels_differ,
                   survey.first_equal < call->comm->rank ? survey.first_equal : NO_RANK);
  const status heads =
      survey.prototype == R_NilValue ? survey_decline(call, &survey) : attempt(gathering, false);
  if (heads != STATUS_SHAPES_DIFFER) {
    return receive(gathering, heads);
  }
  SEXP root = gathering->to == EVERYONE ? R_NilValue : Rf_ScalarInteger(gathering->to);
  call_keep(call, root);
  return HAND_OVER(call, "join_differing", gathering->x, gathering->combine, root,
                   survey_for_r(call, &survey));
}

/* Joins the pieces straight into the node's one copy, if there is room for it. */
static SEXP receive_shared(struct gathering *gathering) {
  struct call *call = &gathering->call;
  struct delivery *delivery = &gathering->delivery;
  int64_t bytes = 0;
  for (const struct message *message = delivery->messages;
       message < delivery->messages + delivery->count; message++) {
    bytes += message->bulk_bytes;
  }
  if (bytes < LEAST_SHARED) {
    return receive(gathering, STATUS_OK);
  }
  keep_heads(call, delivery);
  bytes += gathering->joining.count * VIEW_ALIGNMENT;
  SEXP mapping = call_keep(call, new_mapping(bytes));
  struct region *view = R_ExternalPtrAddr(mapping);
  struct region *writable = R_ExternalPtrAddr(call_keep(call, new_mapping(0)));
  char why_not[REASON_BYTES];
  check_status(call, node_memory_open(call->comm, bytes, writable, view, NULL, why_not));
  if (view->start == NULL) {
    return receive(gathering, STATUS_OK);
  }
  gathering->joining.mapping = mapping;
  SEXP joined = call_keep(call, unpack(gathering));
  check_status(call, replica_fill(delivery, writable, view));
  region_unmap(writable);
  call_done(call);
  return assemble(gathering, joined);
}

static SEXP gather(struct gathering *gathering) {
  struct call *call = &gathering->call;
  gathering->by = call_arrangement(call, "combine", gathering->combine);
  if (gathering->is_shared && gathering->by == AS_LIST) {
    call_meet_and_go_on(call);
    return HAND_OVER(call, "gather_and_share", gathering->x, gathering->combine);
  }
  begin_dissection(gathering, false, NO_RANK);
  const status heads = attempt(gathering, gathering->by != BY_COLUMNS && is_light(gathering->x));
  if (heads == STATUS_SHAPES_DIFFER) {
    return gathering->is_shared
               ? HAND_OVER(call, "gather_and_share", gathering->x, gathering->combine)
               : gather_differing(gathering);
  }
  return gathering->is_shared && heads == STATUS_OK ? receive_shared(gathering)
                                                    : receive(gathering, heads);
}

static SEXP allgather(void *data) {
  struct gathering *gathering = data;
  read_arguments(gathering);
  gathering->is_shared = call_flag(data, "shared", call_argument(data, ARGUMENT_SHARED));
  return gather(gathering);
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
  begin_dissection(gathering, true, NO_RANK);
  prepare(gathering);
  async_offer(data, &gathering->delivery);
  return gathering->by == AS_LIST ? R_NilValue : gathering->x;
}

static SEXP finish_request(void *data) {
  struct gathering *gathering = data;
  return assemble(gathering, async_receive(data, &gathering->delivery, unpack));
}

static struct sketch sketch_piece(void *data, SEXP piece) {
  struct gathering *gathering = data;
  struct dissection dissection = {&gathering->call.arena, gathering->by, .levels_travel = false};
  take_apart(&dissection, piece, NULL);
  return sketch_of(&dissection);
}

static SEXP survey_request(void *data, SEXP pieces) {
  return survey_pieces(data, pieces, sketch_piece, topic_of(data));
}

static SEXP start(void *data) {
  struct gathering *gathering = data;
  read_arguments(gathering);
  return async_start(
      data, (struct deferral){&gathering->x, prepare_request, finish_request, survey_request});
}

SEXP r_allgather_async(SEXP arguments, SEXP env) {
  return async_run("allgather_async", start, sizeof(struct gathering), handle_in(arguments), env);
}

static SEXP join_all_here(struct gathering *gathering) {
  struct call *call = &gathering->call;
  const R_xlen_t count = XLENGTH(gathering->x);
  struct joining *joinings = call_memory(call, count * (int64_t)sizeof *joinings);
  for (R_xlen_t i = 0; i < count; i++) {
    begin_dissection(gathering, true, NO_RANK);
    take_apart(&gathering->dissection, VECTOR_ELT(gathering->x, i), gathering->prototype);
    joinings[i] = joining_of(&gathering->dissection);
  }
  return assemble(gathering, join_locally(&call->arena, joinings, count));
}

static SEXP gather_as(void *data) {
  struct gathering *gathering = data;
  gathering->by = call_arrangement(data, "combine", gathering->combine);
  if (XLENGTH(gathering->x) > 1) {
    return join_all_here(gathering);
  }
  gathering->x = VECTOR_ELT(gathering->x, 0);
  begin_dissection(gathering, true, NO_RANK);
  return receive(gathering, attempt(gathering, false));
}

/* Casts pieces to a prototype and joins them. Each rank has one piece, unless it is alone. `root`
 * is NULL for all ranks. */
SEXP r_gather_as(SEXP pieces, SEXP prototype, SEXP combine, SEXP root, SEXP steps) {
  struct gathering gathering = {.x = pieces,
                                .combine = combine,
                                .to = root == R_NilValue ? EVERYONE : Rf_asInteger(root),
                                .prototype = prototype};
  return call_run(&gathering.call, (struct call_kind){FRAME_COLLECTIVE, "gather", gather_as}, steps,
                  NULL);
}
