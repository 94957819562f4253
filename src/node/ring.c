#include "node/ring.h"

#include "base/numbers.h"

/* Two lines, as processors fetch lines in pairs. */
#define COUNTER_STRIDE (2 * CACHE_LINE)

void ring_choose_geometry(struct ring *ring, int32_t widest) {
  /* One node wants the ring to stay in cache; a network wants many blocks in flight. */
  ring->depth = ring->nodes > 1 ? RING_MOST_BLOCKS : 4;
  /* With its headers, the smaller block is the most that MPI sends over TCP without a handshake. */
  ring->block_bytes = (widest <= 8 ? 63 : 127) * KIB;
  const int64_t share = round_down(2 * MIB / INBOX_DEPTH / ring->size, KIB);
  ring->inbox_bytes = clamp64(share, KIB, ring->block_bytes);
}

static int64_t block_offset(const struct ring *ring, int64_t slot) {
  return ring->size * COUNTER_STRIDE + slot * (ring->block_bytes + KIB);
}

static int64_t inbox_offset(const struct ring *ring, int64_t slot) {
  return block_offset(ring, ring->depth) + slot * ring->inbox_bytes;
}

int64_t ring_bytes(const struct ring *ring) {
  return inbox_offset(ring, (int64_t)ring->size * INBOX_DEPTH);
}

struct block *ring_block(const struct ring *ring, int64_t index) {
  return (struct block *)(ring->memory + block_offset(ring, index % ring->depth));
}

uint8_t *ring_inbox(const struct ring *ring, int32_t rank, int64_t chunk) {
  return ring->memory + inbox_offset(ring, (int64_t)rank * INBOX_DEPTH + chunk % INBOX_DEPTH);
}

static _Atomic int64_t *counter_of(const struct ring *ring, int32_t rank, counter which) {
  return (_Atomic int64_t *)(ring->memory + rank * COUNTER_STRIDE) + which;
}

static int64_t read_counter(const struct ring *ring, int32_t rank, counter which) {
  return atomic_load_explicit(counter_of(ring, rank, which), memory_order_acquire) -
         ring->base[which];
}

void ring_begin(struct ring *ring, int64_t blocks) {
  ring->own[COUNT_RELAYED] = ring->blocks;
  for (int32_t which = 0; which < COUNTERS; which++) {
    ring->base[which] += ring->own[which];
    ring->own[which] = ring->all[which] = 0;
  }
  ring->blocks = blocks;
}

void ring_count(struct ring *ring, counter which) {
  atomic_store_explicit(counter_of(ring, ring->rank, which), ring->base[which] + ++ring->own[which],
                        memory_order_release);
}

bool ring_all_reached(struct ring *ring, counter which, int64_t count) {
  if (ring->all[which] >= count) {
    return true;
  }
  int64_t lowest = ring->own[which];
  for (int32_t rank = 0; rank < ring->size && lowest >= count; rank++) {
    if (rank != ring->rank) {
      lowest = min64(lowest, read_counter(ring, rank, which));
    }
  }
  if (lowest >= count) {
    ring->all[which] = lowest;
  }
  return lowest >= count;
}

bool ring_may_fill(struct ring *ring, int64_t index) {
  return index < ring->blocks && ring_all_reached(ring, COUNT_DRAINED, index + 1 - ring->depth);
}

bool ring_may_drain(struct ring *ring, int64_t index) {
  return ring->nodes > 1 ? read_counter(ring, 0, COUNT_RELAYED) > index
                         : ring_all_reached(ring, COUNT_FILLED, index + 1);
}
