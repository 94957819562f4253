/* A counter from which all ranks draw numbers, while the root computes like any other. Ranks of the
 * root's node draw from shared memory; a thread of the root serves the rest. */
#ifndef TUTTI_TICKETS_H
#define TUTTI_TICKETS_H

#include "core/round.h"

/* Collective. `usable` is false where some rank would need a thread and there can be none. */
status tickets_open(struct comm *comm, struct intent intent, bool threaded, bool *usable);

/* Takes `count` numbers, and tells the first. */
status tickets_draw(struct comm *comm, int64_t count, int64_t *first);

/* Whether a draw takes no message. */
bool tickets_are_near(const struct comm *comm);

#endif
