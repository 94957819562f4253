#include "node/ring.h"

/* Two lines, as processors fetch lines in pairs. */
#define COUNTER_STRIDE (2 * CACHE_LINE)
#define BLOCK_STRIDE (BLOCK_BYTES + KIB)
#define ROOM_FOR_GROUPS (8 * MIB)

static int64_t later_groups(const struct ring *ring) { return (ring->size - 1) / GROUP; }

void ring_choose_depths(struct ring *ring, int32_t widest) {
  /* Few ranks want the ring to stay in cache. Many, or a network, want many blocks in flight. */
  const int32_t deepest = ring->nodes > 1 ? RING_MOST_BLOCKS / 2 : RING_MOST_BLOCKS;
  ring->depth = (int32_t)clamp64(2 * (int64_t)widest, ring->nodes > 1 ? 16 : 4, deepest);
  ring->group_depth = (int32_t)clamp64(
      ROOM_FOR_GROUPS / BLOCK_STRIDE / max64(later_groups(ring), 1), 2, ring->depth);
}

static int64_t block_offset(const struct ring *ring, int64_t place) {
  return (ring->size + ring->depth) * COUNTER_STRIDE + place * BLOCK_STRIDE;
}

int64_t ring_bytes(const struct ring *ring) {
  return block_offset(ring, ring->depth + later_groups(ring) * ring->group_depth);
}

struct block *ring_block(const struct ring *ring, int32_t group, int64_t index) {
  const int64_t place = group == 0 ? index % ring->depth
                                   : ring->depth + (int64_t)(group - 1) * ring->group_depth +
                                         index % ring->group_depth;
  return (struct block *)(ring->memory + block_offset(ring, place));
}

static _Atomic int64_t *counter_of(const struct ring *ring, int32_t rank, counter which) {
  return (_Atomic int64_t *)(ring->memory + rank * COUNTER_STRIDE) + which;
}

static _Atomic int64_t *bytes_written(const struct ring *ring, int64_t index) {
  return (_Atomic int64_t *)(ring->memory + (ring->size + index % ring->depth) * COUNTER_STRIDE);
}

void ring_begin(struct ring *ring, int64_t blocks) {
  ring->base += ring->blocks;
  ring->blocks = blocks;
  ring->routed = ring->drained_by_all = 0;
  memset(ring->own, 0, sizeof ring->own);
}

void ring_add_route(struct ring *ring, struct route route, int64_t written) {
  ring->bytes_due[ring->routed % ring->depth] += written;
  *ring_route(ring, ring->routed++) = route;
}

void ring_count(struct ring *ring, counter which) {
  atomic_store_explicit(counter_of(ring, ring->rank, which), ring->base + ++ring->own[which],
                        memory_order_release);
}

int64_t ring_read(const struct ring *ring, int32_t rank, counter which) {
  return rank == ring->rank
             ? ring->own[which]
             : atomic_load_explicit(counter_of(ring, rank, which), memory_order_acquire) -
                   ring->base;
}

bool ring_is_free(struct ring *ring, int64_t index) {
  const int64_t needed = index + 1 - ring->depth;
  if (ring->drained_by_all >= needed) {
    return true;
  }
  int64_t lowest = ring->own[COUNT_DRAINED];
  for (int32_t rank = 0; rank < ring->size && lowest >= needed; rank++) {
    lowest = min64(lowest, ring_read(ring, rank, COUNT_DRAINED));
  }
  ring->drained_by_all = lowest >= needed ? lowest : ring->drained_by_all;
  return lowest >= needed;
}

void ring_publish(struct ring *ring, int64_t index, int64_t bytes) {
  atomic_fetch_add_explicit(bytes_written(ring, index), bytes, memory_order_release);
}

static bool is_filled(const struct ring *ring, int64_t index) {
  return index < ring->routed &&
         atomic_load_explicit(bytes_written(ring, index), memory_order_acquire) ==
             ring->bytes_due[index % ring->depth];
}

bool ring_may_relay(struct ring *ring, int64_t index) {
  return is_filled(ring, index) && ring_is_free(ring, index);
}

bool ring_may_drain(const struct ring *ring) {
  const int64_t index = ring->own[COUNT_DRAINED];
  return ring->nodes > 1 ? index < ring->routed && ring_read(ring, 0, COUNT_RELAYED) > index
                         : is_filled(ring, index);
}
