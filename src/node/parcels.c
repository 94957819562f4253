#include "node/parcels.h"

#include "base/numbers.h"

static struct lane lane_from(const struct ring *ring, struct parcel *first,
                             const struct parcel *end) {
  struct lane lane = {.parcels = first};
  for (const struct parcel *parcel = first;
       parcel < end && parcel->from_node == first->from_node && parcel->to_node == first->to_node;
       parcel++) {
    lane.count++;
    lane.unfilled += parcel->bytes;
    lane.has_own |= parcel->source.span != NULL;
  }
  /* A short lane still gets a few blocks, so that readers start before the writer is done. */
  const int64_t least = ring->nodes > 1 ? BLOCK_BYTES : 8 * KIB;
  lane.block_bytes = clamp64(round_up(lane.unfilled / 8, KIB), least, BLOCK_BYTES);
  lane.blocks = divide_up(lane.unfilled, lane.block_bytes);
  for (struct parcel *parcel = first; lane.blocks > 0 && parcel < first + lane.count; parcel++) {
    parcel->turn_bytes =
        round_up(max64(divide_up(parcel->bytes, lane.blocks), 4 * KIB), CACHE_LINE);
  }
  return lane;
}

struct lanes lanes_begin(struct ring *ring, struct parcel *parcels, int64_t count,
                         struct lane *storage) {
  struct lanes lanes = {.ring = ring, .lanes = storage};
  int64_t blocks = 0;
  for (int64_t next = 0; next < count;) {
    const struct lane lane = lane_from(ring, parcels + next, parcels + count);
    const int32_t to = lane.parcels->to_node;
    next += lane.count;
    if (lane.blocks > 0 &&
        (to == EVERYONE || to == ring->node || lane.parcels->from_node == ring->node)) {
      storage[lanes.count++] = lane;
      blocks += lane.blocks;
    }
  }
  ring_begin(ring, blocks);
  return lanes;
}

/* Steps past the lane's next stretch of one parcel, and cuts `bytes` down to its length. */
static struct parcel *next_stretch(const struct lane *lane, struct walk *walk, int64_t *bytes) {
  for (;;) {
    struct parcel *parcel = &lane->parcels[walk->parcel];
    const int64_t turn = min64(parcel->turn_bytes, parcel->bytes - walk->pass * parcel->turn_bytes);
    if (walk->used < turn) {
      *bytes = min64(*bytes, turn - walk->used);
      walk->used += *bytes;
      return parcel;
    }
    const bool wraps = walk->parcel + 1 == lane->count;
    *walk = (struct walk){walk->pass + wraps, wraps ? 0 : walk->parcel + 1, 0};
  }
}

static bool try_fill(struct lanes *lanes) {
  struct ring *ring = lanes->ring;
  const int64_t index = ring->routed;
  if (!ring_may_route(ring)) {
    return false;
  }
  while (lanes->lanes[lanes->next].unfilled == 0) {
    lanes->next = (lanes->next + 1) % lanes->count;
  }
  struct lane *lane = &lanes->lanes[lanes->next];
  if (lane->has_own && !ring_is_free(ring, index)) {
    return false;
  }
  lanes->next = (lanes->next + 1) % lanes->count;
  const struct route route = {.bytes = min64(lane->block_bytes, lane->unfilled),
                              .owner = lane->parcels->from_node,
                              .to = lane->parcels->to_node,
                              .series = lanes->count == 1 ? lane->blocks : 0};
  ring_add_route(ring, route, route.owner == ring->node ? route.bytes : 0);
  lanes->of_block[index % ring->depth] = lane;
  lane->unfilled -= route.bytes;
  for (int64_t at = 0; lane->has_own && at < route.bytes;) {
    int64_t bytes = route.bytes - at;
    struct parcel *parcel = next_stretch(lane, &lane->fill, &bytes);
    if (parcel->source.span != NULL) {
      writer_copy(&ring->writer, &parcel->source, ring_block(ring, 0, index)->data + at, bytes);
      ring_publish(ring, index, bytes);
    }
    at += bytes;
  }
  return true;
}

static bool try_drain(struct lanes *lanes) {
  struct ring *ring = lanes->ring;
  const int64_t index = ring->own[COUNT_DRAINED];
  if (!ring_may_drain(ring)) {
    return false;
  }
  struct lane *lane = lanes->of_block[index % ring->depth];
  const int64_t total = ring_route(ring, index)->bytes;
  for (int64_t at = 0; at < total;) {
    int64_t bytes = total - at;
    struct parcel *parcel = next_stretch(lane, &lane->drain, &bytes);
    cursor_write(&parcel->sink, ring_block(ring, 0, index)->data + at, bytes);
    at += bytes;
  }
  ring_count(ring, COUNT_DRAINED);
  return true;
}

bool lanes_advance(void *lanes) {
  const bool filled = try_fill(lanes);
  return try_drain(lanes) || filled;
}
