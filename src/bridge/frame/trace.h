/* The log behind with_trace(). */
#ifndef TUTTI_TRACE_H
#define TUTTI_TRACE_H

#include "base/meter.h"

struct trace_mark {
  double started; /* 0 while no trace is on */
  struct meter meter;
};

/* Logs a call, in place of any calls that it made itself. */
void trace_record(const char *name, const struct trace_mark *mark);

#endif
