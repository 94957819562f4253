#ifndef TUTTI_TEMPORARY_H
#define TUTTI_TEMPORARY_H

#include "bridge/values/values.h"

/* Whether `x` is large enough to be worth writing over, and nothing refers to it but an argument
 * of the function whose frame is `env`. Other values may still refer to its elements. */
bool is_large_temporary(SEXP x, SEXP env);

#endif
