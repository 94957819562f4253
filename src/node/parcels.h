/* Moving bytes inside a node. Parcels that go from one node to the same place form a lane, and
 * take turns in its blocks so that all their senders write at once. Lanes take turns in the ring.
 */
#ifndef TUTTI_PARCELS_H
#define TUTTI_PARCELS_H

#include "base/span.h"
#include "node/ring.h"

/* Bytes that one rank offers to another, or to all. Every rank of their nodes
 * lists the parcel, in the same order. */
struct parcel {
  int32_t from, to; /* ranks; `to` may be EVERYONE */
  int64_t bytes;
  struct cursor source; /* set on the sender */
  struct cursor sink;   /* set on each rank that wants the bytes */
  /* Set by the core. */
  int32_t from_node, to_node;
  int64_t order, turn_bytes;
};

/* A position in a lane. */
struct walk {
  int64_t pass, parcel, used;
};

struct lane {
  struct parcel *parcels;
  int64_t count;
  int64_t block_bytes, blocks, unfilled;
  bool has_own; /* a parcel that this rank sends */
  struct walk fill, drain;
};

struct lanes {
  struct ring *ring;
  struct lane *lanes;
  int32_t count, next;
  struct lane *of_block[RING_MOST_BLOCKS];
};

/* The parcels of a lane must be adjacent. `storage` has room for 2 * nodes lanes. */
struct lanes lanes_begin(struct ring *ring, struct parcel *parcels, int64_t count,
                         struct lane *storage);

/* Does what can be done without waiting; false if that was nothing. */
bool lanes_advance(void *lanes);

#endif
