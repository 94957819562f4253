#include "control/poison.h"

#include <stdatomic.h>
#include <stddef.h>

static _Atomic status first_cause = STATUS_OK;

status poison(status cause) {
  status none = STATUS_OK;
  atomic_compare_exchange_strong(&first_cause, &none, cause);
  return cause;
}

static bool was_interrupted;

void poison_at_exit(bool wanted) { was_interrupted = wanted; }

void poison_if_interrupted(void) {
  if (was_interrupted) {
    poison(STATUS_INTERRUPTED);
  }
}

const char *poison_cause(void) {
  switch (atomic_load_explicit(&first_cause, memory_order_relaxed)) {
  case STATUS_OK:
    return NULL;
  case STATUS_TIMEOUT:
    return "a time-out";
  case STATUS_INTERRUPTED:
    return "an interrupt";
  default:
    return "an error in the middle of a transfer";
  }
}
