/* A rank that gives up in the middle of a call is out of step for good. */
#ifndef TUTTI_POISON_H
#define TUTTI_POISON_H

#include "base/status.h"

/* Records the first cause, and returns this one. */
status poison(status cause);

/* "a time-out" and the like, or NULL while this rank is in step. */
const char *poison_cause(void);

#endif
