/* The ends of a together() block. */
#include "bridge/call.h"
#include "bridge/entry.h"
#include "core/absence.h"

struct ending {
  struct call call;
  status outcome;
};

static SEXP raise_outcome(void *data) {
  struct ending *ending = data;
  check_status(&ending->call, ending->outcome);
  return R_NilValue;
}

static SEXP keep_error(SEXP error, void *unused) {
  (void)unused;
  return error;
}

/* Closes a block that this rank completed. Returns whether any rank has warnings, or an error. */
SEXP r_together_end(SEXP has_warnings, SEXP handle) {
  struct ending ending;
  struct call *call = &ending.call;
  call_begin(call, "together", handle);
  call_option(call, "at", call_keep(call, Rf_mkString("end")), 1);
  call->intent.flags = Rf_asLogical(has_warnings) ? DIGEST_RAISED : 0;
  ending.outcome = round_meet(call->comm, call->intent);
  if (ending.outcome != STATUS_OK) {
    return call_end(call, R_tryCatchError(raise_outcome, &ending, keep_error, NULL));
  }
  return call_end(call, Rf_ScalarLogical((call->comm->round.verdict->flags & DIGEST_RAISED) != 0));
}

/* Closes a block that this rank dropped out of, once every other rank has dropped out too. */
SEXP r_together_fail(SEXP handle) {
  struct call call;
  call_begin(&call, "together", handle);
  check_status(&call, stand_in(call.comm, DIGEST_FAILED));
  return call_end(&call, R_NilValue);
}
