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
  void (*adjust_limits)(struct wait_limits *limits);
};

struct wait {
  struct occasion occasion;
  bool endless; /* reports a stall, but never times out */
  int32_t pauses;
  /* Set as the wait grows long. */
  double since, next_check, next_roll_call, roll_call_ends;
  bool is_long, last_roll_call;
  struct wait_limits limits;
};

void wait_set_host(const struct wait_host *host);

/* Reads TUTTI_STALL and TUTTI_TIMEOUT. */
status wait_read_settings(void);
struct wait_limits wait_current_limits(void);

/* Where ranks outnumber cores, spinning only delays the rank that is being waited for. */
void wait_set_crowded(bool crowded);

/* Marks the calling thread as a worker: it sleeps early, and leaves reporting to R's thread. */
void wait_in_background(void);

/* Any status but STATUS_OK has poisoned the job. */
status wait_pause(struct wait *wait);

/* Restarts the clock. */
static inline void wait_progressed(struct wait *wait) { wait->pauses = 0; }

status wait_for_requests(struct occasion occasion, MPI_Request *requests, int32_t count);

#endif
