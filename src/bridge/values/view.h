/* Vectors that are views of a node's one copy. A view is copy-on-write because R asks for a
 * writable pointer even to read. */
#ifndef TUTTI_VIEW_H
#define TUTTI_VIEW_H

#include "bridge/values/values.h"

#include <R_ext/Rdynload.h>

void view_on_load(DllInfo *library);

/* An external pointer to an empty struct region, which is unmapped with its last view. */
SEXP new_mapping(void);

SEXP new_view(SEXP mapping, int64_t offset, SEXPTYPE type, int64_t length);

#endif
