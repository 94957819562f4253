/* The counters of spmd_lapply(). */
#include "core/tickets.h"

#include "bridge/entry.h"
#include "bridge/frame/call.h"
#include "bridge/frame/handle.h"
#include "bridge/frame/jump.h"

static SEXP open_tickets(void *data) {
  struct call *call = data;
  bool usable = false;
  check_status(call,
               tickets_open(call->comm, call_intent(call), current_job()->allows_threads, &usable));
  call_done(call);
  return Rf_ScalarLogical(usable ? tickets_are_near(call->comm) : NA_LOGICAL);
}

/* Whether this rank's draws are cheap; NA if there is no counter. */
SEXP r_tickets_open(SEXP steps) {
  struct call call;
  return call_run(&call, (struct call_kind){FRAME_COLLECTIVE, "tickets", open_tickets}, steps,
                  NULL);
}

static SEXP use(ticket_action action, SEXP amount, SEXP handle) {
  struct comm *comm = handle_comm(handle);
  int64_t before = 0;
  raise_status(tickets_use(comm, action, (int64_t)Rf_asReal(amount), &before), comm);
  jump_resume_held();
  return Rf_ScalarReal((double)before);
}

SEXP r_tickets_draw(SEXP count, SEXP handle) { return use(TICKETS_DRAW, count, handle); }
SEXP r_tickets_mark(SEXP level, SEXP handle) { return use(TICKETS_MARK, level, handle); }

/* Once no rank will draw again. */
SEXP r_tickets_close(SEXP handle) {
  tickets_close(handle_comm(handle));
  return R_NilValue;
}
