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
  /* Deep values are serialized, as duplicating them could overflow the C stack. */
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
  /* Attribute vectors are not copied: R's own results have names and classes in common too. */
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

static SEXP round_trip(struct arena *arena, SEXP x) {
  struct packer packer = packer_begin(arena, 0);
  pack_object(&packer, x);
  struct message message = packer_end(&packer);
  struct unpacker unpacker = unpacker_begin(arena, &message);
  SEXP originals = packer_originals(&packer);
  unpacker.serialized = originals == NULL ? unpacker.serialized : originals;
  SEXP copy = arena_keep(arena, unpack_object(&unpacker));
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

static SEXP copy_by(struct arena *arena, SEXP x, copying how) {
  if (how == NO_COPY) {
    return x;
  }
  if (how == ROUND_TRIP) {
    return round_trip(arena, x);
  }
  SEXP copy = arena_keep(arena, element_bytes(TYPEOF(x)) > 0 && !ALTREP(x) ? duplicate_numbers(x)
                                                                           : Rf_duplicate(x));
  SEXP revived = r_revive(copy);
  return revived == copy ? copy : arena_keep(arena, revived);
}

/* A request has taken a snapshot already. */
SEXP own_copy_of_element(struct arena *arena, SEXP x, bool is_reachable) {
  return arena->request != NULL
             ? x
             : copy_by(arena, x, copying_for(x, (struct place){is_reachable, has_data_table, 0}));
}

SEXP own_copy(struct arena *arena, SEXP x) { return own_copy_of_element(arena, x, false); }

SEXP snapshot(struct arena *arena, SEXP x) {
  if (x == R_NilValue) {
    return x;
  }
  if (element_bytes(TYPEOF(x)) > 0 && !ANY_ATTRIB(x) && !ALTREP(x)) {
    return arena_keep(arena, MAYBE_SHARED(x) ? duplicate_numbers(x) : x);
  }
  return copy_by(arena, x,
                 copying_for(x, (struct place){true, true, 0}) == ROUND_TRIP ? ROUND_TRIP
                                                                             : DUPLICATE);
}

SEXP r_own_copy(SEXP x) {
  struct arena_room room;
  struct arena arena;
  arena_open(&arena, &room, NULL);
  return arena_close(&arena, own_copy(&arena, x));
}

static SEXP revive_attribute(SEXP name, SEXP value, void *x) {
  SEXP revived = r_revive(value);
  if (revived != value) {
    Rf_setAttrib(x, name, revived);
  }
  return NULL;
}

/* Makes the data.tables in a value fit for `:=` again, after duplicating it or reading it back. */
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
