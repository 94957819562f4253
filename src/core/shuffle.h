/* A share in which every rank has a part for every rank. The parts travel as messages, so a rank
 * knows only of those that it sends and receives. Its part for itself is the caller's business. */
#ifndef TUTTI_SHUFFLE_H
#define TUTTI_SHUFFLE_H

#include "core/share.h"

/* As their namesakes in share.h. The share's parts are those that arrive, by sender. */
status shuffle_begin(struct share *share, struct comm *comm);
status shuffle_heads(struct share *share, struct intent intent);

/* By receiver. */
static inline struct part *shuffle_own_parts(const struct share *share) {
  return share->parts + share->count;
}

/* The last step of share_bulk(). */
status shuffle_bulk(const struct share *share);

#endif
