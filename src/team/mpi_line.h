/* Chunks that travel by MPI, sent and taken by R's thread: from rank 0 to the other ranks of a
 * team, and to and from a manager. The ranks have their own numbers here, and the manager the next.
 */
#ifndef TUTTI_MPI_LINE_H
#define TUTTI_MPI_LINE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

enum { NO_CHUNK = -1 };

/* Collective over all that the launcher started. */
status mpi_line_open(bool is_manager);

/* Returns when the chunk may be reused, which for a large one is when it is taken. */
status mpi_line_send(int32_t to, const void *chunk, int64_t bytes);

/* The size of the next chunk, or NO_CHUNK. */
status mpi_line_peek(int64_t *bytes);
status mpi_line_take(void *chunk);

/* The manager sends every rank an empty chunk. Returns whether all have left within a few seconds.
 */
bool mpi_line_dismiss(void);

/* A rank's reply to that empty chunk. */
status mpi_line_leave(void);

#endif
