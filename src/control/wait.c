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
static const double CHECK_EVERY = 20e-3;
static const double ANSWER_WITHIN = 0.4;
static const double STAGGER = 0.2;

static const struct wait_host *host;
static int32_t spins = SPINS;
static _Thread_local bool in_background;
static _Atomic bool core_is_lent;

void wait_set_host(const struct wait_host *new_host) { host = new_host; }
void wait_set_crowded(bool crowded) { spins = crowded ? 0 : SPINS; }
void wait_in_background(void) { in_background = true; }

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

/* Lower ranks ask first, so that the others learn that the report is not theirs to make. */
static void schedule_roll_call(struct wait *wait, double after) {
  wait->next_roll_call = after + STAGGER * roster.rank / roster.size;
  wait->roll_call_ends = INFINITY;
}

static status watch_limits(struct wait *wait, double waited) {
  int32_t rival = INT32_MAX;
  TRY(roll_call_listen(&wait->occasion, &rival));
  const bool asking = wait->roll_call_ends < INFINITY;
  if (!wait->last_roll_call && (asking ? rival < roster.rank : rival < INT32_MAX)) {
    schedule_roll_call(wait, fmax(2 * waited + 2 * ANSWER_WITHIN, wait->limits.stall));
  }
  const bool expired = !wait->endless && !wait->last_roll_call && waited >= wait->limits.timeout;
  if (expired || waited >= wait->next_roll_call) {
    wait->last_roll_call = expired;
    wait->next_roll_call = INFINITY;
    wait->roll_call_ends = waited + ANSWER_WITHIN;
    return roll_call_open(&wait->occasion);
  }
  if (waited >= wait->roll_call_ends) {
    roll_call_explain(&wait->occasion, waited);
    if (wait->last_roll_call) {
      return STATUS_TIMEOUT;
    }
    report("%s", status_detail());
    schedule_roll_call(wait, 2 * waited);
    return roll_call_reset();
  }
  return STATUS_OK;
}

static status check(struct wait *wait, double waited) {
  if (poison_cause() != NULL) {
    return FAIL(STATUS_UNUSABLE, "This rank is out of step after %s.", poison_cause());
  }
  if (in_background) {
    return STATUS_OK;
  }
  if (!wait->is_long) {
    wait->is_long = true;
    /* An error here would put this rank out of step over a typing mistake. */
    static bool has_complained;
    if (wait_read_limits(&wait->limits) != STATUS_OK && !has_complained) {
      has_complained = true;
      report("%s", status_detail());
    }
    schedule_roll_call(wait, wait->limits.stall);
    TRY(roll_call_reset());
  }
  if (host != NULL && host->interrupted()) {
    return FAIL(STATUS_INTERRUPTED, "%s() was interrupted.", wait->occasion.call);
  }
  return watch_limits(wait, waited);
}

/* A thirtieth of the time waited, up to 1 ms; after long waits a hundredth, up to 10 ms. */
double wait_nap_seconds(double waited) {
  return fmax(fmin(waited / 30, 1e-3), fmin(waited / 100, 10e-3));
}

/* A worker that spun again after each block would take much of the core from R's computation. */
void wait_progressed(struct wait *wait) {
  wait->pauses = in_background && !core_is_lent ? spins : 0;
}

static inline void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

status wait_pause(struct wait *wait) {
  /* A thread that spins keeps the core from the worker that it waits for. */
  wait->pauses = core_is_lent && !in_background && wait->pauses < spins ? spins : wait->pauses;
  if (wait->pauses < spins) {
    wait->pauses++;
    relax();
    return STATUS_OK;
  }
  const double now = clock_seconds();
  if (wait->pauses == spins) {
    *wait = (struct wait){wait->occasion, wait->endless, wait->is_idle,
                          spins + 1,      now,           .next_check = CHECK_EVERY};
  }
  const double waited = now - wait->since;
  if (waited >= wait->next_check && !wait->is_idle) {
    wait->next_check = waited + CHECK_EVERY;
    const status outcome = check(wait, waited);
    if (outcome != STATUS_OK) {
      return poison(outcome);
    }
  }
  /* A worker that yields to R's computation would lose a whole time slice. */
  if (waited < YIELD_FOR && (!in_background || core_is_lent)) {
    sched_yield();
  } else {
    nanosleep(&(struct timespec){0, (long)(wait_nap_seconds(waited) * 1e9)}, NULL);
  }
  return STATUS_OK;
}

status wait_for_requests(struct occasion occasion, MPI_Request *requests, int32_t count) {
  struct wait wait = {.occasion = occasion};
  for (;;) {
    int done = 0;
    MPI_TRY(MPI_Testall, count, requests, &done, MPI_STATUSES_IGNORE);
    if (done) {
      return STATUS_OK;
    }
    TRY(wait_pause(&wait));
  }
}
