#include "team/post.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/numbers.h"
#include "control/roster.h"
#include "control/watchdog.h"

/* nanonext's sockets speak the Scalability Protocols. After a greeting that names the protocol, a
 * request is the byte 1, its length in 8 bytes, an id of 4 bytes whose top bit is set, and data. */
enum { GREETING_BYTES = 8, ID_BYTES = 4, HEADER_BYTES = 1 + 8 + ID_BYTES };
static const uint8_t GREETING[GREETING_BYTES] = {0, 'S', 'P', 0, 0, 0x30};

struct arrival {
  struct arrival *next;
  int64_t bytes;
  struct envelope envelope; /* the rest of the chunk follows */
};

static struct {
  bool is_open;
  pthread_t thread, r_thread;
  int socket, pipes[2], streams[2];
  uint8_t console_key[KEY_BYTES];
  /* `lock` guards all that follows, and writing to the socket. */
  struct envelope own;
  int64_t reports;
  bool allows_interrupt, has_interrupted, has_reported_wait;
  struct arrival *early, **early_end, *cancelled;
} post;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* A failure needs no report: without its console, the rank is ended. */
static void write_all(const void *data, int64_t bytes) {
  for (const uint8_t *next = data, *end = next + bytes; next < end;) {
    const ssize_t written = send(post.socket, next, (size_t)(end - next), MSG_NOSIGNAL);
    if (written < 0 && errno != EINTR) {
      return;
    }
    next += max64(written, 0);
  }
}

static bool read_all(void *data, int64_t bytes) {
  return recv(post.socket, data, (size_t)bytes, MSG_WAITALL) == bytes;
}

static void write_header(int64_t bytes) {
  uint8_t header[HEADER_BYTES] = {1, [HEADER_BYTES - ID_BYTES] = 0x80};
  for (int32_t i = 0; i < 8; i++) {
    header[8 - i] = (uint8_t)((uint64_t)(bytes + ID_BYTES) >> (8 * i));
  }
  write_all(header, sizeof header);
}

static void write_chunk(const char *kind, const void *data, int64_t bytes) {
  snprintf(post.own.kind, KIND_BYTES, "%s", kind);
  write_header((int64_t)sizeof post.own + bytes);
  write_all(&post.own, sizeof post.own);
  write_all(data, bytes);
}

static void forward_output(void) {
  static uint8_t text[64 * KIB]; /* all that a pipe holds */
  for (int32_t stream = 0; stream < 2; stream++) {
    const ssize_t bytes = read(post.pipes[stream], text, sizeof text);
    if (bytes > 0) {
      post.reports++;
      write_chunk(stream == 0 ? "stdout" : "stderr", text, bytes);
    }
  }
}

static void interrupt_if_cancelled(void) {
  for (struct arrival **link = &post.cancelled; *link != NULL;) {
    struct arrival *cancel = *link;
    const bool is_due = cancel->envelope.command == post.own.command && post.allows_interrupt;
    if (is_due) {
      post.has_interrupted = true;
      pthread_kill(post.r_thread, SIGINT);
    }
    if (is_due || cancel->envelope.command < post.own.command) {
      *link = cancel->next;
      free(cancel);
    } else {
      link = &cancel->next;
    }
  }
}

/* NULL once the socket is closed. */
static struct arrival *read_arrival(void) {
  uint8_t header[HEADER_BYTES];
  uint64_t bytes = 0;
  if (!read_all(header, sizeof header)) {
    return NULL;
  }
  for (int32_t i = 1; i <= 8; i++) {
    bytes = bytes << 8 | header[i];
  }
  bytes -= ID_BYTES;
  const bool fits = bytes >= sizeof(struct envelope) && bytes <= CHUNK_BYTES;
  struct arrival *arrival = fits ? malloc(offsetof(struct arrival, envelope) + bytes) : NULL;
  if (arrival == NULL || !read_all(&arrival->envelope, (int64_t)bytes) ||
      memcmp(arrival->envelope.key, post.console_key, KEY_BYTES) != 0) {
    free(arrival);
    return NULL;
  }
  arrival->next = NULL;
  arrival->bytes = (int64_t)bytes;
  return arrival;
}

static void keep(struct arrival *arrival) {
  if (strncmp(arrival->envelope.kind, "cancel", KIND_BYTES) == 0) {
    arrival->next = post.cancelled;
    post.cancelled = arrival;
    interrupt_if_cancelled();
  } else {
    *post.early_end = arrival;
    post.early_end = &arrival->next;
  }
}

static void *run(void *unused) {
  struct pollfd watched[] = {
      {post.socket, POLLIN, 0}, {post.pipes[0], POLLIN, 0}, {post.pipes[1], POLLIN, 0}};
  for (;;) {
    poll(watched, 3, -1);
    struct arrival *arrival = watched[0].revents != 0 ? read_arrival() : NULL;
    if (watched[0].revents != 0 && arrival == NULL) {
      shutdown(post.socket, SHUT_RDWR);
      return unused;
    }
    pthread_mutex_lock(&lock);
    forward_output();
    if (arrival != NULL) {
      keep(arrival);
      write_chunk("side ready", "", 0);
    }
    pthread_mutex_unlock(&lock);
  }
}

static bool connect_to(const char *path) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  uint8_t greeting[GREETING_BYTES];
  snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
  post.socket = socket(AF_UNIX, SOCK_STREAM, 0);
  if (post.socket < 0 || connect(post.socket, (struct sockaddr *)&address, sizeof address) != 0) {
    return false;
  }
  fcntl(post.socket, F_SETFD, FD_CLOEXEC);
  write_all(GREETING, sizeof GREETING);
  return read_all(greeting, sizeof greeting);
}

static bool capture(int32_t stream) {
  int ends[2];
  if (pipe(ends) != 0) {
    return false;
  }
  post.pipes[stream] = ends[0];
  post.streams[stream] = fcntl(STDOUT_FILENO + stream, F_DUPFD_CLOEXEC, 0);
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  fcntl(ends[0], F_SETFD, FD_CLOEXEC);
  dup2(ends[1], STDOUT_FILENO + stream);
  return close(ends[1]) == 0;
}

status post_open(const char *path, const uint8_t *own_key, const uint8_t *console_key) {
  post.r_thread = pthread_self();
  post.early_end = &post.early;
  post.own.rank = roster.rank;
  memcpy(post.own.key, own_key, KEY_BYTES);
  memcpy(post.console_key, console_key, KEY_BYTES);
  fflush(NULL);
  if (!connect_to(path) || !capture(0) || !capture(1)) {
    return FAIL(STATUS_UNUSABLE, "Cannot capture this rank's output: %s.", strerror(errno));
  }
  write_chunk("side ready", "", 0);
  TRY(start_quiet_thread(&post.thread, run, NULL));
  post.is_open = true;
  return STATUS_OK;
}

bool post_begin(int64_t command) {
  pthread_mutex_lock(&lock);
  const bool had_interrupted = post.has_interrupted;
  post.own.command = command;
  post.reports = 0;
  post.allows_interrupt = post.has_interrupted = post.has_reported_wait = false;
  pthread_mutex_unlock(&lock);
  return had_interrupted;
}

void post_allow_interrupt(bool is_allowed) {
  pthread_mutex_lock(&lock);
  post.allows_interrupt = is_allowed;
  interrupt_if_cancelled();
  pthread_mutex_unlock(&lock);
}

void post_report(const void *chunk, int64_t bytes) {
  pthread_mutex_lock(&lock);
  forward_output();
  post.reports++;
  write_header(bytes);
  write_all(chunk, bytes);
  pthread_mutex_unlock(&lock);
}

void post_report_wait(void) {
  pthread_mutex_lock(&lock);
  if (post.is_open && !post.has_reported_wait) {
    post.has_reported_wait = true;
    write_chunk("waiting", "", 0);
  }
  pthread_mutex_unlock(&lock);
}

int64_t post_end(void) {
  fflush(NULL);
  pthread_mutex_lock(&lock);
  post.allows_interrupt = false;
  forward_output();
  const int64_t reports = post.reports;
  pthread_mutex_unlock(&lock);
  return reports;
}

int64_t post_peek(int64_t after) {
  pthread_mutex_lock(&lock);
  const bool is_next = post.early != NULL && post.early->envelope.after == after;
  const int64_t bytes = is_next ? post.early->bytes : 0;
  pthread_mutex_unlock(&lock);
  return bytes;
}

void post_take(void *chunk) {
  pthread_mutex_lock(&lock);
  struct arrival *arrival = post.early;
  post.early = arrival->next;
  post.early_end = post.early == NULL ? &post.early : post.early_end;
  pthread_mutex_unlock(&lock);
  memcpy(chunk, &arrival->envelope, (size_t)arrival->bytes);
  free(arrival);
}

void post_close(void) {
  if (!post.is_open) {
    return;
  }
  post.is_open = false;
  shutdown(post.socket, SHUT_RDWR);
  pthread_join(post.thread, NULL);
  for (int32_t stream = 0; stream < 2; stream++) {
    dup2(post.streams[stream], STDOUT_FILENO + stream);
  }
}
