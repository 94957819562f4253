/* The shared blocks through which a large transfer flows, and the counters that pace it.
 *
 *   block b     filled -> relayed by the leader -> drained by all ranks -> free
 *   block b + 1           filled                -> relayed by the leader -> ...
 *
 * A counter only grows, from one transfer to the next too. Its release store publishes the writer's
 * work on a block, and its acquire load lets the reader use that block. Only a rank that starts a
 * block reads all ranks' counters, and one such look frees many blocks. */
#ifndef TUTTI_RING_H
#define TUTTI_RING_H

#include "base/numbers.h"
#include "node/groups.h"
#include "node/writer.h"
#include "protocol/route.h"

enum { RING_MOST_BLOCKS = 64 };

/* With its headers, this is the most that MPI sends over TCP without a handshake. */
#define BLOCK_BYTES (63 * KIB)

/* Each rank has these counts of blocks. */
typedef enum { COUNT_LOADED, COUNT_ADDED, COUNT_RELAYED, COUNT_DRAINED, COUNTERS } counter;

struct ring {
  uint8_t *memory;
  int32_t rank, size;  /* within the node */
  int32_t node, nodes; /* with more than one node, blocks are relayed */
  int32_t depth;       /* how many blocks there are; the same on every node */
  int32_t group_depth; /* how many more each group but the first has, for its own total */
  /* The rest is this rank's own. Counts are relative to the start of the transfer. */
  int64_t base, blocks, routed;
  int64_t own[COUNTERS];
  int64_t drained_by_all; /* as far as is known */
  uint64_t stamps;
  struct writer writer;
  struct route routes[RING_MOST_BLOCKS];
  int64_t bytes_due[RING_MOST_BLOCKS]; /* in each place, over all its blocks so far */
};

/* Sets the depths, given the most ranks that any node has. */
void ring_choose_depths(struct ring *ring, int32_t widest);
int64_t ring_bytes(const struct ring *ring);

/* Every rank must have finished the transfer before; the round that opens a call proves that. */
void ring_begin(struct ring *ring, int64_t blocks);

/* Every rank routes every block, in order, and says how many bytes this node writes to it. */
static inline bool ring_may_route(const struct ring *ring) {
  return ring->routed < min64(ring->blocks, ring->own[COUNT_DRAINED] + ring->depth);
}

void ring_add_route(struct ring *ring, struct route route, int64_t written);

static inline struct route *ring_route(struct ring *ring, int64_t index) {
  return &ring->routes[index % ring->depth];
}

/* Adds one to this rank's counter. */
void ring_count(struct ring *ring, counter which);
int64_t ring_read(const struct ring *ring, int32_t rank, counter which);

/* Whether all ranks are done with the block that had this one's place. */
bool ring_is_free(struct ring *ring, int64_t index);
void ring_publish(struct ring *ring, int64_t index, int64_t bytes);
bool ring_may_relay(struct ring *ring, int64_t index);
bool ring_may_drain(const struct ring *ring);

/* Group 0 uses the ring's own blocks; each later group has blocks for its total. */
struct block *ring_block(const struct ring *ring, int32_t group, int64_t index);

static inline bool ring_is_done(const struct ring *ring) {
  return ring->own[COUNT_DRAINED] == ring->blocks;
}

#endif
