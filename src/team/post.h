/* A team rank's mail. Chunks travel by MPI between each rank and a thread on rank 0, which holds
 * the wire, so the console reaches any rank while rank 0 computes. Each rank's thread also forwards
 * what the process prints, and passes interrupts on to R. */
#ifndef TUTTI_POST_H
#define TUTTI_POST_H

#include "team/wire.h"

/* Collective. Takes over the wire, which is unconnected but on rank 0, and both output streams. */
status post_open(struct wire wire);

/* Sends whatever was printed first, so that the console sees things in order. Waits while the
 * console is not reading. */
status post_send(chunk_kind kind, const void *data, int64_t bytes);

/* Waits as long as it takes. The caller frees the chunk. */
status post_receive(struct chunk **chunk);

/* Says which command R is evaluating, or 0 for none. Only that command can be interrupted. */
void post_set_command(int64_t command);

/* Stops the thread, and gives the output streams back. Harmless if they were never taken. */
void post_close(void);

#endif
