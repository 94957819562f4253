/* A gap is a call that other ranks have made and this rank never will: it has left the code
 * around the call, or was in a deadlock with it. The rank fills the gap by being absent from
 * that call. */
#ifndef TUTTI_GAPS_H
#define TUTTI_GAPS_H

#include "core/comm.h"
#include "protocol/cause.h"

/* Fills those gaps of `list` that are this rank's. Doing so twice does no harm. */
status gaps_fill(const struct cause *list, const struct cause *cause);

/* Fills the gaps of a verdict: those of a deadlock, and those of absences at least `depth` deep.
 * `relay`, unless NULL, receives the first kind, for this rank to pass on. */
status gaps_hear(const struct digest *verdict, int32_t depth, struct cause *relay);

/* Adds as gaps the unfinished requests that were started after backlog_all_started() was
 * `before`. Leaves out those of the twin `except`, which may be NULL. */
void gaps_add_requests(struct cause *cause, uint64_t before, const struct comm *except);

#endif
