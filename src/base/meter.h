/* Where a thread's time in the core goes. It is kept only while a trace is on. */
#ifndef TUTTI_METER_H
#define TUTTI_METER_H

#include <stdbool.h>

#include "base/numbers.h"

struct meter {
  bool on;
  double waiting, on_network; /* running totals, in seconds */
  int64_t bytes;              /* that this rank has contributed */
};

extern _Thread_local struct meter meter;

static inline double meter_start(void) { return meter.on ? clock_seconds() : 0; }

static inline void meter_stop(double *total, double started) {
  if (started > 0) {
    *total += clock_seconds() - started;
  }
}

#endif
