/* What an export that is written in R needs of the frame. */
#include "bridge/entry.h"
#include "bridge/frame/call.h"
#include "bridge/frame/handle.h"

static SEXP run_steps(void *data) {
  struct call *call = data;
  SEXP steps = call_argument(call, ARGUMENT_STEPS);
  /* A trace shows the steps, as what lies between them may be the user's own work. */
  call->mark.started = 0;
  return HAND_OVER(call, "take_steps", steps);
}

/* Arguments: the communicator, and the export's name. The result is as visible as its steps'. */
SEXP r_collective(SEXP arguments, SEXP env) {
  struct call call;
  SEXP handle = CAR(arguments);
  const struct call_kind kind = {FRAME_COLLECTIVE, CHAR(STRING_ELT(CADR(arguments), 0)), run_steps};
  return call_run_on(&call, call_admit(kind.name, handle), NULL, kind, handle, env);
}

SEXP r_conclude(SEXP steps, SEXP has_more) {
  return Rf_ScalarLogical(
      call_conclude((struct call *)handle_frame(steps), Rf_asLogical(has_more)));
}

SEXP r_set_turn(SEXP turn) {
  frame_set_turn(Rf_asInteger(turn));
  return R_NilValue;
}

SEXP r_set_cleanup(SEXP is_on) {
  frame_set_cleanup(Rf_asLogical(is_on));
  return R_NilValue;
}

static SEXP evaluate_terms(void *data) {
  struct call *call = data;
  call->option_list = call_argument(call, ARGUMENT_OPTIONS);
  for (R_xlen_t i = 0; i < Rf_xlength(call->option_list); i++) {
    SEXP value = VECTOR_ELT(call->option_list, i);
    call->intent.call =
        hash_value(call->intent.call, TYPEOF(value) == STRSXP ? comparable_text(value) : value);
  }
  return call_argument(call, ARGUMENT_VALUE);
}

static SEXP meet(void *data) {
  struct call *call = data;
  check_status(call, round_meet(call->comm, call_intent(call)));
  return R_NilValue;
}

static SEXP agree(void *data) {
  SEXP value = call_prepare(data, evaluate_terms, data);
  meet(data);
  return value;
}

SEXP r_agree(SEXP arguments, SEXP env) {
  struct call call;
  return call_run(&call, (struct call_kind){FRAME_COLLECTIVE, "agree", agree}, CAR(arguments), env);
}

SEXP r_barrier(SEXP handle) {
  struct call call;
  return call_run(&call, (struct call_kind){FRAME_COLLECTIVE, "barrier", meet}, handle, NULL);
}
