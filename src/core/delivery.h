/* Every collective that only moves data: bcast, the gathers, scatter and shuffle.h.
 *
 * A message's head describes it, and holds whatever is small. Its bulk goes straight from the
 * sender's memory into memory that the receiver allocates on seeing the head. */
#ifndef TUTTI_DELIVERY_H
#define TUTTI_DELIVERY_H

#include "base/span.h"
#include "core/round.h"
#include "protocol/route.h"

enum { EACH = -2 }; /* as `to`: a different message for each rank */

/* From this many bytes on, the ranks vote on whether all could allocate, before the bulk moves. */
enum { VOTE_FROM = 2 << 20 };

struct message {
  const uint8_t *head;
  int64_t head_bytes, bulk_bytes;
  const struct span *source, *sink; /* of the bulk */
};

/* For a message whose source and sink, if it has one, are both in this process. */
static inline void message_copy_bulk(const struct message *message) {
  if (message->sink != NULL) {
    cursor_copy(&(struct cursor){message->sink, 0}, &(struct cursor){message->source, 0},
                message->bulk_bytes);
  }
}

struct delivery {
  struct comm *comm;
  int32_t from; /* a rank, or EVERYONE */
  int32_t to;   /* a rank, EVERYONE or EACH */
  int64_t count;
  struct message *messages; /* by sender; or with one sender, by receiver */
  int64_t head_limit;       /* a head up to this size travels with its sizes */
  bool is_crowded;          /* there are too many messages for their sizes to fit in the round */
  bool has_bulk;
  bool continues; /* past its round */
  bool votes;     /* the messages are so large that a rank may fail to allocate its sinks */
  status (*move_bulk)(const struct delivery *delivery); /* the last step of delivery_bulk() */
};

/* Involves no other rank. Leaves the messages blank, for the caller to fill in its own. For
 * EVERYONE to EACH, see shuffle.h. */
status delivery_begin(struct delivery *delivery, struct comm *comm, int32_t from, int32_t to);

/* Agrees on the call, and delivers all sizes and heads, which last until delivery_bulk().
 * DIGEST_RAISED in the intent forces a vote, however small the sizes. */
status delivery_heads(struct delivery *delivery, struct intent intent);

/* The same in two halves. */
void delivery_post(struct delivery *delivery, struct intent intent);
status delivery_await_heads(struct delivery *delivery);

/* Delivers the bulk to the sinks. A delivery that votes first has a round, which a rank refuses
 * if it could not allocate its sinks. */
status delivery_bulk(struct delivery *delivery);

/* Takes part without sinks. This keeps a rank in step that has failed where there is no vote. */
status delivery_drop_bulk(struct delivery *delivery);

static inline int32_t delivery_sender(const struct delivery *delivery, int64_t index) {
  return delivery->from == EVERYONE ? (int32_t)index : delivery->from;
}

static inline int32_t delivery_receiver(const struct delivery *delivery, int64_t index) {
  return delivery->to == EACH ? (int32_t)index : delivery->to;
}

/* The first message that this rank sends; NULL if it sends none. */
struct message *delivery_own_messages(const struct delivery *delivery);

/* Room for one span per message, free from delivery_heads() until the next delivery_begin(). */
struct span *delivery_spare_span(const struct delivery *delivery, int64_t index);

/* Gives the heads' memory back early, if there is much of it. */
void delivery_drop_heads(const struct delivery *delivery);

/* For other kinds of delivery. The first makes that many blank messages, with `bytes_each` of
 * working memory after them. The second makes room for heads, or returns NULL. */
status delivery_reserve(struct delivery *delivery, int64_t messages, int64_t bytes_each);
uint8_t *delivery_reserve_heads(const struct delivery *delivery, int64_t bytes);

void deliveries_release(struct comm *comm);

#endif
