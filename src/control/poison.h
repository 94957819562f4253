/* A rank that gives up in the middle of a call is out of step for good. */
#ifndef TUTTI_POISON_H
#define TUTTI_POISON_H

#include <stdbool.h>

#include "base/status.h"

/* Marks this rank as out of step, and returns `cause`. Only the first cause is remembered. */
status poison(status cause);

/* For a step after which the other ranks go on, whether or not this one can. */
static inline status poison_on_failure(status outcome) {
  return outcome == STATUS_OK ? outcome : poison(outcome);
}

/* A rank whose wait was interrupted is still in step, but if its script then ends, it must not
 * wait for the others again. The first notes such an interrupt, or forgets it after a call has
 * completed. The second poisons the rank if one is noted. */
void poison_at_exit(bool wanted);
void poison_if_interrupted(void);

/* "a time-out" and the like, or NULL while this rank is in step. */
const char *poison_cause(void);

#endif
