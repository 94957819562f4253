#ifndef TUTTI_REDUCE_H
#define TUTTI_REDUCE_H

#include "core/round.h"

/* Reduces to `root`, or to EVERYONE. `finished`, the same on all ranks, is less than the plan's
 * bytes if combining overflowed: what lies past it is unwritten, and needs wide kernels. */
status comm_reduce(struct comm *comm, struct intent intent, const struct plan *plan, int32_t root,
                   int64_t *finished);

/* The same in two halves. */
void reduce_post(struct comm *comm, struct intent intent, const struct plan *plan);
status reduce_await(struct comm *comm, const struct plan *plan, int32_t root, int64_t *finished);

/* Reduces vectors that cannot overflow, to every rank. */
status comm_reduce_vectors(struct comm *comm, struct intent intent, struct vector *vectors,
                           int64_t count);

#endif
