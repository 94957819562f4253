/* The vectors of one reduction, and their results. */
#ifndef TUTTI_LEAVES_H
#define TUTTI_LEAVES_H

#include "bridge/operand.h"
#include "bridge/pack.h"

/* Which ranks get which elements. */
typedef enum { TO_ALL, TO_ROOT, SCATTERED, PREFIX, EXCLUSIVE_PREFIX } delivery;

struct leaf {
  value_type type; /* that the ranks agree on */
  SEXP reused;     /* the source, where that can take the result; or NULL, in C's sense */
};

struct leaves {
  struct call *call;
  struct reduction reduction;
  delivery delivery;
  int32_t root;
  bool in_place;              /* nothing but one variable refers to the operand */
  struct growing runs, facts; /* a run and a struct leaf for each leaf */
  struct plan plan;
  SEXP results;    /* a list of them, or the only one */
  bool is_unusual; /* R has to look at the operand */
};

/* Adds every vector in `x`, and hashes the whole into the call's intent. */
void leaves_collect(struct leaves *leaves, SEXP x);

/* `value` may be NULL, or of a type below `type`. */
void leaves_add(struct leaves *leaves, SEXP value, value_type type, int64_t length,
                int32_t contributors);

/* Makes the plan, and the results that are not written over their sources. */
void leaves_allocate(struct leaves *leaves);

/* Points the plan at another list of values for the same leaves. */
void leaves_set_sources(const struct leaves *leaves, SEXP values);

/* After an overflow at `finished`, plans the rest again with wide kernels. */
void leaves_widen(struct leaves *leaves, int64_t finished);

/* After the wide pass: whether an integer sum really needs doubles, and the way back if not. */
bool leaves_exceed_integers(const struct leaves *leaves, int64_t leaf);
void leaves_narrow(struct leaves *leaves, int64_t leaf);

/* The results in the shape of the `x` that was collected. */
SEXP leaves_rebuild(const struct leaves *leaves, SEXP x);
SEXP leaves_as_list(const struct leaves *leaves);

#endif
