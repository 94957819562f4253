/* Bytes from one rank to one other: through a mailbox within a node, and otherwise through MPI.
 * Only R's thread has messages. */
#ifndef TUTTI_MESSAGE_H
#define TUTTI_MESSAGE_H

#include "core/comm.h"

typedef enum { OUT, IN, DIRECTIONS } way;

/* It must stay in place from its start until it is done. */
struct message {
  const struct comm *comm;
  way direction;
  int32_t peer, tag;
  uint64_t step;        /* the same on both sides; messages with one tag start in its order */
  struct cursor cursor; /* with no spans, what arrives is dropped */
  int64_t left;         /* a message that is shorter than its receiver expects leaves some */

  bool is_pending, is_near;
  struct message *next;
  MPI_Request request;
  int64_t in_flight;
  uint8_t *staging;
  bool is_staged;
};

/* Collective over the world. Where some node has no room for mailboxes, MPI serves all. */
status message_open(struct comm *world);
bool message_is_near(const struct comm *comm, int32_t peer);

status message_start(struct message *message);

/* Does a part of what can be done without waiting. */
status message_advance(struct message *message, bool *moved);

/* A rank whose message has come before it was expected, or NO_RANK. */
status message_probe(const struct comm *comm, int32_t tag, int32_t *peer);

#endif
