/* Gives every node of a communicator a shared region, or none of them. */
#ifndef TUTTI_NODE_MEMORY_H
#define TUTTI_NODE_MEMORY_H

#include "core/comm.h"
#include "node/region.h"

/* `secret` is the same on all ranks, and makes the regions' names unguessable. */
void node_memory_configure(bool enabled, uint64_t secret);

/* Collective. If any node cannot have the region, all leave it empty and put the reason in
 * `why_not`. `view`, unless NULL, maps the same memory copy-on-write; a rank that is alone on
 * its node gets only the view. Any other rank may supply the `content`, in contiguous spans. */
status node_memory_open(struct comm *comm, int64_t bytes, struct region *region,
                        struct region *view, const struct span *content,
                        char why_not[REASON_BYTES]);

/* Gives the rounds their board. Collective; a round must have shown that all ranks are here. A
 * relative or a twin gets its board at first use, as most are never used. */
status node_memory_for_rounds(struct comm *comm);

#endif
