/* Every collective that only moves data: bcast, the gathers, scatter and shuffle.h.
 *
 * A part is one message. Its head describes it, and holds whatever is small; its bulk goes
 * straight from the sender's memory into memory that the receiver allocates on seeing the head. */
#ifndef TUTTI_SHARE_H
#define TUTTI_SHARE_H

#include "core/round.h"

enum { EACH = -2 }; /* as `to`: a part of its own for each rank */

/* Ranks that would allocate less than this do not wait to hear that the others could. */
enum { VOTE_FROM = 2 << 20 };

struct part {
  const uint8_t *head;
  int64_t head_bytes, bulk_bytes;
  const struct span *source, *sink; /* of the bulk */
};

struct share {
  struct comm *comm;
  int32_t from; /* a rank, or EVERYONE */
  int32_t to;   /* a rank, EVERYONE or EACH */
  int64_t count;
  struct part *parts; /* by sender; or with one sender, by receiver */
  int64_t head_limit; /* a head up to this size travels with its sizes */
  bool is_crowded;    /* those are too many to ride with the round */
  bool has_bulk;
  bool continues; /* past its round */
  bool votes;     /* the parts are so large that a rank may fail to make its sinks */
};

/* Not for EVERYONE to EACH. Involves no other rank. Leaves the parts blank, for the caller to fill
 * in its own. */
status share_begin(struct share *share, struct comm *comm, int32_t from, int32_t to);

/* Agrees on the call, and delivers all sizes and the heads. They last until share_bulk(). A rank
 * asks for a vote that the sizes would not call for with DIGEST_RAISED. */
status share_heads(struct share *share, struct intent intent);

/* The same in two halves. */
void share_post(struct share *share, struct intent intent);
status share_await_heads(struct share *share);

/* Delivers the bulk to the sinks. If the share votes, it opens with a round, which a rank that
 * could not make its sinks refuses. */
status share_bulk(struct share *share);

/* Keeps a rank in step that has failed in a share which does not vote. */
status share_drop_bulk(struct share *share);

static inline int32_t share_sender(const struct share *share, int64_t part) {
  return share->from == EVERYONE ? (int32_t)part : share->from;
}

static inline int32_t share_receiver(const struct share *share, int64_t part) {
  return share->to == EACH ? (int32_t)part : share->to;
}

/* This rank's first part as a sender; NULL if it sends none. */
struct part *share_own_parts(const struct share *share);

/* Room for one span per part, which is free between share_heads() and the next share_begin(). */
struct span *share_spare_span(const struct share *share, int64_t part);

#endif
