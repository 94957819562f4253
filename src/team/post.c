#include "team/post.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/numbers.h"
#include "control/mpi_call.h"
#include "control/wait.h"
#include "control/watchdog.h"

enum { TAG_COMMAND, TAG_SIGNAL, TAG_REPORT };

static struct {
  bool is_open;
  MPI_Comm mpi;
  pthread_t thread, r_thread;
  int wake; /* tells the thread not to sleep on */
  int pipes[2], streams[2];
  _Atomic bool stopping;
  int64_t command, interrupt_through; /* guarded by `sending`, as is all that follows */
  struct queue in_flight;
  struct wire wire;
} post;

static pthread_mutex_t sending = PTHREAD_MUTEX_INITIALIZER;

/* Never waits: a rank that is computing must not hold up the chunks for the others. Synchronous, so
 * that a chunk stays in flight until it is taken. */
static status dispatch(struct chunk *chunk, int32_t to, int32_t tag) {
  if (chunk == NULL) {
    return OUT_OF_MEMORY();
  }
  queue_push(&post.in_flight, chunk);
  return MPI_CALL(MPI_Issend, &chunk->envelope, (int)chunk_size(chunk), MPI_BYTE, to, tag, post.mpi,
                  &chunk->request);
}

static status forget_delivered(void) {
  for (int done = 1; done && post.in_flight.first != NULL;) {
    MPI_TRY(MPI_Test, &post.in_flight.first->request, &done, MPI_STATUS_IGNORE);
    if (done) {
      free(queue_pop(&post.in_flight));
    }
  }
  return STATUS_OK;
}

static status collect(int32_t tag, struct chunk **chunk) {
  MPI_Status from;
  int arrived = 0;
  int size = 0;
  *chunk = NULL;
  MPI_TRY(MPI_Iprobe, MPI_ANY_SOURCE, tag, post.mpi, &arrived, &from);
  if (!arrived) {
    return STATUS_OK;
  }
  MPI_TRY(MPI_Get_count, &from, MPI_BYTE, &size);
  *chunk = chunk_new((struct envelope){.bytes = size - (int64_t)sizeof(struct envelope)}, NULL);
  return *chunk == NULL ? OUT_OF_MEMORY()
                        : MPI_CALL(MPI_Recv, &(*chunk)->envelope, size, MPI_BYTE, from.MPI_SOURCE,
                                   tag, post.mpi, MPI_STATUS_IGNORE);
}

static status report_chunk(chunk_kind kind, const void *data, int64_t bytes) {
  struct chunk *chunk = chunk_new((struct envelope){roster.rank, kind, bytes}, data);
  if (roster.rank != 0 || chunk == NULL) {
    return dispatch(chunk, 0, TAG_REPORT);
  }
  queue_push(&post.wire.outgoing, chunk);
  return STATUS_OK;
}

/* No more is reported meanwhile, so a rank never runs ahead of the console. */
static bool is_backed_up(void) {
  return (roster.rank == 0 ? post.wire.outgoing : post.in_flight).first != NULL;
}

static status forward_output(bool *moved) {
  uint8_t text[64 * KIB];
  for (int32_t stream = 0; stream < 2; stream++) {
    const ssize_t bytes = read(post.pipes[stream], text, sizeof text);
    *moved |= bytes > 0;
    TRY(bytes > 0 ? report_chunk(CHUNK_STDOUT + stream, text, bytes) : STATUS_OK);
  }
  return STATUS_OK;
}

static void interrupt_if_asked(void) {
  if (post.command > 0 && post.command <= post.interrupt_through) {
    post.command = 0;
    pthread_kill(post.r_thread, SIGINT);
  }
}

static status obey_signals(void) {
  struct chunk *chunk = NULL;
  TRY(collect(TAG_SIGNAL, &chunk));
  if (chunk != NULL && chunk->envelope.kind == CHUNK_DIE) {
    kill(getpid(), SIGKILL);
  } else if (chunk != NULL) {
    memcpy(&post.interrupt_through, chunk->data, sizeof post.interrupt_through);
    interrupt_if_asked();
  }
  free(chunk);
  return STATUS_OK;
}

/* Rank 0's part: from the wire to the ranks, and back. */
static status relay(bool *moved) {
  struct chunk *chunk = NULL;
  TRY(is_backed_up() ? STATUS_OK : collect(TAG_REPORT, &chunk));
  if (chunk != NULL) {
    queue_push(&post.wire.outgoing, chunk);
    *moved = true;
  }
  if (!wire_flush(&post.wire) || !wire_read(&post.wire, &chunk)) {
    return STATUS_ABSENT;
  }
  *moved |= chunk != NULL;
  return chunk == NULL
             ? STATUS_OK
             : dispatch(chunk, chunk->envelope.rank,
                        chunk->envelope.kind == CHUNK_INTERRUPT ? TAG_SIGNAL : TAG_COMMAND);
}

static status attend(bool *moved) {
  TRY(forget_delivered());
  TRY(is_backed_up() ? STATUS_OK : forward_output(moved));
  TRY(obey_signals());
  return roster.rank == 0 ? relay(moved) : STATUS_OK;
}

/* MPI has no descriptor to sleep on, so rank 0, which must notice the others' reports, naps. */
static bool nap(double idle, bool backed_up) {
  /* The shortest sleep is longer than a quick command's answers take to follow each other. */
  if (roster.rank == 0 && idle < 100e-6) {
    sched_yield();
    return false;
  }
  const double seconds = roster.rank == 0 || backed_up ? wait_nap_seconds(idle) : 0.05;
  const short wire_events = POLLIN | (backed_up ? POLLOUT : 0);
  const short pipe_events = backed_up ? 0 : POLLIN;
  struct pollfd watched[] = {{post.wake, POLLIN, 0},
                             {post.pipes[0], pipe_events, 0},
                             {post.pipes[1], pipe_events, 0},
                             {post.wire.socket, wire_events, 0}};
  eventfd_t count = 0;
  const int ready = ppoll(watched, 4, &(struct timespec){0, (long)(seconds * 1e9)}, NULL);
  if (watched[0].revents != 0) {
    eventfd_read(post.wake, &count);
  }
  return ready > 0;
}

/* With no console, nothing could use the ranks or end them. The launcher may be gone too. */
static void end_team(void) {
  for (int32_t rank = 1; roster.rank == 0 && rank < roster.size; rank++) {
    dispatch(chunk_new((struct envelope){rank, CHUNK_DIE, 0}, NULL), rank, TAG_SIGNAL);
  }
  for (int32_t pause = 0; pause < 100; pause++) {
    forget_delivered();
    poll(NULL, 0, 1);
  }
  kill(getpid(), SIGKILL);
}

static void *run(void *unused) {
  double since = clock_seconds();
  while (!post.stopping) {
    bool moved = false;
    pthread_mutex_lock(&sending);
    if (attend(&moved) != STATUS_OK) {
      end_team();
    }
    const bool backed_up = is_backed_up();
    pthread_mutex_unlock(&sending);
    if (moved || nap(clock_seconds() - since, backed_up)) {
      since = clock_seconds();
    }
  }
  return unused;
}

status post_open(struct wire wire) {
  post.wire = wire;
  post.r_thread = pthread_self();
  MPI_TRY(MPI_Comm_dup, MPI_COMM_WORLD, &post.mpi);
  post.wake = eventfd(0, EFD_CLOEXEC);
  for (int32_t stream = 0; stream < 2; stream++) {
    int ends[2];
    if (post.wake < 0 || pipe2(ends, O_CLOEXEC) != 0) {
      return FAIL(STATUS_UNUSABLE, "Cannot capture this rank's output: %s.", strerror(errno));
    }
    post.pipes[stream] = ends[0];
    post.streams[stream] = fcntl(STDOUT_FILENO + stream, F_DUPFD_CLOEXEC, 0);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    dup2(ends[1], STDOUT_FILENO + stream);
    close(ends[1]);
  }
  TRY(start_quiet_thread(&post.thread, run, NULL));
  post.is_open = true;
  return STATUS_OK;
}

/* The thread notices a lost wire. The lock is free between tries, so that it still hears the
 * console. */
static status try_delivering(bool *delivered) {
  pthread_mutex_lock(&sending);
  const status outcome = forget_delivered();
  if (roster.rank == 0) {
    wire_flush(&post.wire);
  }
  *delivered = !is_backed_up();
  pthread_mutex_unlock(&sending);
  return outcome;
}

status post_send(chunk_kind kind, const void *data, int64_t bytes) {
  struct wait wait = {.is_idle = true};
  bool moved = false;
  bool delivered = false;
  pthread_mutex_lock(&sending);
  status outcome = forward_output(&moved);
  outcome = outcome == STATUS_OK ? report_chunk(kind, data, bytes) : outcome;
  pthread_mutex_unlock(&sending);
  TRY(outcome);
  if (roster.rank == 0) {
    eventfd_write(post.wake, 1);
  }
  TRY(try_delivering(&delivered));
  while (!delivered) {
    TRY(wait_pause(&wait));
    TRY(try_delivering(&delivered));
  }
  return STATUS_OK;
}

status post_receive(struct chunk **chunk) {
  struct wait wait = {.is_idle = true};
  TRY(collect(TAG_COMMAND, chunk));
  while (*chunk == NULL) {
    TRY(wait_pause(&wait));
    TRY(collect(TAG_COMMAND, chunk));
  }
  return STATUS_OK;
}

void post_set_command(int64_t command) {
  pthread_mutex_lock(&sending);
  post.command = command;
  interrupt_if_asked();
  pthread_mutex_unlock(&sending);
}

void post_close(void) {
  if (post.is_open) {
    post.is_open = false;
    post.stopping = true;
    eventfd_write(post.wake, 1);
    pthread_join(post.thread, NULL);
    dup2(post.streams[0], STDOUT_FILENO);
    dup2(post.streams[1], STDERR_FILENO);
    wire_close(&post.wire);
  }
}
