#include "network/relay.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "control/mpi_call.h"
#include "network/hops.h"

struct flight {
  struct block *block;
  const struct route *route;
  int64_t index;
  struct hops hops;
  int32_t hop, pending;
};

struct relay {
  struct link link;
  int32_t depth, fan; /* blocks in flight; requests of one block */
  int64_t stride;     /* of a scratch block */
  int64_t blocks, started, finished;
  struct flight *flights;
  MPI_Request *requests;
  int *completed;
  uint8_t *scratch; /* RADIX - 1 blocks for each flight */
};

static void *carve(uint8_t **next, int64_t bytes) {
  void *start = *next;
  *next += round_up(bytes, CACHE_LINE);
  return start;
}

struct relay *relay_new(struct link link, int32_t depth, int64_t block_bytes) {
  struct peers levels[MOST_LEVELS];
  struct relay layout = {link, depth, (RADIX - 1) * link_levels(&link, levels),
                         .stride = (int64_t)sizeof(struct block) + block_bytes};
  const int64_t requests = (int64_t)depth * layout.fan;
  const int64_t sizes[] = {sizeof layout, depth * (int64_t)sizeof(struct flight),
                           requests * (int64_t)sizeof(MPI_Request), requests * (int64_t)sizeof(int),
                           (int64_t)depth * (RADIX - 1) * layout.stride};
  const int64_t total = sizes[0] + sizes[1] + sizes[2] + sizes[3] + sizes[4] + 5 * CACHE_LINE;
  uint8_t *next = aligned_alloc(CACHE_LINE, (size_t)round_up(total, CACHE_LINE));
  if (next == NULL) {
    return NULL;
  }
  struct relay *relay = carve(&next, sizes[0]);
  layout.flights = carve(&next, sizes[1]);
  layout.requests = carve(&next, sizes[2]);
  layout.completed = carve(&next, sizes[3]);
  layout.scratch = carve(&next, sizes[4]);
  for (int64_t i = 0; i < requests; i++) {
    layout.requests[i] = MPI_REQUEST_NULL;
  }
  *relay = layout;
  return relay;
}

void relay_begin(struct relay *relay, int64_t blocks) {
  relay->blocks = blocks;
  relay->started = relay->finished = 0;
}

int64_t relay_started(const struct relay *relay) { return relay->started; }

static struct block *scratch_block(const struct relay *relay, const struct flight *flight,
                                   int32_t child) {
  const int64_t slot = (flight - relay->flights) * (RADIX - 1) + child;
  return (struct block *)(relay->scratch + slot * relay->stride);
}

static status post_hop(struct relay *relay, struct flight *flight) {
  const struct hop *hop = &flight->hops.hop[flight->hop];
  const int32_t slot = (int32_t)(flight - relay->flights);
  const int32_t tag = flight->hops.direct ? TAG_DIRECT : TAG_BLOCKS + slot;
  const int64_t bytes = (int64_t)sizeof(struct block) + flight->route->bytes;
  /* An occasional receipt keeps a fast sender from filling a slow receiver's memory. */
  const bool is_one_way = flight->route->plan == NULL || flight->route->to != EVERYONE;
  const bool confirmed =
      is_one_way && flight->index % 7 == 6 && flight->index + relay->depth < relay->blocks;
  for (int32_t i = 0; i < hop->count; i++) {
    const int32_t peer = flight->hops.peers[hop->first + i];
    MPI_Request *request = &relay->requests[slot * relay->fan + i];
    void *data = hop->kind == HOP_COMBINE ? scratch_block(relay, flight, i) : flight->block;
    TRY(hop->kind == HOP_SEND ? link_send(&relay->link, peer, tag, data, bytes, confirmed, request)
                              : link_receive(&relay->link, peer, tag, data, bytes, request));
  }
  flight->pending = hop->count;
  return STATUS_OK;
}

static void combine_into(struct block *total, const struct block *other,
                         const struct route *route) {
  if (plan_combine(route->plan, route->offset, route->offset + route->bytes, total->data,
                   total->data, other->data) ||
      block_overflowed(other, route)) {
    block_mark_overflow(total, route);
  }
}

/* In node order. Each step commutes, so this leader's block can take the running total. */
static void combine_children(const struct relay *relay, const struct flight *flight,
                             const struct hop *hop) {
  struct block *first = scratch_block(relay, flight, 0);
  for (int32_t child = 1; child < hop->before; child++) {
    combine_into(first, scratch_block(relay, flight, child), flight->route);
  }
  combine_into(flight->block, first, flight->route);
  for (int32_t child = hop->before > 1 ? hop->before : 1; child < hop->count; child++) {
    combine_into(flight->block, scratch_block(relay, flight, child), flight->route);
  }
}

static bool has_landed(const struct flight *flight) { return flight->hop == flight->hops.count; }

status relay_start(struct relay *relay, struct block *block, const struct route *route) {
  struct flight *flight = &relay->flights[relay->started % relay->depth];
  flight->block = block;
  flight->route = route;
  flight->index = relay->started++;
  flight->hop = 0;
  hops_plan(&flight->hops, &relay->link, route, flight->index);
  return has_landed(flight) ? STATUS_OK : post_hop(relay, flight);
}

status relay_advance(struct relay *relay, int64_t *finished, bool *moved) {
  int count = 0;
  MPI_TRY(MPI_Testsome, relay->depth * relay->fan, relay->requests, &count, relay->completed,
          MPI_STATUSES_IGNORE);
  for (int32_t i = 0; count != MPI_UNDEFINED && i < count; i++) {
    struct flight *flight = &relay->flights[relay->completed[i] / relay->fan];
    *moved = true;
    if (--flight->pending > 0) {
      continue;
    }
    const struct hop *hop = &flight->hops.hop[flight->hop++];
    if (hop->kind == HOP_COMBINE) {
      combine_children(relay, flight, hop);
    }
    if (!has_landed(flight)) {
      TRY(post_hop(relay, flight));
    }
  }
  while (relay->finished < relay->started &&
         has_landed(&relay->flights[relay->finished % relay->depth])) {
    relay->finished++;
  }
  *finished = relay->finished;
  return STATUS_OK;
}
