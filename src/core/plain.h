/* The plain path: both stages by MPI's own collectives, one window at a time. It needs no shared
 * memory, and delivers everything to every rank. */
#ifndef TUTTI_PLAIN_H
#define TUTTI_PLAIN_H

#include "core/comm.h"

status plain_prepare(struct comm *comm);
status plain_reduce(struct comm *comm, const struct plan *plan, int64_t *finished);

/* The parcels must be sorted by node, then by sender. */
status plain_move(struct comm *comm, struct parcel *parcels, int64_t count);

#endif
