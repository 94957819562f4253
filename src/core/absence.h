/* A rank that will make no more calls does not vanish. It stands in for itself in the next round
 * of each communicator, saying that it is absent, so a call that needs it gets a verdict like any
 * other, and the communicator stays in step. */
#ifndef TUTTI_ABSENCE_H
#define TUTTI_ABSENCE_H

#include "core/round.h"

/* DIGEST_LEFT: stands in on every communicator until all of its ranks have left.
 * DIGEST_FAILED: stands in on those that lie inside `scope` until all of their ranks are absent. */
status stand_in(struct comm *scope, uint32_t absence);

#endif
