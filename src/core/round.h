/* Agreement. Every call opens with the same round, whatever its function, so ranks that make
 * different calls still meet, and all get the same verdict. A small payload rides along. */
#ifndef TUTTI_ROUND_H
#define TUTTI_ROUND_H

#include "core/comm.h"

/* What a rank means to do. */
struct intent {
  uint64_t call, shape;
  uint32_t flags;
  uint16_t depth;
};

/* Returns this rank's digest, for the caller to add a body to. */
struct digest *round_open(struct comm *comm, struct intent intent);

/* Posts the digest. With a plan, the bodies are combined. */
void round_post(struct comm *comm, const struct plan *plan);

/* Does what can be done without waiting. */
status round_advance(struct comm *comm);

/* Waits for comm->round.verdict. If the wait is broken, the round stays fit to advance. */
status round_await(struct comm *comm);

/* Posts and waits. */
status round_run(struct comm *comm, const struct plan *plan);

/* A round with no body. */
status round_meet(struct comm *comm, struct intent intent);

/* A further round of the call under way: did any rank raise its hand? */
status round_vote(struct comm *comm, bool raise, bool *any);

/* Takes this rank's place in a round of a call that it cannot make. All get STATUS_CALLS_DIFFER. */
status round_refuse(struct comm *comm);

/* Makes sure that no rank has left the last round. It comes before anything but another round. */
status round_confirm(struct comm *comm);

/* Whether a call needs nothing after this verdict. */
static inline bool round_ends_call(const struct digest *verdict) {
  return !(verdict->flags & (DIGEST_CONTINUES | DIGEST_DIFFERS | DIGEST_OVERFLOW | DIGEST_ABSENT));
}

/* Whether the other ranks can finish the posted round while this one does nothing. */
bool round_needs_no_more(const struct comm *comm);

#endif
