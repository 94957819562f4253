#ifndef TUTTI_REPLICA_H
#define TUTTI_REPLICA_H

#include "core/round.h"

/* Puts one copy of the root's bytes on each node, and gives every rank a copy-on-write view of
 * it. Where a node has no room, all views stay empty. */
status comm_replicate(struct comm *comm, struct intent intent, const struct span *source,
                      int64_t bytes, int32_t root, struct region *view);

#endif
