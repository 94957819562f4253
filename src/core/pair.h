/* A message to one rank and a message from one rank, involving no others. The receiver says that
 * it is ready while the sender offers its head; whatever is longer follows in chunks. Sending
 * advances during every wait for receiving, so neither depends on the other. */
#ifndef TUTTI_PAIR_H
#define TUTTI_PAIR_H

#include "core/share.h"

enum { NO_RANK = -1, PAIR_HEAD_LIMIT = 3 * 1024 };

/* One direction. */
struct stream {
  int32_t peer;
  uint32_t refusal; /* the digest flag for why the peer takes no part; 0 if it does */
  MPI_Request requests[3];
  bool greeted;
  struct cursor cursor;
  int64_t head_left, bulk_left, in_flight;
  bool staged;
  struct span head;
  const struct span *bulk;
};

struct pair {
  struct comm *comm;
  struct stream out, in;
  struct part received;
};

/* `part` is NULL where this rank has failed to prepare it. */
status pair_begin(struct pair *pair, struct comm *comm, int32_t to, int32_t from,
                  const struct part *part);

/* Fills in pair->received, unless pair->in.refusal is set. */
status pair_receive_head(struct pair *pair);

/* Delivers the bulk to pair->received.sink, or drops it, and completes the sending. */
status pair_finish(struct pair *pair);

/* Turns away every rank that is waiting to pair with this absent one. */
status pair_decline(struct comm *comm, uint32_t absence);

#endif
