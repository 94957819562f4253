/* Takes a rank's piece apart into the columns that join.h joins, and puts the result together. */
#ifndef TUTTI_COLUMNS_H
#define TUTTI_COLUMNS_H

#include "bridge/collectives/join.h"
#include "bridge/collectives/survey.h"

struct dissection {
  struct arena *arena;
  arrangement by;
  /* Levels either travel and are merged, or must be equal on all ranks. */
  bool levels_travel;
  int32_t levels_from; /* a lower rank that sends the same ones, or NO_RANK */
  struct growing columns;
  uint64_t shape, levels, gaps; /* hashes; the last says which columns are empty or blank */
  bool has_prototype, is_foreign;
};

/* Casts `x` to the prototype, unless that is a null pointer. */
void take_apart(struct dissection *dissection, SEXP x, SEXP prototype);

static inline struct joining joining_of(const struct dissection *dissection) {
  return (struct joining){(const struct column *)dissection->columns.data,
                          dissection->columns.bytes / (int64_t)sizeof(struct column), NULL};
}

/* `joined` is what join.h has made, with all its bulk. */
SEXP put_together(const struct dissection *dissection, SEXP joined);

#endif
