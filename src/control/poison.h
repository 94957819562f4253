/* A rank that gives up in the middle of a call is out of step for good. */
#ifndef TUTTI_POISON_H
#define TUTTI_POISON_H

#include <stdbool.h>

#include "base/status.h"

/* Records the first cause, and returns this one. */
status poison(status cause);

/* For a step after which the other ranks go on, whether or not this one can. */
static inline status poison_on_failure(status outcome) {
  return outcome == STATUS_OK ? outcome : poison(outcome);
}

/* A rank whose wait was interrupted is in step, but must not wait again as its script ends. The
 * next call that completes takes this back. */
void poison_at_exit(bool wanted);
void poison_if_interrupted(void);

/* "a time-out" and the like, or NULL while this rank is in step. */
const char *poison_cause(void);

#endif
