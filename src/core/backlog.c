#include "core/backlog.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "control/poison.h"
#include "control/watchdog.h"

enum { LOOK_EVERY_NANOSECONDS = 1000000, MOST_IDLE_LOOKS = 100 };

/* Whoever holds the lock, or has taken the backlog, may use the twin. */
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
  struct scratch skipped;
  uint64_t last_start; /* in the count of all communicators */
};

static bool allows_threads;
static uint64_t all_started;
static _Atomic int64_t all_unfinished;

void backlog_allow_threads(bool allowed) { allows_threads = allowed; }

uint64_t backlog_all_started(void) { return all_started; }

status backlog_create(struct comm *comm) {
  if ((comm->backlog = malloc(sizeof *comm->backlog)) == NULL) {
    return OUT_OF_MEMORY();
  }
  *comm->backlog =
      (struct backlog){.lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
  return STATUS_OK;
}

void backlog_release(struct comm *comm) {
  struct backlog *backlog = comm->backlog;
  if (backlog->has_helper) {
    pthread_mutex_lock(&backlog->lock);
    backlog->is_stopping = true;
    pthread_cond_signal(&backlog->wake);
    pthread_mutex_unlock(&backlog->lock);
    pthread_join(backlog->helper, NULL);
  }
  scratch_free(&backlog->skipped);
}

bool backlog_is_empty(const struct comm *twin) {
  return twin->backlog->finished == twin->backlog->started;
}

bool backlog_has_debt(const struct comm *twin) {
  return twin->backlog->finished < twin->backlog->debt;
}

uint64_t backlog_started(const struct comm *twin) { return twin->backlog->started; }

uint64_t backlog_debt(const struct comm *twin) { return twin->backlog->debt; }

uint64_t backlog_step(const struct comm *twin, uint64_t number) {
  return number + twin->backlog->covered;
}

bool backlog_has_started_since(const struct comm *twin, uint64_t before) {
  return twin->backlog->last_start > before;
}

const struct digest *backlog_take_skipped(struct comm *twin) {
  struct scratch *skipped = &twin->backlog->skipped;
  if (!backlog_is_empty(twin) || skipped->used == 0) {
    return NULL;
  }
  skipped->used = 0;
  return skipped->data;
}

static void keep_skipped(struct backlog *backlog, const struct digest *skipped) {
  backlog->skipped.used = 0;
  if (scratch_append(&backlog->skipped, skipped, digest_bytes(skipped)) != STATUS_OK) {
    poison(STATUS_NO_MEMORY);
  }
}

static void post_first(struct comm *twin, struct request *request) {
  if (!request->is_posted) {
    request->is_posted = true;
    request_post(request, backlog_step(twin, request->number));
  }
}

/* Under the lock. */
static void retire_first(struct comm *twin) {
  struct backlog *backlog = twin->backlog;
  struct request *request = backlog->first;
  if (request->skipped != NULL) {
    keep_skipped(backlog, request->skipped);
    request->skipped = NULL;
  }
  if (request->covers_nested && request->absent != NULL &&
      request->absent->depth > request->intent.depth) {
    backlog->covered++;
    request->is_posted = false;
    return;
  }
  backlog->first = request->next;
  if (request->withdrawal != NULL) {
    request_free(request);
  } else {
    request->is_done = true;
  }
  backlog->finished++;
  all_unfinished--;
}

/* Under the lock, which it gives up while it waits. */
static void run_all(struct comm *twin) {
  struct backlog *backlog = twin->backlog;
  backlog->is_taken = true;
  while (backlog->first != NULL) {
    struct request *request = backlog->first;
    pthread_mutex_unlock(&backlog->lock);
    post_first(twin, request);
    request_complete(request);
    pthread_mutex_lock(&backlog->lock);
    retire_first(twin);
  }
  backlog->is_taken = false;
}

static void nap(struct backlog *backlog) {
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  until.tv_nsec += LOOK_EVERY_NANOSECONDS;
  until.tv_sec += until.tv_nsec / 1000000000;
  until.tv_nsec %= 1000000000;
  pthread_cond_timedwait(&backlog->wake, &backlog->lock, &until);
}

static void *help(void *argument) {
  struct comm *twin = argument;
  struct backlog *backlog = twin->backlog;
  wait_in_background();
  pthread_mutex_lock(&backlog->lock);
  while (!backlog->is_stopping) {
    const uint64_t started = backlog->started;
    if (backlog->looks_left == 0 && !backlog->is_taken) {
      pthread_cond_wait(&backlog->wake, &backlog->lock);
      continue;
    }
    if (!backlog->is_taken) {
      backlog->looks_left--;
      nap(backlog);
    }
    /* A request that is still unfinished after a nap is not being awaited, so the helper takes
     * it. */
    if (backlog->is_taken || backlog->finished < started) {
      run_all(twin);
    }
  }
  pthread_mutex_unlock(&backlog->lock);
  return NULL;
}

/* Under the lock. False if there can be no helper. */
static bool wake_helper(struct comm *twin) {
  struct backlog *backlog = twin->backlog;
  if (!backlog->has_helper && allows_threads && twin->size > 1) {
    backlog->has_helper = start_quiet_thread(&backlog->helper, help, twin) == STATUS_OK;
  }
  pthread_cond_signal(&backlog->wake);
  return backlog->has_helper;
}

/* Under the lock. */
static void advance(struct comm *twin) {
  struct backlog *backlog = twin->backlog;
  while (backlog->first != NULL && !backlog->is_taken) {
    post_first(twin, backlog->first);
    const bool is_sound = poison_cause() == NULL && round_advance(twin) == STATUS_OK;
    const bool has_verdict = is_sound && twin->round->stage == ROUND_DONE;
    const struct digest *known = round_known(twin);
    if (is_sound && request_goes_on(known)) {
      backlog->is_taken = true;
      if (!wake_helper(twin)) {
        run_all(twin);
      }
    } else if (has_verdict) {
      request_complete(backlog->first);
      retire_first(twin);
    } else {
      return;
    }
  }
}

void backlog_advance(struct comm *twin) {
  if (!backlog_is_empty(twin) && !twin->backlog->is_taken) {
    pthread_mutex_lock(&twin->backlog->lock);
    advance(twin);
    pthread_mutex_unlock(&twin->backlog->lock);
  }
}

void backlog_advance_all(void) {
  for (struct comm *comm = all_unfinished > 0 ? comm_first() : NULL; comm != NULL;
       comm = comm->next) {
    backlog_advance(comm);
  }
}

void backlog_add(struct request *request) {
  struct comm *twin = request->comm;
  struct backlog *backlog = twin->backlog;
  const bool is_foreseeable = request->is_foreseeable;
  pthread_mutex_lock(&backlog->lock);
  *(backlog->first == NULL ? &backlog->first : &backlog->last->next) = request;
  backlog->last = request;
  request->number = ++backlog->started;
  backlog->last_start = ++all_started;
  all_unfinished++;
  advance(twin);
  if (backlog->first != NULL && !backlog->is_taken &&
      !(is_foreseeable && backlog->first == backlog->last && round_needs_no_more(twin))) {
    const bool was_asleep = backlog->looks_left == 0;
    backlog->looks_left = MOST_IDLE_LOOKS;
    if (was_asleep) {
      wake_helper(twin);
    }
  }
  pthread_mutex_unlock(&backlog->lock);
}

status backlog_withdraw(struct comm *twin, const struct cause *cause, uint16_t depth,
                        bool has_left) {
  struct request *request = request_new(twin, round_up(sizeof *cause, 16));
  if (request == NULL) {
    return poison(OUT_OF_MEMORY());
  }
  request->withdrawal = memcpy(request_memory(request, sizeof *cause), cause, sizeof *cause);
  request->enclosed = has_left && cause->gap_count > 0 ? request->withdrawal : NULL;
  request->name = "await";
  request->intent.depth = depth;
  request->is_foreseeable = true;
  request->covers_nested = has_left;
  twin->backlog->debt = has_left ? twin->backlog->started + 1 : twin->backlog->debt;
  backlog_add(request);
  return STATUS_OK;
}

bool backlog_forgive_debts(void) {
  bool had_any = false;
  for (struct comm *comm = comm_first(); comm != NULL; comm = comm->next) {
    had_any |= backlog_has_debt(comm);
    comm->backlog->debt = 0;
  }
  return had_any;
}

status backlog_wait(struct comm *twin, uint64_t number, const char *call) {
  struct waiter wait = {.occasion = {&twin->party, number, call}, .is_breakable = true};
  status outcome = STATUS_OK;
  for (backlog_advance(twin); twin->backlog->finished < number && outcome == STATUS_OK;
       backlog_advance(twin)) {
    wait_lend_core(twin->backlog->is_taken);
    outcome = wait_pause(&wait);
  }
  wait_lend_core(false);
  return outcome;
}
