/* Messages between any two ranks, on a private duplicate of the world, so that they reach a rank
 * whichever communicator it is waiting on. Only R's thread sends and receives them. */
#ifndef TUTTI_NOTICE_H
#define TUTTI_NOTICE_H

#include <mpi.h>
#include <stdalign.h>
#include <stdint.h>

#include "base/status.h"

struct notice {
  struct notice *next;
  MPI_Request request;
  int32_t sender; /* a world rank */
  int32_t kind;
  alignas(16) uint8_t body[];
};

status notices_open(void);

/* Neither waits. A received notice is the caller's to free; NULL if none has come. */
status notice_send(int32_t world_rank, int32_t kind, const void *body, int64_t bytes);
status notice_receive(struct notice **notice);

int64_t notices_sent(void);

/* Collective, once no rank will send another: leaves no notice in flight. */
status notices_close(void);

#endif
