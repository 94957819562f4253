#include "team/wire.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct chunk *chunk_new(struct envelope envelope, const void *data) {
  struct chunk *chunk = malloc(sizeof *chunk + (size_t)envelope.bytes);
  if (chunk != NULL) {
    *chunk = (struct chunk){NULL, MPI_REQUEST_NULL, envelope};
    if (data != NULL) {
      memcpy(chunk->data, data, (size_t)envelope.bytes);
    }
  }
  return chunk;
}

void queue_push(struct queue *queue, struct chunk *chunk) {
  chunk->next = NULL;
  *(queue->first == NULL ? &queue->first : &queue->last->next) = chunk;
  queue->last = chunk;
}

struct chunk *queue_pop(struct queue *queue) {
  struct chunk *chunk = queue->first;
  queue->first = chunk == NULL ? NULL : chunk->next;
  return chunk;
}

void queue_clear(struct queue *queue) {
  while (queue->first != NULL) {
    free(queue_pop(queue));
  }
}

/* Adds what a send or a receive moved to `done`. False if the connection is lost. */
static bool account(ssize_t moved, int64_t *done) {
  *done += moved > 0 ? moved : 0;
  return moved > 0 || (moved < 0 && (errno == EAGAIN || errno == EINTR));
}

static bool receive_into(struct wire *wire, void *start, int64_t total) {
  return wire->received == total || account(recv(wire->socket, (uint8_t *)start + wire->received,
                                                 (size_t)(total - wire->received), MSG_DONTWAIT),
                                            &wire->received);
}

bool wire_read(struct wire *wire, struct chunk **chunk) {
  *chunk = NULL;
  if (wire->incoming == NULL) {
    const bool alive = receive_into(wire, &wire->envelope, sizeof wire->envelope);
    if (wire->received < (int64_t)sizeof wire->envelope) {
      return alive;
    }
    const bool is_sound = wire->envelope.bytes >= 0 && wire->envelope.bytes <= CHUNK_BYTES;
    if (!is_sound || (wire->incoming = chunk_new(wire->envelope, NULL)) == NULL) {
      return false;
    }
  }
  const bool alive = receive_into(wire, &wire->incoming->envelope, chunk_size(wire->incoming));
  if (wire->received == chunk_size(wire->incoming)) {
    *chunk = wire->incoming;
    wire->incoming = NULL;
    wire->received = 0;
  }
  return alive;
}

bool wire_flush(struct wire *wire) {
  for (struct chunk *chunk = wire->outgoing.first; chunk != NULL; chunk = wire->outgoing.first) {
    const uint8_t *rest = (const uint8_t *)&chunk->envelope + wire->sent;
    const int flags = MSG_DONTWAIT | MSG_NOSIGNAL | (chunk->next != NULL ? MSG_MORE : 0);
    const bool alive = account(
        send(wire->socket, rest, (size_t)(chunk_size(chunk) - wire->sent), flags), &wire->sent);
    if (wire->sent < chunk_size(chunk)) {
      return alive;
    }
    free(queue_pop(&wire->outgoing));
    wire->sent = 0;
  }
  return true;
}

static void close_socket(int *socket) {
  if (*socket >= 0) {
    close(*socket);
  }
  *socket = -1;
}

void wire_close(struct wire *wire) {
  close_socket(&wire->socket);
  queue_clear(&wire->outgoing);
  free(wire->incoming);
  wire->incoming = NULL;
}

/* Short messages go at once, and a host that vanishes is noticed within two minutes. */
static int tuned(int socket) {
  const int options[][3] = {{IPPROTO_TCP, TCP_NODELAY, 1},
                            {SOL_SOCKET, SO_KEEPALIVE, 1},
                            {IPPROTO_TCP, TCP_KEEPIDLE, 30},
                            {IPPROTO_TCP, TCP_KEEPINTVL, 10}};
  for (size_t i = 0; i < sizeof options / sizeof *options; i++) {
    setsockopt(socket, options[i][0], options[i][1], &options[i][2], sizeof(int));
  }
  return socket;
}

/* Takes the same time wherever they differ. */
static bool is_secret(const char *claim, const char *secret) {
  int difference = 0;
  for (int32_t i = 0; i < SECRET_BYTES; i++) {
    difference |= claim[i] ^ secret[i];
  }
  return difference == 0;
}

status door_open(struct door *door, int32_t *port) {
  struct sockaddr_in address = {.sin_family = AF_INET};
  socklen_t length = sizeof address;
  for (int32_t i = 0; i < MOST_STRANGERS; i++) {
    door->strangers[i].socket = -1;
  }
  door->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (door->listener < 0 || bind(door->listener, (struct sockaddr *)&address, length) != 0 ||
      listen(door->listener, MOST_STRANGERS) != 0 ||
      getsockname(door->listener, (struct sockaddr *)&address, &length) != 0) {
    return FAIL(STATUS_UNUSABLE, "Cannot listen for the team: %s.", strerror(errno));
  }
  *port = ntohs(address.sin_port);
  return STATUS_OK;
}

static bool proves_itself(struct stranger *stranger, const struct secrets *secrets) {
  int64_t received = stranger->received;
  const bool alive = account(recv(stranger->socket, stranger->claim + received,
                                  (size_t)(SECRET_BYTES - received), MSG_DONTWAIT),
                             &received);
  stranger->received = (int32_t)received;
  if (received == SECRET_BYTES && is_secret(stranger->claim, secrets->team)) {
    return send(stranger->socket, secrets->console, SECRET_BYTES, MSG_NOSIGNAL) == SECRET_BYTES;
  }
  if (!alive || received == SECRET_BYTES) {
    close_socket(&stranger->socket);
  }
  return false;
}

int door_admit(struct door *door, const struct secrets *secrets, double seconds) {
  struct pollfd watched[MOST_STRANGERS + 1] = {[MOST_STRANGERS] = {door->listener, POLLIN, 0}};
  for (int32_t i = 0; i < MOST_STRANGERS; i++) {
    watched[i] = (struct pollfd){door->strangers[i].socket, POLLIN, 0};
  }
  poll(watched, MOST_STRANGERS + 1, (int)(seconds * 1000));
  for (int32_t i = 0; i < MOST_STRANGERS; i++) {
    if (watched[i].revents != 0 && proves_itself(&door->strangers[i], secrets)) {
      door->strangers[i].socket = -1;
      return tuned(watched[i].fd);
    }
  }
  const int socket = accept4(door->listener, NULL, NULL, SOCK_CLOEXEC);
  if (socket >= 0) {
    close_socket(&door->strangers[door->next].socket);
    door->strangers[door->next] = (struct stranger){.socket = socket};
    door->next = (door->next + 1) % MOST_STRANGERS;
  }
  return -1;
}

void door_close(struct door *door) {
  for (int32_t i = 0; door->listener >= 0 && i < MOST_STRANGERS; i++) {
    close_socket(&door->strangers[i].socket);
  }
  close_socket(&door->listener);
}

status wire_connect(struct wire *wire, const char *host, const char *port,
                    const struct secrets *secrets) {
  const struct addrinfo wanted = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  const struct timeval patience = {30, 0};
  struct addrinfo *found = NULL;
  const int unknown = getaddrinfo(host, port, &wanted, &found);
  int error = 0;
  *wire = (struct wire){.socket = -1};
  for (const struct addrinfo *address = found; address != NULL && wire->socket < 0;
       address = address->ai_next) {
    char claim[SECRET_BYTES];
    wire->socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(wire->socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(wire->socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    errno = EACCES;
    if (wire->socket < 0 || connect(wire->socket, address->ai_addr, address->ai_addrlen) != 0 ||
        send(wire->socket, secrets->team, SECRET_BYTES, MSG_NOSIGNAL) != SECRET_BYTES ||
        recv(wire->socket, claim, SECRET_BYTES, MSG_WAITALL) != SECRET_BYTES ||
        !is_secret(claim, secrets->console)) {
      error = errno;
      close_socket(&wire->socket);
    }
  }
  if (found != NULL) {
    freeaddrinfo(found);
  }
  if (wire->socket < 0) {
    return FAIL(STATUS_UNUSABLE, "Rank 0 cannot reach the console at %s:%s: %s.", host, port,
                unknown != 0 ? gai_strerror(unknown) : strerror(error));
  }
  tuned(wire->socket);
  return STATUS_OK;
}
