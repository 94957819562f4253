/* Why a rank is absent from a call. It is sent to the ranks that wait for it. */
#ifndef TUTTI_CAUSE_H
#define TUTTI_CAUSE_H

#include "protocol/digest.h"

enum { EVERY_MEMBER = -1, MOST_GAPS = 8, REASON_TEXT_BYTES = 480 };

/* A channel is a sequence that ranks step through together: the rounds of a communicator, its
 * requests, or the messages from one rank to another. A need is a step that others must reach. */
struct need {
  uint64_t channel, step;
  uint64_t identity; /* of the frame that has the need */
  int32_t rank;      /* the world rank that must come, or EVERY_MEMBER */
  uint16_t depth;
  uint16_t is_in_start; /* the frame lies in the arguments of a request */
};

struct cause {
  uint32_t flags; /* DIGEST_LEFT or DIGEST_FAILED, and perhaps DIGEST_DEADLOCK */
  int32_t gap_count;
  struct need gaps[MOST_GAPS]; /* steps that a rank has skipped, and now counts as failed */
  char reason[REASON_TEXT_BYTES];
};

struct cause cause_of(uint32_t flags, const char *reason);

/* Adds the cause to a digest whose depth is set. */
void cause_write(const struct cause *cause, int32_t rank, struct digest *digest);

/* The first reason in a verdict of absence, with its flags and no gaps. */
struct cause cause_read(const struct digest *verdict);

#endif
