#ifndef TUTTI_TEMPORARY_H
#define TUTTI_TEMPORARY_H

#include "bridge/values/values.h"

/* Whether `x`, the value of an argument of the function whose frame is `env`, is worth writing
 * over, and nothing but that argument refers to it. Its elements may still be shared. */
bool is_large_temporary(SEXP x, SEXP env);

#endif
