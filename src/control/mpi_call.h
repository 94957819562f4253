/* Every MPI call goes through here: one thread at a time, and its return code checked. */
#ifndef TUTTI_MPI_CALL_H
#define TUTTI_MPI_CALL_H

#include <mpi.h>

#include "base/status.h"

void mpi_lock(void);
status mpi_unlock(int code, const char *function);

#define MPI_CALL(function, ...) (mpi_lock(), mpi_unlock(function(__VA_ARGS__), #function))
#define MPI_TRY(function, ...) TRY(MPI_CALL(function, __VA_ARGS__))

#endif
