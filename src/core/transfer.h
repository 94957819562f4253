/* Carries what is too large for a round. All ranks must have agreed on the transfer. */
#ifndef TUTTI_TRANSFER_H
#define TUTTI_TRANSFER_H

#include "core/comm.h"
#include "math/plan.h"
#include "node/mover.h"

/* `finished` counts the bytes of the stream whose results were written: all of them, unless
 * combining overflowed. Only `root` (or EVERYONE) can rely on it. */
status transfer_reduce(struct comm *comm, const struct plan *plan, int32_t root, int64_t *finished);

/* Every rank lists the same moves in the same order. Reorders them. */
status transfer_move(struct comm *comm, struct move *moves, int64_t count);

void transfers_release(struct comm *comm);

#endif
