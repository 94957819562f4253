#include "node/tree.h"

#include <stdalign.h>

/* Nodes own the blocks in turn, so the number of blocks is a multiple of the number of nodes. A
 * lone node gets enough blocks for all its ranks to work at once. */
static int64_t choose_block_bytes(const struct ring *ring, const struct plan *plan) {
  const int64_t least = ring->nodes > 1 ? ring->nodes : ring->depth;
  const int64_t blocks = round_up(divide_up(plan->bytes, BLOCK_BYTES), least);
  const int64_t smallest = ring->nodes > 1 ? 4 * KIB : 16 * KIB;
  return round_up(max64(divide_up(plan->bytes, blocks), smallest), plan->grain);
}

/* The last rank before `end` that writes to the block of `head`. */
static int32_t last_writer(int32_t head, int32_t end) {
  int32_t stride = 1;
  while (stride * GROUP < end - head) {
    stride *= GROUP;
  }
  return head + (end - 1 - head) / stride * stride;
}

/* Ops commute, so two ranks can swap roles from block to block, and each combine half. */
static bool is_pair(const struct ring *ring) { return ring->size == 2; }

struct tree tree_begin(struct ring *ring, const struct plan *plan, int32_t to_node) {
  struct tree tree = {ring, plan, to_node, choose_block_bytes(ring, plan),
                      .first_stamp = ring->stamps + 1};
  ring_begin(ring, divide_up(plan->bytes, tree.block_bytes));
  ring->stamps += (uint64_t)ring->blocks;
  tree.is_last = ring->rank == last_writer(0, ring->size);
  if (is_pair(ring)) {
    tree.parent = tree.previous = 1 - ring->rank;
    tree.is_last = true;
  } else if (ring->rank > 0) {
    int32_t reach = 1; /* how many ranks this one's total can stand for */
    while (ring->rank % (reach * GROUP) == 0) {
      reach *= GROUP;
    }
    tree.parent = ring->rank - ring->rank % (reach * GROUP);
    tree.previous = last_writer(tree.parent, ring->rank);
    tree.last_child = last_writer(ring->rank, (int32_t)min64(ring->rank + reach, ring->size));
  }
  return tree;
}

static void add_routes(const struct tree *tree) {
  struct ring *ring = tree->ring;
  const bool to_all = tree->to_node == EVERYONE;
  while (ring_may_route(ring)) {
    const int64_t offset = ring->routed * tree->block_bytes;
    const struct route route = {.bytes = min64(tree->block_bytes, tree->plan->bytes - offset),
                                .owner =
                                    to_all ? (int32_t)(ring->routed % ring->nodes) : tree->to_node,
                                .to = tree->to_node,
                                .series = to_all ? 0 : ring->blocks,
                                .plan = tree->plan,
                                .offset = offset,
                                .stamp = tree->first_stamp + (uint64_t)ring->routed};
    ring_add_route(ring, route, route.bytes);
  }
}

static bool heads_later_group(const struct ring *ring) {
  return ring->rank > 0 && ring->rank % GROUP == 0;
}

/* The block of this rank's next step of that kind. */
static int64_t next_block(const struct ring *ring, counter which) {
  return is_pair(ring) ? 2 * ring->own[which] + (ring->rank ^ (which == COUNT_ADDED))
                       : ring->own[which];
}

static void count_step(const struct tree *tree, counter which, int64_t index) {
  ring_count(tree->ring, which);
  if (tree->is_last && (which == COUNT_ADDED || tree->ring->size == 1)) {
    ring_publish(tree->ring, index, ring_route(tree->ring, index)->bytes);
  }
}

static bool try_load(const struct tree *tree) {
  struct ring *ring = tree->ring;
  const int64_t index = next_block(ring, COUNT_LOADED);
  if ((ring->rank % GROUP != 0 && !is_pair(ring)) || index >= ring->routed ||
      !(heads_later_group(ring) ? index < ring->own[COUNT_ADDED] + ring->group_depth
                                : ring_is_free(ring, index))) {
    return false;
  }
  const struct route *route = ring_route(ring, index);
  plan_load(tree->plan, route->offset, route->offset + route->bytes,
            ring_block(ring, ring->rank / GROUP, index)->data);
  count_step(tree, COUNT_LOADED, index);
  return true;
}

/* Whether a rank has written to the next block that this one adds to. */
static bool has_written(const struct ring *ring, int32_t rank, int32_t head) {
  return ring_read(ring, rank, rank == head ? COUNT_LOADED : COUNT_ADDED) > ring->own[COUNT_ADDED];
}

static bool try_add(const struct tree *tree) {
  struct ring *ring = tree->ring;
  const int64_t index = next_block(ring, COUNT_ADDED);
  if (tree->parent == ring->rank || index >= ring->routed ||
      !has_written(ring, tree->previous, tree->parent) ||
      (heads_later_group(ring) && !has_written(ring, tree->last_child, ring->rank))) {
    return false;
  }
  const struct route *route = ring_route(ring, index);
  const int64_t end = route->offset + route->bytes;
  struct block *total = ring_block(ring, tree->parent / GROUP, index);
  const struct block *own = ring_block(ring, ring->rank / GROUP, index);
  alignas(CACHE_LINE) uint8_t spare[BLOCK_BYTES];
  const uint8_t *operand =
      heads_later_group(ring) ? own->data : plan_view(tree->plan, route->offset, end, spare);
  if (plan_combine(tree->plan, route->offset, end, total->data, total->data, operand) ||
      block_overflowed(own, route)) {
    block_mark_overflow(total, route);
  }
  count_step(tree, COUNT_ADDED, index);
  return true;
}

/* Nothing is written from the first overflow on, so a source that is also the result survives. */
static bool try_drain(struct tree *tree) {
  struct ring *ring = tree->ring;
  if (!ring_may_drain(ring)) {
    return false;
  }
  const struct route *route = ring_route(ring, ring->own[COUNT_DRAINED]);
  const struct block *block = ring_block(ring, 0, ring->own[COUNT_DRAINED]);
  if (tree->finished == route->offset && !block_overflowed(block, route)) {
    tree->finished += route->bytes;
    plan_finish(tree->plan, route->offset, tree->finished, block->data);
  }
  ring_count(ring, COUNT_DRAINED);
  return true;
}

bool tree_advance(void *tree) {
  add_routes(tree);
  const bool loaded = try_load(tree);
  const bool added = try_add(tree);
  return try_drain(tree) || loaded || added;
}
