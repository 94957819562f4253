/* scatter_from() and alltoall(): a different piece for each rank. */
#include "base/numbers.h"
#include "bridge/collectives/join.h"
#include "bridge/entry.h"
#include "bridge/frame/receive.h"
#include "bridge/values/copy.h"
#include "core/shuffle.h"

struct scattering {
  struct call call;
  SEXP x, split;
  int32_t root;
  arrangement by;
  /* The piece that stays on this rank; a null pointer if it is packed like the rest. */
  SEXP own;
  bool own_is_reachable; /* through the list that holds it */
  struct delivery delivery;
};

static void offer_elements(struct scattering *scattering, SEXP list, struct message *messages) {
  struct call *call = &scattering->call;
  scattering->own = VECTOR_ELT(list, call->comm->rank);
  scattering->own_is_reachable = MAYBE_SHARED(list);
  for (int32_t rank = 0; rank < call->comm->size; rank++) {
    if (rank != call->comm->rank) {
      messages[rank] =
          pack_message(&call->arena, VECTOR_ELT(list, rank), scattering->delivery.head_limit);
    }
  }
}

static SEXP find_other_attribute(SEXP name, SEXP value, void *column) {
  const bool is_shape =
      name == R_DimSymbol ? LENGTH(value) > 1 : name == R_DimNamesSymbol || name == R_NamesSymbol;
  return is_shape || column_keeps(column, name) ? NULL : value;
}

/* Whether C can cut `x` without copying it: a plain vector or array whose attributes `[` keeps. */
static bool can_cut_in_place(SEXP x, arrangement by) {
  const struct kind *kind = by == AS_LIST || !Rf_isVectorAtomic(x) ? NULL : kind_of(x, TO_JOIN);
  return kind != NULL && kind->joined != AS_BARE && is_exactly(x, kind) &&
         (Rf_isArray(x) ? !Rf_isObject(x) && Rf_getAttrib(x, R_NamesSymbol) == R_NilValue
                        : by == BY_ROWS) &&
         R_mapAttrib(x, find_other_attribute, &(struct column){.kind = kind}) == NULL;
}

struct cut {
  struct column column;
  int64_t start, extent;
};

static SEXP cut_labels(const struct cut *cut) {
  SEXP all = cut->column.labels;
  SEXP labels = PROTECT(all == R_NilValue ? all : Rf_allocVector(STRSXP, cut->extent));
  for (R_xlen_t i = 0; i < Rf_xlength(labels); i++) {
    SET_STRING_ELT(labels, i, STRING_ELT(all, cut->start + i));
  }
  UNPROTECT(1);
  return labels;
}

static SEXP cut_attribute(SEXP name, SEXP value, void *data) {
  const struct cut *cut = data;
  if (name != R_DimSymbol && name != R_DimNamesSymbol) {
    return name == R_NamesSymbol ? cut_labels(cut) : value;
  }
  value = PROTECT(Rf_shallow_duplicate(value));
  if (name == R_DimSymbol) {
    INTEGER(value)[cut->column.along] = (int)cut->extent;
  } else {
    SET_VECTOR_ELT(value, cut->column.along, cut_labels(cut));
  }
  UNPROTECT(1);
  return value;
}

static void offer_cuts(struct scattering *scattering, arrangement by) {
  struct call *call = &scattering->call;
  const struct column column = column_of(scattering->x, by);
  for (int32_t rank = 0; rank < call->comm->size; rank++) {
    struct cut cut = {column, even_start(column.extent, call->comm->size, rank), 0};
    cut.extent = even_start(column.extent, call->comm->size, rank + 1) - cut.start;
    struct packer packer = packer_begin(&call->arena, scattering->delivery.head_limit);
    pack_selection(&packer, column.value,
                   column_rows(&column, cut.start, cut.extent, column.extent), cut_attribute, &cut);
    scattering->delivery.messages[rank] = packer_end(&packer);
  }
}

static SEXP prepare_scatter(void *data) {
  struct scattering *scattering = data;
  struct call *call = &scattering->call;
  const int32_t root = scattering->root;
  const arrangement by = scattering->by;
  check_status(NULL, delivery_begin(&scattering->delivery, call->comm, root, EACH));
  if (root == call->comm->rank && can_cut_in_place(scattering->x, by)) {
    offer_cuts(scattering, by);
  } else if (root == call->comm->rank) {
    offer_elements(
        scattering,
        call_keep(call, CALL_R("cut_pieces", scattering->x, scattering->split, call->handle)),
        scattering->delivery.messages);
  }
  return R_NilValue;
}

static SEXP own_element(struct scattering *scattering) {
  return own_copy_of_element(&scattering->call.arena, scattering->own,
                             scattering->own_is_reachable);
}

static SEXP unpack_scattered(void *data) {
  struct scattering *scattering = data;
  struct message *message = &scattering->delivery.messages[scattering->call.comm->rank];
  return scattering->own != NULL ? own_element(scattering)
                                 : unpack_message(&scattering->call.arena, message);
}

static SEXP scatter_from(void *data) {
  struct scattering *scattering = data;
  struct call *call = &scattering->call;
  scattering->x = call_argument(call, ARGUMENT_X);
  SEXP root = call_argument(call, ARGUMENT_ROOT);
  scattering->split = call_argument(call, ARGUMENT_SPLIT);
  scattering->own = NULL;
  scattering->root = call_root(call, root);
  scattering->by = call_arrangement(call, "split", scattering->split);
  const bool is_safe = scattering->root != call->comm->rank ||
                       (scattering->by == BY_ROWS && is_light(scattering->x));
  call_prepare_unless(call, is_safe, prepare_scatter, scattering);
  const status heads = delivery_heads(&scattering->delivery, call_intent(call));
  return receive_messages(call, &scattering->delivery, heads, unpack_scattered, scattering);
}

SEXP r_scatter_from(SEXP arguments, SEXP env) {
  struct scattering scattering;
  return call_run(&scattering.call,
                  (struct call_kind){FRAME_COLLECTIVE, "scatter_from", scatter_from},
                  CAR(arguments), env);
}

static SEXP prepare_alltoall(void *data) {
  struct scattering *scattering = data;
  struct call *call = &scattering->call;
  SEXP x = scattering->x;
  if (TYPEOF(x) != VECSXP || XLENGTH(x) != call->comm->size || ANY_ATTRIB(x)) {
    x = call_keep(call, CALL_R("by_destination", x, call->handle));
  }
  check_status(NULL, shuffle_begin(&scattering->delivery, call->comm));
  offer_elements(scattering, x, shuffle_own_messages(&scattering->delivery));
  return R_NilValue;
}

static SEXP unpack_sources(void *data) {
  struct scattering *scattering = data;
  const struct comm *comm = scattering->call.comm;
  SEXP list = PROTECT(Rf_allocVector(VECSXP, comm->size));
  for (int64_t source = 0; source < comm->size; source++) {
    struct message *message = &scattering->delivery.messages[source];
    SET_VECTOR_ELT(list, source,
                   source == comm->rank ? own_element(scattering)
                                        : unpack_message(&scattering->call.arena, message));
  }
  UNPROTECT(1);
  return list;
}

static SEXP alltoall(void *data) {
  struct scattering *scattering = data;
  struct call *call = &scattering->call;
  scattering->x = call_argument(call, ARGUMENT_X);
  call_prepare(call, prepare_alltoall, scattering);
  const status heads = shuffle_heads(&scattering->delivery, call_intent(call));
  return receive_messages(call, &scattering->delivery, heads, unpack_sources, scattering);
}

SEXP r_alltoall(SEXP arguments, SEXP env) {
  struct scattering scattering;
  return call_run(&scattering.call, (struct call_kind){FRAME_COLLECTIVE, "alltoall", alltoall},
                  CAR(arguments), env);
}
