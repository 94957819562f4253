/* A communicator: its ranks, its nodes, and everything that its collectives work in. */
#ifndef TUTTI_COMM_H
#define TUTTI_COMM_H

#include <pthread.h>

#include "base/scratch.h"
#include "control/wait.h"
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
  uint64_t breakable; /* the number of the last round that a rank may leave while it waits */
  round_stage stage;
  int32_t collected;
  struct merger merger;
  struct digest *own, *merged;
  const struct digest *verdict; /* valid until the next round opens */
};

/* See tickets.h. */
struct dispenser {
  struct region region;
  _Atomic int64_t unshared[2];
  _Atomic bool is_serving;
  pthread_t server;
  int64_t asked[2], answer;
};

/* See backlog.h. Whoever holds the lock, or has taken the backlog, may use the twin. */
struct backlog {
  pthread_mutex_t lock;
  pthread_cond_t wake;
  pthread_t helper;
  bool has_helper, is_stopping;
  _Atomic bool is_taken;
  int32_t looks_left;
  struct request *first, *last;
  uint64_t started, debt; /* numbers of requests */
  _Atomic uint64_t finished;
  _Atomic uint64_t covered; /* other ranks' requests that a withdrawal has stood for */
  struct scratch skipped;   /* a verdict with the gaps that the last debt has left */
  uint64_t last_start;      /* in the count of all communicators */
};

struct comm {
  struct party party;
  int32_t rank, size;
  struct carrier carrier;
  MPI_Comm for_others; /* so that other code's messages never meet ours; see comm_expose() */
  struct topology topology;
  const char *call; /* the function under way, for messages */

  /* Rounds. Without a board, all ranks exchange digests as leaders otherwise do. */
  bool is_open;     /* it has a board, or is known to get none */
  int64_t capacity; /* of a digest's body */
  uint8_t *digests;
  struct round round;
  struct region board_region;
  struct board board;
  struct exchange exchange;

  /* Transfers. Their memory is set up by the first one. */
  bool tuned;
  char why_plain[REASON_BYTES];
  struct topology stages; /* flat unless `tuned` */
  uint64_t last_transfer; /* the round before it */
  struct region ring_region;
  struct ring ring;
  struct relay *relay;
  struct scratch lanes, parts, heads, folding, abandoned_plan;
  struct dispenser dispenser;

  struct absence *absences; /* oldest first */
  struct pair *pair;
  uint64_t (*pair_steps)[2]; /* by rank: how many messages to it, and from it, have begun */

  /* Relatives, which share the carrier. `within` and `between` may be this communicator, or one of
   * a single rank. */
  struct comm *within, *between;
  struct comm *twin; /* the same ranks, for requests */
  bool is_twin;
  struct backlog backlog;
  struct scratch splits;
  int32_t split_count;
  struct comm *next; /* among those that are not released */
  int32_t holders;   /* the struct outlives its release until nothing refers to it */
  bool released;
};

/* Collective. Takes over `mpi`, which has the party's ranks in order. The caller holds the result.
 */
status comm_create(struct comm **comm, MPI_Comm mpi, struct party party);

/* Collective over `ranks` of the parent alone. */
status comm_create_part(struct comm **part, const struct comm *parent, uint64_t id,
                        const int32_t *ranks, int32_t count);

/* Collective, and all ranks must be known to take part. Gives rounds their shared memory. A
 * relative or a twin is made without, and with no communication, as most are never used. */
status comm_open(struct comm *comm);

/* The same conditions. Makes `for_others`, unless that is done. */
status comm_expose(struct comm *comm);

static inline bool comm_is_exposed(const struct comm *comm) {
  return comm == NULL || comm->size == 1 || comm->for_others != MPI_COMM_NULL;
}

/* Frees a communicator's resources. Every rank of it must be done with it and its requests. */
status comm_release(struct comm *comm);

void comm_stop_dispenser(struct comm *comm);

/* Neither communicates, so a finalizer may call them. */
static inline struct comm *comm_hold(struct comm *comm) {
  comm->holders++;
  return comm;
}

void comm_drop(struct comm *comm);

struct comm *comm_first(void);

static inline struct occasion comm_occasion(const struct comm *comm) {
  return (struct occasion){&comm->party, comm->round.number, comm->call};
}

static inline bool comm_is_leader(const struct comm *comm) {
  return comm->topology.local_rank == 0;
}

static inline struct link comm_link(const struct comm *comm) {
  return (struct link){&comm->carrier, NULL, comm->rank, comm->size};
}

static inline struct link comm_leaders(const struct comm *comm, const struct topology *topology) {
  return (struct link){&comm->carrier, topology->leaders, topology->node, topology->nodes};
}

#endif
