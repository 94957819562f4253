/* What a waiting rank says in a roll call: what it waits in, and how far it has come. */
#ifndef TUTTI_ANSWER_H
#define TUTTI_ANSWER_H

#include "protocol/cause.h"

enum { CALL_NAME_BYTES = 32 };

/* The last step that a rank has taken in a channel. */
struct position {
  uint64_t channel, step;
};

struct answer {
  uint64_t wait; /* tells one of the rank's waits from the next */
  uint64_t party, round;
  double waited;
  int32_t rank; /* in the world */
  int32_t need_count, position_count;
  bool is_settling; /* it waits for the end of a call that it has already left */
  bool is_stalled, has_expired;
  char call[CALL_NAME_BYTES];
  struct need needs[]; /* and then the positions, sorted by channel */
};

static inline const struct position *answer_positions(const struct answer *answer) {
  return (const struct position *)(answer->needs + answer->need_count);
}

static inline bool answers_have_same_wait(const struct answer *a, const struct answer *b) {
  return a->party == b->party && a->round == b->round;
}

/* For qsort() and bsearch() of anything that starts with a channel. */
static inline int compare_channels(const void *a, const void *b) {
  return (*(const uint64_t *)a > *(const uint64_t *)b) -
         (*(const uint64_t *)a < *(const uint64_t *)b);
}

#endif
