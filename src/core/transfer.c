#include "core/transfer.h"

#include "base/meter.h"

#include <stdlib.h>

#include "control/poison.h"
#include "core/plain.h"
#include "core/round.h"
#include "core/sharing.h"
#include "node/tree.h"

static status prepare_tuned(struct comm *comm) {
  const struct topology *topology = &comm->topology;
  struct ring *ring = &comm->ring;
  *ring = (struct ring){.rank = topology->local_rank,
                        .size = topology->local_size,
                        .node = topology->node,
                        .nodes = topology->nodes};
  ring_choose_depths(ring, topology->widest);
  TRY(sharing_open(comm, ring_bytes(ring), &comm->ring_region, NULL, NULL, comm->why_plain));
  ring->memory = comm->ring_region.start;
  comm->tuned = ring->memory != NULL;
  if (comm->tuned && topology->nodes > 1 && comm_is_leader(comm) &&
      (comm->relay = relay_new(comm_leaders(comm), ring->depth, BLOCK_BYTES)) == NULL) {
    return OUT_OF_MEMORY();
  }
  return scratch_reserve(&comm->lanes, 2 * (int64_t)sizeof(struct lane) * topology->nodes);
}

static status prepare(struct comm *comm) {
  if (!comm->transfers_ready) {
    TRY(comm->tuned ? prepare_tuned(comm) : STATUS_OK);
    TRY(comm->tuned ? STATUS_OK : plain_prepare(comm));
    comm->transfers_ready = true;
  }
  /* Only a round proves that every rank has left the ring. */
  if (comm->last_transfer == comm->round.number) {
    TRY(round_meet(comm, (struct intent){0}));
  }
  comm->last_transfer = comm->round.number;
  return STATUS_OK;
}

/* Hands filled blocks to the network, and publishes those that it is done with. */
static status relay_blocks(struct ring *ring, struct relay *relay, bool *moved) {
  for (int64_t next = relay_started(relay); ring_may_relay(ring, next); next++) {
    TRY(relay_start(relay, ring_block(ring, 0, next), ring_route(ring, next)));
  }
  int64_t finished = 0;
  TRY(relay_advance(relay, &finished, moved));
  while (ring->own[COUNT_RELAYED] < finished) {
    ring_count(ring, COUNT_RELAYED);
    *moved = true;
  }
  return STATUS_OK;
}

/* Runs both stages at once, so that each works while the other waits. */
static status pipeline(struct comm *comm, bool (*advance_node)(void *), void *node_stage) {
  struct wait wait = {.occasion = comm_occasion(comm)};
  if (comm->relay != NULL) {
    relay_begin(comm->relay, comm->ring.blocks);
  }
  while (!ring_is_done(&comm->ring)) {
    bool moved = advance_node(node_stage);
    if (comm->relay != NULL) {
      TRY(relay_blocks(&comm->ring, comm->relay, &moved));
    }
    if (moved) {
      wait_progressed(&wait);
    } else {
      const double started = comm->topology.nodes > 1 ? meter_start() : 0;
      TRY(wait_pause(&wait));
      meter_stop(&meter.on_network, started);
    }
  }
  return STATUS_OK;
}

/* The other ranks go on with a transfer, so one that drops out of it is out of step. */
static status all_or_poison(status outcome) {
  return outcome == STATUS_OK ? outcome : poison(outcome);
}

status transfer_reduce(struct comm *comm, const struct plan *plan, int32_t to_node,
                       int64_t *finished) {
  TRY(round_confirm(comm));
  TRY(all_or_poison(prepare(comm)));
  if (!comm->tuned) {
    return plain_reduce(comm, plan, finished);
  }
  struct tree tree = tree_begin(&comm->ring, plan, to_node);
  TRY(pipeline(comm, tree_advance, &tree));
  *finished = tree.finished;
  return STATUS_OK;
}

static int compare_order(const void *a, const void *b) {
  const int64_t left = ((const struct parcel *)a)->order;
  const int64_t right = ((const struct parcel *)b)->order;
  return (left > right) - (left < right);
}

status transfer_move(struct comm *comm, struct parcel *parcels, int64_t count) {
  TRY(round_confirm(comm));
  TRY(all_or_poison(prepare(comm)));
  const int64_t nodes = comm->topology.nodes;
  for (int64_t i = 0; i < count; i++) {
    struct parcel *parcel = &parcels[i];
    parcel->from_node = comm->topology.node_of[parcel->from];
    /* Lanes that go equally far come together, so that all links are busy at once. */
    const int64_t distance = comm->tuned && parcel->to_node != EVERYONE
                                 ? (parcel->to_node - parcel->from_node + nodes) % nodes
                                 : nodes;
    parcel->order = (distance * nodes + parcel->from_node) * count + i;
  }
  if (nodes > 1) {
    qsort(parcels, (size_t)count, sizeof *parcels, compare_order);
  }
  if (!comm->tuned) {
    return plain_move(comm, parcels, count);
  }
  struct lanes lanes = lanes_begin(&comm->ring, parcels, count, comm->lanes.data);
  return pipeline(comm, lanes_advance, &lanes);
}
