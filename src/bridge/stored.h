/* Which values are joined and cut by their storage alone. */
#ifndef TUTTI_BRIDGE_STORED_H
#define TUTTI_BRIDGE_STORED_H

#include "bridge/values.h"

/* NULL, an unclassed vector or list, or one of a few classes. */
bool is_stored(SEXP x);

/* Whether c() keeps every attribute of such a vector. */
bool has_only_joined_attributes(SEXP x);

#endif
