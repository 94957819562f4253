/* The one way to wait: poll for what is needed, and call wait_pause() whenever it is not there. */
#ifndef TUTTI_WAIT_H
#define TUTTI_WAIT_H

#include <mpi.h>
#include <poll.h>

#include "control/roll_call.h"

/* Whether the host wants a wait to end. */
typedef enum {
  URGE_NONE,
  URGE_LEAVE,  /* as soon as the other ranks can do without this one */
  URGE_GIVE_UP /* even if that ends the job */
} urge;

/* What the program around the core decides. Neither function may jump. */
struct wait_host {
  urge (*poll)(bool is_breakable);
  status (*adjust_limits)(struct wait_limits *limits);
};

struct waiter {
  struct occasion occasion;
  bool endless;          /* reports a stall, but never times out */
  bool is_idle;          /* for no rank in particular: nothing is reported or checked */
  bool is_breakable;     /* an interrupt or a deadlock may end it, and this rank stays in step */
  bool is_settling;      /* for the end of calls that this rank has left */
  struct pollfd *wakers; /* two, either of which ends a long nap early; or NULL */
  bool only_naps;        /* never spins, as the wakers signal all that is awaited */
  int32_t pauses;
  double waited; /* in seconds */
  /* Set as the wait grows long. */
  double since, next_check, next_poll, gives_up_at;
  struct vigil vigil;
};

void wait_set_host(const struct wait_host *host);

/* Sets a function that R's thread calls while it waits. */
void wait_set_chore(void (*chore)(void));

/* From TUTTI_STALL, TUTTI_TIMEOUT and the host. A limit that is set badly keeps its default. */
status wait_read_limits(struct wait_limits *limits);

/* Where ranks outnumber cores, spinning only delays the rank that is being waited for. */
void wait_set_crowding(double ranks_per_core);

/* Marks the calling thread as a worker: it sleeps early, and leaves reporting to R's thread. */
void wait_in_background(void);

/* While R's thread only waits for workers, they have its core and need not sleep early. */
void wait_lend_core(bool lent);

/* On failure the rank is poisoned, unless an interrupt or a deadlock has ended a breakable wait. */
status wait_pause(struct waiter *wait);

/* Restarts the clock. */
void wait_progressed(struct waiter *wait);

status wait_for_requests(struct occasion occasion, MPI_Request *requests, int32_t count);

#endif
