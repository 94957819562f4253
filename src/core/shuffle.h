/* A share in which every rank has a part for every rank. The parts travel as messages, so a rank
 * knows only of those that it sends and receives. Its part for itself is the caller's business. */
#ifndef TUTTI_SHUFFLE_H
#define TUTTI_SHUFFLE_H

#include "core/delivery.h"

/* As their namesakes in delivery.h. The share's parts are those that arrive, by sender. */
status shuffle_begin(struct delivery *delivery, struct comm *comm);
status shuffle_heads(struct delivery *delivery, struct intent intent);

/* By receiver. */
static inline struct message *shuffle_own_messages(const struct delivery *delivery) {
  return delivery->messages + delivery->count;
}

#endif
