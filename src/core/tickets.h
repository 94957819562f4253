/* A counter from which all ranks draw numbers, while the root computes like any other. Ranks of the
 * root's node draw from shared memory; a thread of the root serves the rest. */
#ifndef TUTTI_TICKETS_H
#define TUTTI_TICKETS_H

#include "core/round.h"

/* Collective. `usable` is false where some rank would need a thread and there can be none. */
status tickets_open(struct comm *comm, struct intent intent, bool threaded, bool *usable);

/* There are two counters: one to draw from, and one in which the loop marks the progress that it
 * has reported. */
typedef enum { TICKETS_DRAW, TICKETS_MARK } ticket_action;

/* Adds `amount` to the first counter, or raises the second to it. Tells what it held before. */
status tickets_use(struct comm *comm, ticket_action action, int64_t amount, int64_t *before);

/* Whether a draw takes no message. */
bool tickets_are_near(const struct comm *comm);

/* Stops the root's thread. No rank may draw again before the next tickets_open(). */
void tickets_close(struct comm *comm);

void tickets_release(struct comm *comm);

#endif
