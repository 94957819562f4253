/* Gives every node of a communicator a shared region, or none of them. */
#ifndef TUTTI_SHARING_H
#define TUTTI_SHARING_H

#include "core/comm.h"

/* `secret` is the same on all ranks, and makes the regions' names unguessable. */
void sharing_configure(bool enabled, uint64_t secret);

/* Collective. Leaves the region empty and words `why_not` if any node cannot have it. `view`,
 * unless NULL, maps the same memory copy-on-write; a rank that is alone on its node gets only that.
 * A rank that shares its node may give the `content`, in contiguous spans. */
status sharing_open(struct comm *comm, int64_t bytes, struct region *region, struct region *view,
                    const struct span *content, char why_not[REASON_BYTES]);

#endif
