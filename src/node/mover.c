#include "node/mover.h"

#include "base/numbers.h"

static struct queue queue_from(const struct ring *ring, struct move *first,
                               const struct move *end) {
  struct queue queue = {.moves = first};
  for (const struct move *move = first;
       move < end && move->from_node == first->from_node && move->to_node == first->to_node;
       move++) {
    queue.count++;
    queue.unfilled += move->bytes;
    queue.has_own |= move->source.span != NULL;
  }
  /* A short queue still gets a few blocks, so that readers start before the writer is done. */
  const int64_t least = ring->nodes > 1 ? BLOCK_BYTES : 8 * KIB;
  queue.block_bytes = clamp64(round_up(queue.unfilled / 8, KIB), least, BLOCK_BYTES);
  queue.blocks = divide_up(queue.unfilled, queue.block_bytes);
  for (struct move *move = first; queue.blocks > 0 && move < first + queue.count; move++) {
    move->turn_bytes = round_up(max64(divide_up(move->bytes, queue.blocks), 4 * KIB), CACHE_LINE);
  }
  return queue;
}

struct mover mover_begin(struct ring *ring, struct move *moves, int64_t count,
                         struct queue *storage) {
  struct mover mover = {.ring = ring, .queues = storage};
  int64_t blocks = 0;
  for (int64_t next = 0; next < count;) {
    const struct queue queue = queue_from(ring, moves + next, moves + count);
    const int32_t to = queue.moves->to_node;
    next += queue.count;
    if (queue.blocks > 0 &&
        (to == EVERYONE || to == ring->node || queue.moves->from_node == ring->node)) {
      storage[mover.count++] = queue;
      blocks += queue.blocks;
    }
  }
  ring_begin(ring, blocks);
  return mover;
}

/* Steps past the next bytes of the queue that belong to one move, at most `bytes`. Returns that
 * move, and sets `bytes` to their number. */
static struct move *next_segment(const struct queue *queue, struct walk *walk, int64_t *bytes) {
  for (;;) {
    struct move *move = &queue->moves[walk->move];
    const int64_t turn = min64(move->turn_bytes, move->bytes - walk->pass * move->turn_bytes);
    if (walk->used < turn) {
      *bytes = min64(*bytes, turn - walk->used);
      walk->used += *bytes;
      return move;
    }
    const bool wraps = walk->move + 1 == queue->count;
    *walk = (struct walk){walk->pass + wraps, wraps ? 0 : walk->move + 1, 0};
  }
}

static bool try_fill(struct mover *mover) {
  struct ring *ring = mover->ring;
  const int64_t index = ring->routed;
  if (!ring_may_route(ring)) {
    return false;
  }
  while (mover->queues[mover->next].unfilled == 0) {
    mover->next = (mover->next + 1) % mover->count;
  }
  struct queue *queue = &mover->queues[mover->next];
  if (queue->has_own && !ring_is_free(ring, index)) {
    return false;
  }
  mover->next = (mover->next + 1) % mover->count;
  const struct route route = {.bytes = min64(queue->block_bytes, queue->unfilled),
                              .owner = queue->moves->from_node,
                              .to = queue->moves->to_node,
                              .series = mover->count == 1 ? queue->blocks : 0};
  ring_add_route(ring, route, route.owner == ring->node ? route.bytes : 0);
  mover->of_block[index % ring->depth] = queue;
  queue->unfilled -= route.bytes;
  for (int64_t at = 0; queue->has_own && at < route.bytes;) {
    int64_t bytes = route.bytes - at;
    struct move *move = next_segment(queue, &queue->fill, &bytes);
    if (move->source.span != NULL) {
      writer_copy(&ring->writer, &move->source, ring_block(ring, 0, index)->data + at, bytes);
      ring_publish(ring, index, bytes);
    }
    at += bytes;
  }
  return true;
}

static bool try_drain(struct mover *mover) {
  struct ring *ring = mover->ring;
  const int64_t index = ring->own[COUNT_DRAINED];
  if (!ring_may_drain(ring)) {
    return false;
  }
  struct queue *queue = mover->of_block[index % ring->depth];
  const int64_t total = ring_route(ring, index)->bytes;
  for (int64_t at = 0; at < total;) {
    int64_t bytes = total - at;
    struct move *move = next_segment(queue, &queue->drain, &bytes);
    cursor_write(&move->sink, ring_block(ring, 0, index)->data + at, bytes);
    at += bytes;
  }
  ring_count(ring, COUNT_DRAINED);
  return true;
}

bool mover_advance(void *mover) {
  const bool filled = try_fill(mover);
  return try_drain(mover) || filled;
}
