/* Agreement. Every call opens with the same round, whatever its function, so ranks that make
 * different calls still meet, and all get the same verdict. A small payload rides along. */
#ifndef TUTTI_ROUND_H
#define TUTTI_ROUND_H

#include "core/comm.h"

/* What a rank means to do. */
struct intent {
  uint64_t call, shape;
  uint32_t flags;
};

/* Returns this rank's digest, for the caller to add a body to. */
struct digest *round_open(struct comm *comm, struct intent intent);

/* Posts the digest and waits for comm->round.verdict. With a plan, the bodies are combined. */
status round_run(struct comm *comm, const struct plan *plan);

/* A round with no body. */
status round_meet(struct comm *comm, struct intent intent);

/* A further round of the call under way: did any rank raise its hand? */
status round_vote(struct comm *comm, bool raise, bool *any);

/* Takes this rank's place in a round of a call that it cannot make. All get STATUS_CALLS_DIFFER. */
status round_refuse(struct comm *comm);

/* round_run() in pieces, for a rank that is in several rounds at once. */
void round_post(struct comm *comm, const struct plan *plan);
status round_advance(struct comm *comm);

#endif
