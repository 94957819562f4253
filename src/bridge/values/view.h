/* Vectors that are views of a node's one copy. A view is copy-on-write because R asks for a
 * writable pointer even to read. */
#ifndef TUTTI_VIEW_H
#define TUTTI_VIEW_H

#include "bridge/values/values.h"

#include <R_ext/Rdynload.h>

/* Fewer bytes are copied to each rank. */
enum { LEAST_SHARED = 1 << 20 };
enum { VIEW_ALIGNMENT = 64 };

void view_on_load(DllInfo *library);

/* An external pointer to an empty struct region for that many bytes, which is unmapped with its
 * last view. */
SEXP new_mapping(int64_t bytes);

/* Views lie one after the other, each at a multiple of VIEW_ALIGNMENT. */
SEXP next_view(SEXP mapping, SEXPTYPE type, int64_t length);

#endif
