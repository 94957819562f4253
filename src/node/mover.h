/* Moves bytes through a node's ring. Moves from one node to the same destination form a queue.
 * They take turns in the queue's blocks, so that all their senders write at once, and queues
 * take turns in the ring. */
#ifndef TUTTI_MOVER_H
#define TUTTI_MOVER_H

#include "base/span.h"
#include "node/ring.h"

/* Bytes that one rank offers to another, or to all. Every rank of their nodes
 * lists the move, in the same order. */
struct move {
  int32_t from, to; /* ranks; `to` may be EVERYONE */
  int64_t bytes;
  struct cursor source; /* set on the sender */
  struct cursor sink;   /* set on each rank that wants the bytes */
  /* Set by the core. */
  int32_t from_node, to_node;
  int64_t order, turn_bytes;
};

/* A position in a queue. */
struct walk {
  int64_t pass, move, used;
};

struct queue {
  struct move *moves;
  int64_t count;
  int64_t block_bytes, blocks, unfilled;
  bool has_own; /* a move that this rank sends */
  struct walk fill, drain;
};

struct mover {
  struct ring *ring;
  struct queue *queues;
  int32_t count, next;
  struct queue *of_block[RING_MOST_BLOCKS];
};

/* The moves of a queue must be adjacent. `storage` has room for 2 * nodes queues. */
struct mover mover_begin(struct ring *ring, struct move *moves, int64_t count,
                         struct queue *storage);

/* Does what can be done without waiting; false if that was nothing. */
bool mover_advance(void *mover);

#endif
