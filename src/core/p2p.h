/* Bytes from one rank to one other: through a mailbox within a node, and otherwise through MPI.
 * Only R's thread may use this. */
#ifndef TUTTI_P2P_H
#define TUTTI_P2P_H

#include "base/span.h"
#include "core/comm.h"

typedef enum { OUT, IN, DIRECTIONS } way;

/* It must stay in place from its start until it is done. */
struct p2p {
  const struct comm *comm;
  way direction;
  int32_t peer, tag;
  uint64_t step;        /* the same on both sides; messages with one tag start in its order */
  struct cursor cursor; /* with no spans, what arrives is dropped */
  int64_t left;         /* stays above 0 if the message is shorter than expected */

  bool is_pending, is_near;
  struct p2p *next;
  MPI_Request request;
  int64_t in_flight;
  uint8_t *staging;
  bool is_staged;
};

/* Collective over the world. Where some node has no room for mailboxes, MPI serves all. */
status p2p_open(struct comm *world);
bool p2p_is_near(const struct comm *comm, int32_t peer);

status p2p_start(struct p2p *p2p);

/* Moves at most one chunk, without waiting. */
status p2p_advance(struct p2p *p2p, bool *moved);

/* A rank whose message has come before it was expected, or NO_RANK. */
status p2p_probe(const struct comm *comm, int32_t tag, int32_t *peer);

#endif
