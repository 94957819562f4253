/* Collectives on plain buffers whose sizes every rank knows. */
#ifndef TUTTI_BUFFERS_H
#define TUTTI_BUFFERS_H

#include "core/round.h"

/* A gather or a bcast. Rank r sends `counts[r]` elements, or `each` if `counts` is NULL. They
 * arrive in rank order in `out` on rank `to`, which may be EVERYONE. Unless `from` is EVERYONE,
 * only that rank sends. */
struct spread {
  const void *in;
  void *out;
  const int64_t *counts;
  int64_t each, element_bytes;
  int32_t from, to;
};

status comm_spread(struct comm *comm, struct intent intent, struct spread spread);

struct folding {
  int64_t count, element_bytes;
  void (*function)(void *total, const void *next, int64_t count, void *context);
  void *context;
};

/* Reduces with the caller's function, in rank order, a chunk at a time. */
status comm_fold(struct comm *comm, struct intent intent, const void *in, void *out,
                 struct folding folding, int32_t to);

#endif
