/* A communicator: its ranks, its nodes, and everything that its collectives work in. */
#ifndef TUTTI_COMM_H
#define TUTTI_COMM_H

#include "control/wait.h"
#include "control/worker.h"
#include "core/topology.h"
#include "network/exchange.h"
#include "network/relay.h"
#include "node/board.h"
#include "node/parcels.h"
#include "node/region.h"

enum { REASON_BYTES = 256 };

typedef enum { ROUND_DONE, ROUND_COLLECTING, ROUND_EXCHANGING, ROUND_AWAITING } round_stage;

struct round {
  uint64_t number;
  round_stage stage;
  int32_t collected;
  struct merger merger;
  struct digest *own, *merged;
  const struct digest *verdict; /* valid until the next round opens */
};

/* Memory that grows on demand and is kept for the next call. */
struct scratch {
  void *data;
  int64_t bytes;
};

/* See tickets.h. */
struct dispenser {
  struct region region;
  _Atomic int64_t unshared;
  _Atomic bool is_serving;
  struct worker worker;
  struct task task;
  int64_t asked, drawn;
};

struct comm {
  struct party party;
  int32_t rank, size;
  MPI_Comm mpi;        /* MPI_COMM_NULL where MPI has not been started */
  MPI_Comm for_others; /* a duplicate, so that other code's messages never meet ours */
  struct topology topology;
  const char *call; /* the function under way, for messages */

  /* Rounds. Without a board, all ranks exchange digests as leaders otherwise do. */
  int64_t capacity; /* of a digest's body */
  uint8_t *digests;
  struct round round;
  struct region board_region;
  struct board board;
  struct exchange exchange;

  /* Transfers. Their memory is set up by the first one. */
  bool tuned, transfers_ready;
  char why_plain[REASON_BYTES];
  uint64_t last_transfer; /* the round before it */
  struct region ring_region;
  struct ring ring;
  struct relay *relay;
  struct scratch lanes, plain, parts, heads, pairing, folding;
  struct dispenser dispenser;

  /* Relatives. `within` and `between` may be this communicator, or one of a single rank. */
  struct comm *within, *between;
  struct comm *twin; /* the same ranks, for requests; only its worker uses it while that is busy */
  bool is_twin;
  struct worker worker;
  enum { NOT_STANDING_IN, ABOUT_TO_STAND_IN, STANDING_IN } standing;
  struct scratch splits;
  int32_t split_count;
  struct comm *next; /* among those that are not released */
  int32_t holders;   /* the struct outlives its release until nothing refers to it */
  bool released;
};

/* Collective. Takes `mpi` over; MPI_COMM_NULL gives this rank alone. The caller holds the result.
 */
status comm_create(struct comm **comm, MPI_Comm mpi, uint64_t id);

/* Frees a communicator's resources. Every rank of it must be done with it. */
status comm_release(struct comm *comm);

void comm_stop_dispenser(struct comm *comm);

/* Neither communicates, so a finalizer may call them. */
struct comm *comm_hold(struct comm *comm);
void comm_drop(struct comm *comm);

struct comm *comm_first(void);

static inline struct occasion comm_occasion(const struct comm *comm) {
  return (struct occasion){&comm->party, comm->round.number, comm->call};
}

static inline bool comm_is_leader(const struct comm *comm) {
  return comm->topology.local_rank == 0;
}

static inline struct link comm_leaders(const struct comm *comm) {
  return (struct link){comm->mpi, comm->topology.leaders, comm->topology.node,
                       comm->topology.nodes};
}

/* Keeps the contents. */
status scratch_reserve(struct scratch *scratch, int64_t bytes);

/* Gives the memory back if there is much of it. */
void scratch_trim(struct scratch *scratch);

#endif
