/* Vectors that are views of a node's one copy. A view is copy-on-write because R asks for a
 * writable pointer even to read. */
#ifndef TUTTI_VIEW_H
#define TUTTI_VIEW_H

#include "bridge/values/values.h"

#include <R_ext/Rdynload.h>

/* A value with less bulk than this is copied to each rank instead. */
enum { LEAST_SHARED = 1 << 20 };
enum { VIEW_ALIGNMENT = 64 };

/* The gap between a view of that many bytes and the next. */
static inline int64_t view_padding(int64_t bytes) { return -bytes & (VIEW_ALIGNMENT - 1); }

void view_on_load(DllInfo *library);

/* An external pointer to an empty struct region, for the caller to map that many bytes into. It
 * is unmapped when its last view is collected. */
SEXP new_mapping(int64_t bytes);

/* Views lie one after the other, each at a multiple of VIEW_ALIGNMENT. */
SEXP next_view(SEXP mapping, SEXPTYPE type, int64_t length);

#endif
