#include "control/watchdog.h"

#include <math.h>
#include <signal.h>
#include <unistd.h>

#include "base/numbers.h"
#include "control/wait.h"

struct watch {
  const char *what;
  struct wait_limits limits;
  pthread_mutex_t lock;
  pthread_cond_t returned;
  bool has_returned; /* of the blocking function */
};

status start_quiet_thread(pthread_t *thread, void *(*body)(void *), void *argument) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const int error = pthread_create(thread, NULL, body, argument);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return error == 0 ? STATUS_OK
                    : FAIL(STATUS_NO_MEMORY, "Cannot start a thread: %s.", strerror(error));
}

static bool unblocks_soon(struct watch *watch) {
  const struct timespec next_second = {time(NULL) + 1, 10000000};
  pthread_mutex_lock(&watch->lock);
  if (!watch->has_returned) {
    pthread_cond_timedwait(&watch->returned, &watch->lock, &next_second);
  }
  const bool has_returned = watch->has_returned;
  pthread_mutex_unlock(&watch->lock);
  return has_returned;
}

static void *keep_watch(void *argument) {
  struct watch *watch = argument;
  const double since = clock_seconds();
  double next_report = watch->limits.stall;
  while (!unblocks_soon(watch)) {
    const double waited = clock_seconds() - since;
    if (waited >= fmin(next_report, watch->limits.timeout)) {
      report("%s has waited %.0f s for ranks that have not called tutti yet, or that ended before "
             "they loaded it.",
             watch->what, waited);
      next_report = 2 * waited;
    }
    if (waited >= watch->limits.timeout) {
      kill(getpid(), SIGTERM);
      return NULL;
    }
  }
  return NULL;
}

status watched(status (*blocking)(void), const char *what) {
  /* MPI needs this long to start on a busy machine, even with every rank present. */
  const double allowance = 5;
  struct watch watch = {what, .lock = PTHREAD_MUTEX_INITIALIZER,
                        .returned = PTHREAD_COND_INITIALIZER};
  /* The ranks refuse bad limits together, once they can talk. */
  wait_read_limits(&watch.limits);
  watch.limits.stall += allowance;
  watch.limits.timeout += allowance;
  pthread_t thread;
  const status started = start_quiet_thread(&thread, keep_watch, &watch);
  const status outcome = started == STATUS_OK ? blocking() : started;
  pthread_mutex_lock(&watch.lock);
  watch.has_returned = true;
  pthread_cond_signal(&watch.returned);
  pthread_mutex_unlock(&watch.lock);
  if (started == STATUS_OK) {
    pthread_join(thread, NULL);
  }
  return outcome;
}
