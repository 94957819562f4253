#include "control/wait.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "control/mpi_call.h"
#include "control/poison.h"

enum { SPINS = 200 };

/* All in seconds. */
static const double YIELD_FOR = 2e-3;
static const double FIRST_CHECK = 8e-3;
static const double POLL_EVERY = 20e-3;
static const double GIVE_UP_AFTER = 0.5;

static const struct wait_host *host;
static void (*chore)(void);
static int32_t spins = SPINS;
static double patience = 1; /* stretches the times where ranks outnumber cores */
static _Thread_local bool in_background;
static _Atomic bool core_is_lent;

void wait_set_host(const struct wait_host *new_host) { host = new_host; }
void wait_set_chore(void (*new_chore)(void)) { chore = new_chore; }
void wait_in_background(void) { in_background = true; }

void wait_set_crowding(double ranks_per_core) {
  spins = ranks_per_core > 1 ? 0 : SPINS;
  patience = fmax(ranks_per_core / 2, 1);
}

void wait_lend_core(bool lent) { core_is_lent = lent; }

static status read_seconds(const char *name, double *seconds) {
  const char *text = getenv(name);
  if (text == NULL || *text == '\0') {
    return STATUS_OK;
  }
  char *end = NULL;
  const double value = strtod(text, &end);
  if (*end != '\0' || !(value > 0)) {
    return FAIL(STATUS_BAD_ARGUMENT, "%s must be a positive number of seconds, not \"%s\".", name,
                text);
  }
  *seconds = value;
  return STATUS_OK;
}

status wait_read_limits(struct wait_limits *limits) {
  *limits = (struct wait_limits){60, INFINITY};
  TRY(read_seconds("TUTTI_STALL", &limits->stall));
  TRY(read_seconds("TUTTI_TIMEOUT", &limits->timeout));
  return host == NULL ? STATUS_OK : host->adjust_limits(limits);
}

static void begin_vigil(struct waiter *wait) {
  /* An error here would put this rank out of step over a typing mistake. */
  static bool has_complained;
  struct wait_limits limits;
  if (wait_read_limits(&limits) != STATUS_OK && !has_complained) {
    has_complained = true;
    report("%s", status_detail());
  }
  limits.timeout = wait->endless ? INFINITY : limits.timeout;
  roll_call_begin(&wait->vigil, limits, wait->is_settling);
}

static bool is_interrupted(struct waiter *wait) {
  if (host == NULL || wait->waited < wait->next_poll) {
    return false;
  }
  wait->next_poll = wait->waited + POLL_EVERY;
  const urge wish = host->poll(wait->is_breakable);
  if (wish == URGE_GIVE_UP && wait->gives_up_at == INFINITY) {
    wait->gives_up_at = wait->waited + GIVE_UP_AFTER;
  }
  return wish != URGE_NONE && (wait->is_breakable || wait->waited >= wait->gives_up_at);
}

static status check(struct waiter *wait) {
  if (poison_cause() != NULL) {
    return FAIL(STATUS_UNUSABLE, "This rank is out of step after %s.", poison_cause());
  }
  if (in_background) {
    return STATUS_OK;
  }
  if (wait->vigil.number == 0) {
    begin_vigil(wait);
  }
  if (is_interrupted(wait)) {
    return FAIL(STATUS_INTERRUPTED, "%s() was interrupted.", wait->occasion.call);
  }
  return roll_call_attend(&wait->vigil, &(struct moment){wait->occasion, wait->waited,
                                                         wait->is_breakable, wait->is_settling});
}

/* A thirtieth of the time waited, up to 1 ms; after long waits a hundredth, up to 10 ms. */
static void nap(const struct waiter *wait) {
  const double seconds = fmax(fmin(wait->waited / 30, 1e-3), fmin(wait->waited / 100, 10e-3));
  if (wait->wakers != NULL && (seconds >= 1e-3 || wait->only_naps)) {
    poll(wait->wakers, 2, wait->only_naps ? 10 : (int)(seconds * 1e3));
  } else {
    nanosleep(&(struct timespec){0, (long)(seconds * 1e9)}, NULL);
  }
}

/* A worker that spun again after each block would take much of the core from R's computation. */
void wait_progressed(struct waiter *wait) {
  wait->pauses = in_background && !core_is_lent ? spins : 0;
}

static inline void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

status wait_pause(struct waiter *wait) {
  /* A thread that spins keeps the core from the worker that it waits for. */
  const bool skips_spins = (core_is_lent && !in_background) || wait->only_naps;
  wait->pauses = skips_spins && wait->pauses < spins ? spins : wait->pauses;
  if (wait->pauses < spins) {
    wait->pauses++;
    relax();
    return STATUS_OK;
  }
  const double now = clock_seconds();
  if (wait->pauses == spins) {
    wait->pauses++;
    wait->since = now;
    wait->next_check = FIRST_CHECK * patience;
    wait->next_poll = POLL_EVERY;
    wait->gives_up_at = INFINITY;
    wait->vigil.number = 0;
  }
  const double waited = wait->waited = now - wait->since;
  if (chore != NULL && !in_background) {
    chore();
  }
  if (waited >= wait->next_check && !wait->is_idle) {
    wait->next_check = waited + fmin(waited / 4, POLL_EVERY);
    const status outcome = check(wait);
    if (outcome != STATUS_OK) {
      const bool is_break = outcome == STATUS_INTERRUPTED || outcome == STATUS_DEADLOCK;
      return is_break && wait->is_breakable ? outcome : poison(outcome);
    }
  }
  /* A worker that yields to R's computation would lose a whole time slice. */
  if (waited < YIELD_FOR * patience && (!in_background || core_is_lent) && !wait->only_naps) {
    sched_yield();
  } else {
    nap(wait);
  }
  return STATUS_OK;
}

status wait_for_requests(struct occasion occasion, MPI_Request *requests, int32_t count) {
  struct waiter wait = {.occasion = occasion};
  for (;;) {
    int done = 0;
    MPI_TRY(MPI_Testall, count, requests, &done, MPI_STATUSES_IGNORE);
    if (done) {
      return STATUS_OK;
    }
    TRY(wait_pause(&wait));
  }
}
