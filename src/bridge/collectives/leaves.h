/* The vectors of one reduction, and their results. */
#ifndef TUTTI_LEAVES_H
#define TUTTI_LEAVES_H

#include "bridge/collectives/operand.h"
#include "bridge/values/pack.h"

/* Which ranks get which elements. */
typedef enum { TO_ALL, TO_ROOT, SCATTERED, PREFIX, EXCLUSIVE_PREFIX } receivers;

struct leaf {
  value_type type; /* that the ranks agree on */
  SEXP reused;     /* the source, if the result can overwrite it; or a null pointer */
};

struct leaves {
  struct call *call;
  struct reduction reduction;
  receivers receivers;
  int32_t root;
  bool in_place;                 /* nothing but one variable or argument refers to the operand */
  struct growing vectors, facts; /* a vector and a struct leaf for each leaf */
  struct plan plan;
  SEXP results;    /* a list of them, or the only one */
  bool is_foreign; /* R has to look at the operand */
  uint64_t blanks; /* a hash of which leaves are blank */
};

/* Adds every vector in `x`, and hashes the whole into the call's intent. */
void leaves_collect(struct leaves *leaves, SEXP x);

/* The same, with each vector cast to its node of a prototype. See R/prototype.R. */
void leaves_collect_as(struct leaves *leaves, SEXP x, SEXP prototype);

/* Makes the plan, and the results that are not written over their sources. */
void leaves_allocate(struct leaves *leaves);

/* After an overflow at `finished`, plans the rest again with wide kernels. */
void leaves_widen(struct leaves *leaves, int64_t finished);

/* After the wide pass: whether an integer sum really needs doubles, and the way back if not. */
bool leaves_exceed_integers(const struct leaves *leaves, int64_t leaf);
void leaves_narrow(struct leaves *leaves, int64_t leaf);

/* The results in the shape of the `x` that was collected, or of the prototype. */
SEXP leaves_rebuild(const struct leaves *leaves, SEXP x);
SEXP leaves_rebuild_as(const struct leaves *leaves, SEXP prototype);

#endif
