#include "bridge/values/copy.h"

#include "bridge/entry.h"
#include "bridge/values/unpack.h"

/* What it takes to copy a value. */
typedef enum { NO_COPY, DUPLICATE, ROUND_TRIP } copying;

static bool has_data_table;

SEXP r_note_data_table(void) {
  has_data_table = true;
  return R_NilValue;
}

/* Where in a value the search is. */
struct place {
  bool is_reachable; /* by other code */
  bool vectors_can_change;
  int32_t depth;
};

static copying copying_for(SEXP x, struct place place);

struct attribute_search {
  struct place place;
  copying most;
};

static SEXP search_attribute(SEXP name, SEXP value, void *data) {
  struct attribute_search *attributes = data;
  const copying how = copying_for(value, attributes->place);
  (void)name;
  attributes->most = how > attributes->most ? how : attributes->most;
  return NULL;
}

static copying copying_for(SEXP x, struct place place) {
  const SEXPTYPE type = TYPEOF(x);
  /* Only serialization checks the stack. */
  if (place.depth++ > MOST_DEPTH) {
    return ROUND_TRIP;
  }
  if (x == R_NilValue || (!place.vectors_can_change && element_bytes(type) > 0 && !ANY_ATTRIB(x))) {
    return NO_COPY;
  }
  if (type == ENVSXP || type == CLOSXP) {
    SEXP env = type == ENVSXP ? x : R_ClosureEnv(x);
    /* Serialization only names the global environment, and those of packages. */
    return Rf_topenv(R_NilValue, env) == env ? NO_COPY : ROUND_TRIP;
  }
  place.is_reachable |= MAYBE_SHARED(x);
  /* Nearly all names and classes are shared, as they are in any of R's own results. */
  struct attribute_search attributes = {place, NO_COPY};
  attributes.place.vectors_can_change &= type == S4SXP;
  R_mapAttrib(x, search_attribute, &attributes);
  const bool can_change = place.vectors_can_change || Rf_inherits(x, "data.table");
  copying most =
      place.is_reachable && can_change && attributes.most == NO_COPY ? DUPLICATE : attributes.most;
  /* R would expand a sequence such as 1:n to duplicate it. */
  if (ALTREP(x) && Rf_isVectorAtomic(x) && DATAPTR_OR_NULL(x) == NULL && XLENGTH(x) > 65536) {
    return most == NO_COPY ? NO_COPY : ROUND_TRIP;
  }
  for (R_xlen_t i = 0; type == VECSXP && most < ROUND_TRIP && i < XLENGTH(x); i++) {
    const copying inner = copying_for(VECTOR_ELT(x, i), place);
    most = inner > most ? inner : most;
  }
  return most;
}

static SEXP round_trip(struct call *call, SEXP x) {
  struct packer packer = packer_begin(call, 0);
  pack_object(&packer, x);
  struct message message = packer_end(&packer);
  struct unpacker unpacker = unpacker_begin(call, &message);
  /* A connection or the like works only where it was made, and only while its owner lives. */
  if (packer.holds_pointer) {
    unpacker.serialized = call_keep(call, packer_serialized(&packer));
  }
  SEXP copy = call_keep(call, unpack_object(&unpacker));
  unpacker_end(&unpacker);
  message_copy_bulk(&message);
  return copy;
}

/* Faster than R, which leaves every new page to fault. */
static SEXP duplicate_numbers(SEXP x) {
  SEXP copy = PROTECT(new_vector(TYPEOF(x), XLENGTH(x)));
  memcpy(writable_bytes(copy), DATAPTR_RO(x), (size_t)(XLENGTH(x) * element_bytes(TYPEOF(x))));
  if (ANY_ATTRIB(x)) {
    DUPLICATE_ATTRIB(copy, x);
  }
  UNPROTECT(1);
  return copy;
}

static SEXP copy_by(struct call *call, SEXP x, copying how) {
  if (how == NO_COPY) {
    return x;
  }
  if (how == ROUND_TRIP) {
    return round_trip(call, x);
  }
  SEXP copy = call_keep(call, element_bytes(TYPEOF(x)) > 0 && !ALTREP(x) ? duplicate_numbers(x)
                                                                         : Rf_duplicate(x));
  SEXP revived = r_revive(copy);
  return revived == copy ? copy : call_keep(call, revived);
}

/* A request works on a snapshot. */
SEXP own_copy_of_element(struct call *call, SEXP x, bool is_reachable) {
  return call->request != NULL
             ? x
             : copy_by(call, x, copying_for(x, (struct place){is_reachable, has_data_table, 0}));
}

SEXP own_copy(struct call *call, SEXP x) { return own_copy_of_element(call, x, false); }

SEXP snapshot(struct call *call, SEXP x) {
  if (x == R_NilValue) {
    return x;
  }
  if (element_bytes(TYPEOF(x)) > 0 && !ANY_ATTRIB(x) && !ALTREP(x)) {
    return call_keep(call, MAYBE_SHARED(x) ? duplicate_numbers(x) : x);
  }
  return copy_by(call, x,
                 copying_for(x, (struct place){true, true, 0}) == ROUND_TRIP ? ROUND_TRIP
                                                                             : DUPLICATE);
}

SEXP r_own_copy(SEXP x) {
  struct arena arena;
  struct call call;
  call_begin_locally(&call, &arena);
  return call_end_locally(&call, own_copy(&call, x));
}

static SEXP revive_attribute(SEXP name, SEXP value, void *x) {
  SEXP revived = r_revive(value);
  if (revived != value) {
    Rf_setAttrib(x, name, revived);
  }
  return NULL;
}

/* Does to a value that was just duplicated, or read from a file, what unpacking does. */
SEXP r_revive(SEXP x) {
  if (TYPEOF(x) != VECSXP && !ANY_ATTRIB(x)) {
    return x;
  }
  R_CheckStack();
  for (R_xlen_t i = 0; TYPEOF(x) == VECSXP && i < XLENGTH(x); i++) {
    SET_VECTOR_ELT(x, i, r_revive(VECTOR_ELT(x, i)));
  }
  R_mapAttrib(x, revive_attribute, x);
  return revive_table(x);
}
