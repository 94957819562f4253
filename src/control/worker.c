#include "control/worker.h"

#include "control/wait.h"
#include "control/watchdog.h"

static struct task *next_task(struct worker *worker) {
  pthread_mutex_lock(&worker->lock);
  while (worker->first == NULL && !worker->stopping) {
    pthread_cond_wait(&worker->wake, &worker->lock);
  }
  struct task *task = worker->first;
  worker->first = task == NULL ? NULL : task->next;
  pthread_mutex_unlock(&worker->lock);
  return task;
}

static void *work(void *argument) {
  struct worker *worker = argument;
  wait_in_background();
  for (struct task *task = next_task(worker); task != NULL; task = next_task(worker)) {
    task->run(task);
    task->done = true;
    worker->unfinished--;
  }
  return NULL;
}

status worker_submit(struct worker *worker, struct task *task) {
  if (!worker->started) {
    pthread_mutex_init(&worker->lock, NULL);
    pthread_cond_init(&worker->wake, NULL);
    TRY(start_quiet_thread(&worker->thread, work, worker));
    worker->started = true;
  }
  task->next = NULL;
  worker->unfinished++;
  pthread_mutex_lock(&worker->lock);
  *(worker->first == NULL ? &worker->first : &worker->last->next) = task;
  worker->last = task;
  pthread_mutex_unlock(&worker->lock);
  pthread_cond_signal(&worker->wake);
  return STATUS_OK;
}

void worker_stop(struct worker *worker) {
  if (worker->started) {
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->wake);
    pthread_join(worker->thread, NULL);
    worker->started = worker->stopping = false;
  }
}
