/* Short messages between any two ranks, on a private duplicate of the world, so that they reach
 * a rank whichever communicator it is waiting on. Only R's thread sends and receives them. */
#ifndef TUTTI_NOTICE_H
#define TUTTI_NOTICE_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

enum { CALL_NAME_BYTES = 32 };

struct notice {
  uint64_t party, round; /* what the sender is waiting in */
  uint64_t ticket;       /* of the roll call that this opens or answers */
  int32_t sender;        /* a world rank */
  int32_t is_answer;
  char call[CALL_NAME_BYTES];
};

status notices_open(void);
status notice_send(int32_t world_rank, struct notice notice);
status notice_receive(struct notice *notice, bool *received);

/* Collective, once no rank will send another: leaves no notice in flight. */
status notices_close(void);

#endif
