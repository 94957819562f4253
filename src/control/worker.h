/* A thread that runs tasks in the order that they were given. */
#ifndef TUTTI_WORKER_H
#define TUTTI_WORKER_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "base/status.h"

struct task {
  void (*run)(struct task *task);
  struct task *next;
  _Atomic bool done; /* its release store hands the task back */
};

struct worker {
  bool started, stopping;
  pthread_t thread;
  pthread_mutex_t lock;
  pthread_cond_t wake;
  struct task *first, *last;
  _Atomic int unfinished;
};

/* Starts the thread if need be. A zeroed worker is ready for this. */
status worker_submit(struct worker *worker, struct task *task);

static inline bool worker_is_idle(const struct worker *worker) { return worker->unfinished == 0; }

/* Waits for the tasks that remain. */
void worker_stop(struct worker *worker);

#endif
