#ifndef TUTTI_REPLICA_H
#define TUTTI_REPLICA_H

#include "core/delivery.h"

/* Puts one copy of the root's bytes on each node, and gives every rank a copy-on-write view of
 * it. Where a node has no room, all views stay empty. */
status comm_replicate(struct comm *comm, const struct span *source, int64_t bytes, int32_t root,
                      struct region *view);

/* Delivers the bulk of a gather whose sinks lie in `view`, through the node's `writable` mapping of
 * the same memory. No rank returns before all is there. */
status replica_fill(struct delivery *delivery, const struct region *writable,
                    const struct region *view);

#endif
