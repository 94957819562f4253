#include "core/transfer.h"

#include <stdlib.h>

#include "base/meter.h"
#include "control/poison.h"
#include "core/round.h"
#include "core/sharing.h"
#include "node/tree.h"

static int64_t lay_out_ring(struct comm *comm, struct topology stages) {
  comm->stages = stages;
  comm->ring =
      (struct ring){NULL, stages.local_rank, stages.local_size, stages.node, .nodes = stages.nodes};
  ring_choose_depths(&comm->ring, stages.widest);
  return ring_bytes(&comm->ring);
}

/* The plain path is the same path, with each rank as a node and its ring in its own memory. */
static status prepare_ring(struct comm *comm) {
  struct region *region = &comm->ring_region;
  if (comm->tuned) {
    TRY(sharing_open(comm, lay_out_ring(comm, comm->topology), region, NULL, NULL,
                     comm->why_plain));
    comm->tuned = region->start != NULL;
  }
  if (!comm->tuned &&
      region_private(region, lay_out_ring(comm, topology_flat(&comm->topology, comm->size))) != 0) {
    return OUT_OF_MEMORY();
  }
  const struct topology *stages = &comm->stages;
  comm->ring.memory = region->start;
  if (stages->nodes > 1 && stages->local_rank == 0 &&
      (comm->relay = relay_new(comm_leaders(comm, stages), comm->ring.depth, BLOCK_BYTES)) ==
          NULL) {
    return OUT_OF_MEMORY();
  }
  return scratch_reserve(&comm->lanes, 2 * (int64_t)sizeof(struct lane) * stages->nodes);
}

static status prepare(struct comm *comm) {
  TRY(comm->ring.memory == NULL ? prepare_ring(comm) : STATUS_OK);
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
  struct waiter wait = {.occasion = comm_occasion(comm)};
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

static int32_t node_of(const struct comm *comm, int32_t rank) {
  return rank == EVERYONE ? EVERYONE : comm->stages.node_of[rank];
}

status transfer_reduce(struct comm *comm, const struct plan *plan, int32_t root,
                       int64_t *finished) {
  TRY(round_confirm(comm));
  TRY(all_or_poison(prepare(comm)));
  struct tree tree = tree_begin(&comm->ring, plan, node_of(comm, root));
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
  const int64_t nodes = comm->stages.nodes;
  for (int64_t i = 0; i < count; i++) {
    struct parcel *parcel = &parcels[i];
    parcel->from_node = node_of(comm, parcel->from);
    parcel->to_node = node_of(comm, parcel->to);
    /* Lanes that go equally far come together, so that all links are busy at once. */
    const int64_t distance =
        parcel->to_node != EVERYONE ? (parcel->to_node - parcel->from_node + nodes) % nodes : nodes;
    parcel->order = (distance * nodes + parcel->from_node) * count + i;
  }
  if (nodes > 1) {
    qsort(parcels, (size_t)count, sizeof *parcels, compare_order);
  }
  struct lanes lanes = lanes_begin(&comm->ring, parcels, count, comm->lanes.data);
  return pipeline(comm, lanes_advance, &lanes);
}
