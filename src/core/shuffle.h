/* A delivery in which every rank has a message for every rank. They travel point to point, so a
 * rank knows only those that it sends and receives. Its message to itself is left to the caller. */
#ifndef TUTTI_SHUFFLE_H
#define TUTTI_SHUFFLE_H

#include "core/delivery.h"

/* Like delivery_begin() and delivery_heads(). `messages` are those that arrive, by sender. */
status shuffle_begin(struct delivery *delivery, struct comm *comm);
status shuffle_heads(struct delivery *delivery, struct intent intent);

/* The messages that this rank sends, by receiver. */
static inline struct message *shuffle_own_messages(const struct delivery *delivery) {
  return delivery->messages + delivery->count;
}

#endif
