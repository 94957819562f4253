/* Ranks whose bare vectors differ only in type, or in being NULL, settle that in one more round,
 * without R. */
#ifndef TUTTI_BRIDGE_PROMOTE_H
#define TUTTI_BRIDGE_PROMOTE_H

#include "bridge/call.h"

struct promotion {
  SEXPTYPE type; /* that all can take; NILSXP if some rank has more than a bare vector */
  int32_t contributors;
  int64_t shortest, longest; /* of those that are not NULL */
};

/* Collective. */
struct promotion promote(struct call *call, SEXP x);

#endif
