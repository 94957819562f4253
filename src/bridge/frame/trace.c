#include "bridge/frame/trace.h"

#include "base/scratch.h"
#include "bridge/entry.h"
#include "bridge/values/values.h"
#include "control/answer.h"

enum { START, DURATION, BYTES, WAIT, NETWORK, FIELDS };

struct event {
  char name[CALL_NAME_BYTES];
  double fields[FIELDS];
};

static struct scratch events;
static int64_t count;
static double origin;

void trace_record(const char *name, const struct trace_mark *mark) {
  const double start = mark->started - origin;
  while (count > 0 && ((struct event *)events.data)[count - 1].fields[START] >= start) {
    count--;
  }
  const int64_t needed = (count + 1) * (int64_t)sizeof(struct event);
  if (needed > events.bytes && scratch_reserve(&events, 2 * needed) != STATUS_OK) {
    stop_no_memory("a longer trace");
  }
  struct event *event = (struct event *)events.data + count++;
  *event = (struct event){
      "",
      {start, clock_seconds() - mark->started, (double)(meter.bytes - mark->meter.bytes),
       meter.waiting - mark->meter.waiting, meter.on_network - mark->meter.on_network}};
  snprintf(event->name, sizeof event->name, "%s", name);
}

SEXP r_trace_is_on(void) { return Rf_ScalarLogical(meter.on); }

SEXP r_trace_start(void) {
  meter.on = true;
  count = 0;
  origin = clock_seconds();
  return R_NilValue;
}

/* The log as columns, and how long it ran. */
SEXP r_trace_stop(void) {
  const struct event *log = events.data;
  meter.on = false;
  SEXP columns = PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"start", "duration", "bytes", "wait",
                                                             "network", "call", "elapsed", ""}));
  SET_VECTOR_ELT(columns, FIELDS + 1, Rf_ScalarReal(clock_seconds() - origin));
  SEXP names = SET_VECTOR_ELT(columns, FIELDS, Rf_allocVector(STRSXP, count));
  for (int64_t i = 0; i < count; i++) {
    SET_STRING_ELT(names, i, Rf_mkChar(log[i].name));
  }
  for (int32_t field = 0; field < FIELDS; field++) {
    double *values = REAL(SET_VECTOR_ELT(columns, field, Rf_allocVector(REALSXP, count)));
    for (int64_t i = 0; i < count; i++) {
      values[i] = log[i].fields[field];
    }
  }
  count = 0;
  scratch_trim(&events);
  UNPROTECT(1);
  return columns;
}
