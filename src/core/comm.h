/* A communicator: who its ranks are, and how to reach them. What a collective works in belongs to
 * the file that does the work. create.c makes communicators, and lifetime.c releases them. */
#ifndef TUTTI_COMM_H
#define TUTTI_COMM_H

#include <stdbool.h>
#include <stddef.h>

#include "control/roster.h"
#include "core/topology.h"
#include "network/link.h"

enum { REASON_BYTES = 256 };

struct comm {
  struct party party;
  int32_t rank, size;
  struct carrier carrier;
  MPI_Comm for_others; /* keeps other packages' traffic apart from ours; see comm_expose() */
  struct topology topology;
  const char *call; /* the function under way, for error messages */

  bool is_open; /* its rounds have shared memory, or are known to get none */
  bool tuned;   /* it uses shared memory; otherwise it takes the plain path */
  char why_plain[REASON_BYTES];

  /* Each is made and changed only by the file named. The first two last as long as this struct;
   * the others are NULL until their first use. */
  struct round *round;           /* round.c */
  struct backlog *backlog;       /* backlog.c */
  struct transfers *transfers;   /* transfer.c */
  struct deliveries *deliveries; /* delivery.c */
  struct pairs *pairs;           /* pair.c */
  struct absence *absences;      /* absence.c */
  struct dispenser *dispenser;   /* tickets.c */
  struct children *children;     /* lifetime.c */

  /* Relatives, which use the same carrier. `within` and `between` may be this communicator. */
  struct comm *within, *between;
  struct comm *twin; /* the same ranks, for requests */
  bool is_twin;

  struct comm *next; /* among those that are not released */
  int32_t holders;   /* the struct outlives its release until nothing refers to it */
  bool released;
};

/* The communicators that are not released, newest first. */
struct comm *comm_first(void);
void comm_add_to_list(struct comm *comm);
void comm_mark_released(struct comm *comm);

/* Neither communicates, so a finalizer may call them. */
static inline struct comm *comm_hold(struct comm *comm) {
  comm->holders++;
  return comm;
}
void comm_drop(struct comm *comm);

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
