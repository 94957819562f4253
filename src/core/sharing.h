/* Gives every node of a communicator a shared region, or none of them. */
#ifndef TUTTI_SHARING_H
#define TUTTI_SHARING_H

#include "core/comm.h"

/* `secret` is the same on all ranks, and makes the regions' names unguessable. */
void sharing_configure(bool enabled, uint64_t secret);

/* Collective. Where `opened` comes back false, comm->why_plain says why. */
status sharing_open(struct comm *comm, struct region *region, int64_t bytes, bool *opened);

#endif
