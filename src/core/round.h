/* Agreement. Every call opens with the same round, whatever its function, so ranks that make
 * different calls still meet, and all get the same verdict. Small data travels in the digests. */
#ifndef TUTTI_ROUND_H
#define TUTTI_ROUND_H

#include "base/scratch.h"
#include "control/wait.h"
#include "core/comm.h"
#include "network/exchange.h"
#include "node/board.h"
#include "node/region.h"

typedef enum { ROUND_DONE, ROUND_COLLECTING, ROUND_EXCHANGING, ROUND_AWAITING } round_stage;

/* A communicator's latest round. Other files read only the first four fields. */
struct round {
  uint64_t number;
  round_stage stage;
  const struct digest *verdict; /* valid until the next round opens */
  int64_t capacity;             /* of a digest's body */

  uint64_t breakable; /* the number of the last round that a rank may leave while it waits */
  int32_t collected;
  struct merger merger;
  struct digest *own, *merged;
  struct board board; /* if it has no memory, all ranks take part in the exchange */
  struct region region;
  struct exchange exchange;
  struct scratch abandoned_plan;
};

/* Neither communicates. */
status round_create(struct comm *comm);
void round_release(struct comm *comm);

/* The size of the shared region that a node's rounds need, and the call that hands it over. */
int64_t round_board_bytes(const struct comm *comm);
void round_use_board(struct comm *comm, struct region region);

/* Lets a rank leave the next round while it waits in it. Returns that round's number. */
static inline uint64_t round_make_next_breakable(struct comm *comm) {
  return comm->round->breakable = comm->round->number + 1;
}

static inline struct occasion round_occasion(const struct comm *comm) {
  return (struct occasion){&comm->party, comm->round->number, comm->call};
}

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

/* Waits for comm->round->verdict. If the wait is broken, the round stays fit to advance. */
status round_await(struct comm *comm);

/* Posts and waits. */
status round_run(struct comm *comm, const struct plan *plan);

/* A round with no body. */
status round_meet(struct comm *comm, struct intent intent);

/* A further round of the call under way: did any rank raise its hand? */
status round_vote(struct comm *comm, bool raise, bool *any);

/* Takes this rank's place in a round of a call that it cannot make. All get STATUS_CALLS_DIFFER. */
status round_refuse(struct comm *comm);

/* Makes sure that no rank has left the last round. Call it before a transfer, or any other step
 * that is not a round. */
status round_confirm(struct comm *comm);

/* Whether a call needs nothing after this verdict. */
static inline bool round_ends_call(const struct digest *verdict) {
  return !(verdict->flags & (DIGEST_CONTINUES | DIGEST_DIFFERS | DIGEST_OVERFLOW | DIGEST_ABSENT));
}

/* The verdict if it is in, and otherwise this rank's own digest. */
static inline const struct digest *round_known(const struct comm *comm) {
  return comm->round->stage == ROUND_DONE ? comm->round->verdict : comm->round->own;
}

/* Whether the other ranks can finish the posted round while this one does nothing. */
bool round_needs_no_more(const struct comm *comm);

#endif
