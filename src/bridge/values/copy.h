/* A rank's own piece need not travel. But if it can be changed by reference, as an environment can
 * and as data.table changes vectors, the rank must get a copy like the others. */
#ifndef TUTTI_COPY_H
#define TUTTI_COPY_H

#include "bridge/values/arena.h"

/* `x` itself, unless other code could change it. */
SEXP own_copy(struct arena *arena, SEXP x);

/* The same for an element of a list. `is_reachable` says that other code refers to the list. */
SEXP own_copy_of_element(struct arena *arena, SEXP x, bool is_reachable);

/* A copy that nothing can change. */
SEXP snapshot(struct arena *arena, SEXP x);

#endif
