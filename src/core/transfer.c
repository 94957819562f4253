#include "core/transfer.h"

#include <stdlib.h>

#include "base/meter.h"
#include "control/poison.h"
#include "core/node_memory.h"
#include "core/round.h"
#include "network/relay.h"
#include "node/tree.h"

struct transfers {
  struct topology stages; /* the communicator's, or on the plain path a node for each rank */
  uint64_t last_round;    /* the round before the latest transfer */
  struct region region;
  struct ring ring;
  struct relay *relay; /* on a leader, if there are several nodes */
  struct queue *queues;
};

static int64_t lay_out_ring(struct transfers *transfers, struct topology stages) {
  transfers->stages = stages;
  transfers->ring =
      (struct ring){NULL, stages.local_rank, stages.local_size, stages.node, .nodes = stages.nodes};
  ring_choose_depths(&transfers->ring, stages.widest);
  return ring_bytes(&transfers->ring);
}

/* The plain path runs the same code, with each rank as a node and its ring in its own memory. */
static status map_ring(struct comm *comm) {
  struct transfers *transfers = comm->transfers;
  if (comm->tuned) {
    TRY(node_memory_open(comm, lay_out_ring(transfers, comm->topology), &transfers->region, NULL,
                         NULL, comm->why_plain));
    comm->tuned = transfers->region.start != NULL;
  }
  if (!comm->tuned &&
      region_private(&transfers->region,
                     lay_out_ring(transfers, topology_flat(&comm->topology, comm->size))) != 0) {
    return OUT_OF_MEMORY();
  }
  transfers->ring.memory = transfers->region.start;
  return STATUS_OK;
}

static status create(struct comm *comm) {
  struct transfers *transfers = comm->transfers = calloc(1, sizeof *transfers);
  TRY(transfers == NULL ? OUT_OF_MEMORY() : map_ring(comm));
  const struct topology *stages = &transfers->stages;
  const bool relays = stages->nodes > 1 && stages->local_rank == 0;
  transfers->relay =
      relays ? relay_new(comm_leaders(comm, stages), transfers->ring.depth, BLOCK_BYTES) : NULL;
  transfers->queues = calloc(2 * (size_t)stages->nodes, sizeof *transfers->queues);
  return transfers->queues == NULL || (relays && transfers->relay == NULL) ? OUT_OF_MEMORY()
                                                                           : STATUS_OK;
}

void transfers_release(struct comm *comm) {
  if (comm->transfers != NULL) {
    region_unmap(&comm->transfers->region);
    free(comm->transfers->relay);
    free(comm->transfers->queues);
    free(comm->transfers);
    comm->transfers = NULL;
  }
}

static status prepare(struct comm *comm) {
  TRY(comm->transfers == NULL ? create(comm) : STATUS_OK);
  /* Only a round proves that every rank has left the ring. */
  if (comm->transfers->last_round == comm->round->number) {
    TRY(round_meet(comm, (struct intent){0}));
  }
  comm->transfers->last_round = comm->round->number;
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
  struct ring *ring = &comm->transfers->ring;
  struct relay *relay = comm->transfers->relay;
  struct waiter wait = {.occasion = round_occasion(comm)};
  if (relay != NULL) {
    relay_begin(relay, ring->blocks);
  }
  while (!ring_is_done(ring)) {
    bool moved = advance_node(node_stage);
    if (relay != NULL) {
      TRY(relay_blocks(ring, relay, &moved));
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

static int32_t node_of(const struct comm *comm, int32_t rank) {
  return rank == EVERYONE ? EVERYONE : comm->transfers->stages.node_of[rank];
}

status transfer_reduce(struct comm *comm, const struct plan *plan, int32_t root,
                       int64_t *finished) {
  TRY(round_confirm(comm));
  TRY(poison_on_failure(prepare(comm)));
  struct tree tree = tree_begin(&comm->transfers->ring, plan, node_of(comm, root));
  TRY(pipeline(comm, tree_advance, &tree));
  *finished = tree.finished;
  return STATUS_OK;
}

static int compare_order(const void *a, const void *b) {
  const int64_t left = ((const struct move *)a)->order;
  const int64_t right = ((const struct move *)b)->order;
  return (left > right) - (left < right);
}

status transfer_move(struct comm *comm, struct move *moves, int64_t count) {
  TRY(round_confirm(comm));
  TRY(poison_on_failure(prepare(comm)));
  const int64_t nodes = comm->transfers->stages.nodes;
  for (int64_t i = 0; i < count; i++) {
    struct move *move = &moves[i];
    move->from_node = node_of(comm, move->from);
    move->to_node = node_of(comm, move->to);
    /* Queues that go equally far come together, so that all links are busy at once. */
    const int64_t distance =
        move->to_node != EVERYONE ? (move->to_node - move->from_node + nodes) % nodes : nodes;
    move->order = (distance * nodes + move->from_node) * count + i;
  }
  if (nodes > 1) {
    qsort(moves, (size_t)count, sizeof *moves, compare_order);
  }
  struct mover mover = mover_begin(&comm->transfers->ring, moves, count, comm->transfers->queues);
  return pipeline(comm, mover_advance, &mover);
}
