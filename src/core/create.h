/* Makes a communicator, with its relatives. */
#ifndef TUTTI_CREATE_H
#define TUTTI_CREATE_H

#include "core/comm.h"

/* Collective. Takes over `mpi`, which has the party's ranks in order. The caller holds `comm`. */
status comm_create(struct comm **comm, MPI_Comm mpi, struct party party);

/* Collective over those `ranks` of the parent alone. */
status comm_create_child(struct comm **child, const struct comm *parent, uint64_t id,
                         const int32_t *ranks, int32_t count);

/* Makes `for_others`, unless that is done. Collective; a round must have shown that all are here.
 */
status comm_expose(struct comm *comm);

static inline bool comm_is_exposed(const struct comm *comm) {
  return comm == NULL || comm->size == 1 || comm->for_others != MPI_COMM_NULL;
}

#endif
