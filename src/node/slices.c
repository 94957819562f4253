#include "node/slices.h"

#include "base/numbers.h"

struct range {
  int64_t from, to;
};

/* Nodes take turns to own blocks, so equal blocks, a multiple of their number, load them evenly. */
static int64_t choose_block_bytes(const struct ring *ring, const struct plan *plan) {
  const int64_t blocks = round_up(divide_up(plan->bytes, ring->block_bytes), ring->nodes);
  return round_up(max64(divide_up(plan->bytes, blocks), 4 * KIB), plan->grain);
}

struct slices slices_begin(struct ring *ring, const struct plan *plan, int32_t to_node) {
  struct slices slices = {ring, plan, to_node, .block_bytes = choose_block_bytes(ring, plan)};
  ring_begin(ring, divide_up(plan->bytes, slices.block_bytes));
  slices.chunks_per_block = divide_up(slices.block_bytes, ring->inbox_bytes);
  slices.chunk_bytes =
      round_up(divide_up(slices.block_bytes, slices.chunks_per_block), plan->grain);
  slices.first_stamp = ring->stamps + 1;
  ring->stamps += (uint64_t)ring->blocks;
  return slices;
}

static struct route route_of(const struct slices *slices, int64_t index) {
  const bool to_all = slices->to_node == EVERYONE;
  const int64_t offset = index * slices->block_bytes;
  return (struct route){.bytes = min64(slices->block_bytes, slices->plan->bytes - offset),
                        .owner = to_all ? (int32_t)(index % slices->ring->nodes) : slices->to_node,
                        .to = slices->to_node,
                        .series = to_all ? 0 : slices->ring->blocks,
                        .plan = slices->plan,
                        .offset = offset,
                        .stamp = slices->first_stamp + (uint64_t)index};
}

/* One chunk, located in the stream and in its block. */
struct chunk {
  int64_t number, index;
  struct range range;
  uint8_t *data;
};

static struct chunk chunk_at(const struct slices *slices, int64_t number) {
  const int64_t index = number / slices->chunks_per_block;
  const struct route *route = ring_route(slices->ring, index);
  const int64_t from = min64(number % slices->chunks_per_block * slices->chunk_bytes, route->bytes);
  const int64_t to = min64(from + slices->chunk_bytes, route->bytes);
  return (struct chunk){number, index, (struct range){route->offset + from, route->offset + to},
                        ring_block(slices->ring, index)->data + from};
}

/* The slices of ranks [first, last). */
static struct range slices_of(const struct slices *slices, const struct chunk *chunk, int32_t first,
                              int32_t last) {
  const struct range whole = chunk->range;
  const int64_t grain = slices->plan->grain;
  const int64_t grains = divide_up(whole.to - whole.from, grain);
  const int32_t size = slices->ring->size;
  return (struct range){min64(whole.from + share_start(grains, size, first) * grain, whole.to),
                        min64(whole.from + share_start(grains, size, last) * grain, whole.to)};
}

static void load(const struct slices *slices, const struct chunk *chunk, int32_t first,
                 int32_t last, uint8_t *buffer) {
  if (first < last) {
    const struct range range = slices_of(slices, chunk, first, last);
    plan_load(slices->plan, range.from, range.to, buffer + (range.from - chunk->range.from));
  }
}

/* The rank that posts a slice straight into the block, for its owner to accumulate onto. Each
 * cache line then passes from core to core and back, and is never written while shared. */
static int32_t seeder_of(const struct ring *ring, int32_t slice) {
  return slice == 0 && ring->size > 1 ? 1 : 0;
}

static void post(const struct slices *slices, const struct chunk *chunk) {
  const struct ring *ring = slices->ring;
  uint8_t *inbox = ring_inbox(ring, ring->rank, chunk->number);
  if (ring->rank == 0) {
    load(slices, chunk, ring->size > 1, ring->size, chunk->data);
  } else {
    load(slices, chunk, 0, ring->rank, ring->rank == 1 ? chunk->data : inbox);
    load(slices, chunk, ring->rank + 1, ring->size, inbox);
  }
}

static void reduce(const struct slices *slices, const struct chunk *chunk) {
  struct ring *ring = slices->ring;
  const struct range mine = slices_of(slices, chunk, ring->rank, ring->rank + 1);
  const int64_t at = mine.from - chunk->range.from;
  for (int32_t rank = 0; rank < ring->size; rank++) {
    if (rank == seeder_of(ring, ring->rank)) {
      continue;
    }
    uint8_t *inbox = ring_inbox(ring, rank, chunk->number) + at;
    const uint8_t *operand =
        rank == ring->rank ? plan_view(slices->plan, mine.from, mine.to, inbox) : inbox;
    uint8_t *total = chunk->data + at;
    if (plan_combine(slices->plan, mine.from, mine.to, total, total, operand)) {
      block_mark_overflow(ring_block(ring, chunk->index), ring_route(ring, chunk->index));
    }
  }
}

static bool try_post(struct slices *slices) {
  struct ring *ring = slices->ring;
  const int64_t number = ring->own[COUNT_POSTED];
  const int64_t index = number / slices->chunks_per_block;
  if (!ring_may_fill(ring, index) ||
      !ring_all_reached(ring, COUNT_REDUCED, number + 1 - INBOX_DEPTH)) {
    return false;
  }
  *ring_route(ring, index) = route_of(slices, index);
  const struct chunk chunk = chunk_at(slices, number);
  post(slices, &chunk);
  ring_count(ring, COUNT_POSTED);
  return true;
}

static bool try_reduce(struct slices *slices) {
  struct ring *ring = slices->ring;
  const int64_t number = ring->own[COUNT_REDUCED];
  if (!ring_all_reached(ring, COUNT_POSTED, number + 1)) {
    return false;
  }
  const struct chunk chunk = chunk_at(slices, number);
  reduce(slices, &chunk);
  ring_count(ring, COUNT_REDUCED);
  if ((number + 1) % slices->chunks_per_block == 0) {
    ring_count(ring, COUNT_FILLED);
  }
  return true;
}

/* Nothing is written from the first overflow on, so a source that is also the result survives. */
static bool try_drain(struct slices *slices) {
  struct ring *ring = slices->ring;
  const int64_t index = ring->own[COUNT_DRAINED];
  if (index == ring->own[COUNT_FILLED] || !ring_may_drain(ring, index)) {
    return false;
  }
  const struct route *route = ring_route(ring, index);
  const struct block *block = ring_block(ring, index);
  if (slices->finished == route->offset && !block_overflowed(block, route)) {
    slices->finished += route->bytes;
    plan_finish(slices->plan, route->offset, slices->finished, block->data);
  }
  ring_count(ring, COUNT_DRAINED);
  return true;
}

bool slices_advance(void *slices) {
  const bool posted = try_post(slices);
  const bool reduced = try_reduce(slices);
  return try_drain(slices) || posted || reduced;
}
