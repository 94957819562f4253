/* The shared blocks through which a large transfer flows, and the counters that pace it.
 *
 *   block b     filled by all ranks -> relayed by the leader -> drained by all ranks -> free
 *   block b + 1                        filled by all ranks   -> relayed by the leader -> ...
 *
 * A counter has one writer and only grows, from one transfer to the next too. Its release store
 * publishes the writer's work on a block, and its acquire load lets the reader use that block. */
#ifndef TUTTI_RING_H
#define TUTTI_RING_H

#include "base/route.h"
#include "node/writer.h"

enum { RING_MOST_BLOCKS = 16, INBOX_DEPTH = 2 };

typedef enum {
  COUNT_FILLED,  /* blocks */
  COUNT_RELAYED, /* blocks; only the leader's counts */
  COUNT_DRAINED, /* blocks */
  COUNT_POSTED,  /* chunks of a reduction */
  COUNT_REDUCED, /* chunks of a reduction */
  COUNTERS
} counter;

struct ring {
  uint8_t *memory;
  int32_t rank, size;  /* within the node */
  int32_t node, nodes; /* with more than one node, blocks are relayed */
  int32_t depth;       /* how many blocks there are */
  int64_t block_bytes; /* the same on every node */
  int64_t inbox_bytes;
  /* The rest is this rank's own. Counts are relative to the start of the transfer. */
  int64_t base[COUNTERS];
  int64_t own[COUNTERS];
  int64_t all[COUNTERS]; /* what every rank is known to have reached */
  int64_t blocks;        /* in the transfer */
  uint64_t stamps;
  struct writer writer;
  struct route routes[RING_MOST_BLOCKS];
};

/* Sets the depth and sizes, given the most ranks that any node has. */
void ring_choose_geometry(struct ring *ring, int32_t widest);
int64_t ring_bytes(const struct ring *ring);

/* Every rank must have finished the transfer before; the round that opens a call proves that. */
void ring_begin(struct ring *ring, int64_t blocks);

/* Adds one to this rank's counter. */
void ring_count(struct ring *ring, counter which);
bool ring_all_reached(struct ring *ring, counter which, int64_t count);

bool ring_may_fill(struct ring *ring, int64_t index);
bool ring_may_drain(struct ring *ring, int64_t index);

struct block *ring_block(const struct ring *ring, int64_t index);
uint8_t *ring_inbox(const struct ring *ring, int32_t rank, int64_t chunk);

static inline struct route *ring_route(struct ring *ring, int64_t index) {
  return &ring->routes[index % ring->depth];
}

static inline bool ring_is_done(const struct ring *ring) {
  return ring->own[COUNT_DRAINED] == ring->blocks;
}

#endif
