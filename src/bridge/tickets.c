/* The counter from which spmd_lapply() draws its tasks. */
#include "core/tickets.h"

#include "bridge/call.h"
#include "bridge/entry.h"
#include "bridge/handle.h"

/* Whether this rank's draws are cheap; NA if there is no counter. */
SEXP r_tickets_open(SEXP handle) {
  struct call call;
  bool usable = false;
  call_begin(&call, "spmd_lapply", handle);
  check_status(&call, tickets_open(call.comm, call.intent, current_job()->allows_threads, &usable));
  return call_end(&call, Rf_ScalarLogical(usable ? tickets_are_near(call.comm) : NA_LOGICAL));
}

SEXP r_tickets_draw(SEXP count, SEXP handle) {
  struct comm *comm = handle_comm(handle);
  int64_t first = 0;
  raise_status(tickets_draw(comm, (int64_t)Rf_asReal(count), &first), comm);
  return Rf_ScalarReal((double)first);
}

/* Once no rank will draw again. */
SEXP r_tickets_close(SEXP handle) {
  comm_stop_dispenser(handle_comm(handle));
  return R_NilValue;
}
