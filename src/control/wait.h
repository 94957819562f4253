/* The one way to wait: poll for what is needed, and call wait_pause() whenever it is not there. */
#ifndef TUTTI_WAIT_H
#define TUTTI_WAIT_H

#include <mpi.h>

#include "control/roll_call.h"

struct wait_limits {
  double stall, timeout; /* seconds */
};

/* What the program around the core decides. Neither function may jump. */
struct wait_host {
  bool (*interrupted)(void);
  status (*adjust_limits)(struct wait_limits *limits);
};

struct wait {
  struct occasion occasion;
  bool endless; /* reports a stall, but never times out */
  bool is_idle; /* for no rank in particular: nothing is reported or checked */
  int32_t pauses;
  /* Set as the wait grows long. */
  double since, next_check, next_roll_call, roll_call_ends;
  bool is_long, last_roll_call;
  struct wait_limits limits;
};

void wait_set_host(const struct wait_host *host);

/* From TUTTI_STALL, TUTTI_TIMEOUT and the host. A limit that is set badly keeps its default. */
status wait_read_limits(struct wait_limits *limits);

/* Where ranks outnumber cores, spinning only delays the rank that is being waited for. */
void wait_set_crowded(bool crowded);

/* Marks the calling thread as a worker: it sleeps early, and leaves reporting to R's thread. */
void wait_in_background(void);

/* While R's thread only waits for workers, they have its core and need not sleep early. */
void wait_lend_core(bool lent);

/* Any status but STATUS_OK has poisoned the job. */
status wait_pause(struct wait *wait);

/* How long to sleep, having waited this long. */
double wait_nap_seconds(double waited);

/* Restarts the clock. */
void wait_progressed(struct wait *wait);

status wait_for_requests(struct occasion occasion, MPI_Request *requests, int32_t count);

#endif
