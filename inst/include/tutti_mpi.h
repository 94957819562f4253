/* For code that calls MPI itself. It must be built against the same MPI library as tutti. */
#ifndef TUTTI_MPI_H
#define TUTTI_MPI_H

#include <mpi.h>

#include "tutti.h"

/* A communicator of the same ranks, on which tutti sends nothing; do not free it. MPI_COMM_NULL
 * where MPI is not running, as in a job of one rank. The first call may be a collective; see
 * ?comm_handle. */
static inline MPI_Comm tutti_mpi_comm(const tutti_comm *comm) {
  const int handle = tutti()->fortran_handle(comm);
  return handle == -1 ? MPI_COMM_NULL : MPI_Comm_f2c(handle);
}

#endif
