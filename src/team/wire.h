/* The one TCP connection between a console and its team's rank 0, and the chunks that cross it.
 * No function here waits, unless it takes a time limit. */
#ifndef TUTTI_WIRE_H
#define TUTTI_WIRE_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

enum { CHUNK_BYTES = 256 * 1024, SECRET_BYTES = 32, MOST_STRANGERS = 64 };

typedef enum {
  CHUNK_PART, /* of an object */
  CHUNK_LAST, /* its last part */
  CHUNK_STDOUT,
  CHUNK_STDERR,
  CHUNK_INTERRUPT, /* holds the number of the last command to interrupt */
  CHUNK_DIE
} chunk_kind;

struct envelope {
  int32_t rank; /* that the chunk is for, or from */
  int32_t kind;
  int64_t bytes;
};

struct chunk {
  struct chunk *next;
  MPI_Request request;
  struct envelope envelope; /* travels with the data */
  uint8_t data[];
};

/* NULL without memory. `data` may be NULL. */
struct chunk *chunk_new(struct envelope envelope, const void *data);

static inline int64_t chunk_size(const struct chunk *chunk) {
  return (int64_t)sizeof chunk->envelope + chunk->envelope.bytes;
}

struct queue {
  struct chunk *first, *last;
};

void queue_push(struct queue *queue, struct chunk *chunk);
struct chunk *queue_pop(struct queue *queue);
void queue_clear(struct queue *queue);

struct wire {
  int socket; /* -1 for none */
  struct queue outgoing;
  int64_t sent, received; /* of the chunks under way */
  struct envelope envelope;
  struct chunk *incoming;
};

/* False once the other end has gone. `chunk` is NULL until one is whole. */
bool wire_read(struct wire *wire, struct chunk **chunk);
bool wire_flush(struct wire *wire);
void wire_close(struct wire *wire);

/* Each end proves itself with its own half of a secret, before anything else is read. */
struct secrets {
  char team[SECRET_BYTES], console[SECRET_BYTES];
};

struct door {
  int listener;
  int32_t next; /* the stranger to turn out for a new one */
  struct stranger {
    int socket;
    int32_t received;
    char claim[SECRET_BYTES];
  } strangers[MOST_STRANGERS];
};

status door_open(struct door *door, int32_t *port);

/* The socket of a peer that has proved itself, or -1 if none has within `seconds`. */
int door_admit(struct door *door, const struct secrets *secrets, double seconds);
void door_close(struct door *door);

status wire_connect(struct wire *wire, const char *host, const char *port,
                    const struct secrets *secrets);

#endif
