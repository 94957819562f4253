#include "bridge/frame/call.h"

#include <stdarg.h>

#include "base/numbers.h"
#include "bridge/frame/handle.h"
#include "bridge/frame/jump.h"
#include "bridge/frame/scope.h"
#include "bridge/values/unpack.h"
#include "control/poison.h"

/* Receives a jump that leaves a call. One is enough, as it is read before another call can open. */
static SEXP passing_jump;

void call_on_load(void) { R_PreserveObject(passing_jump = R_MakeUnwindCont()); }

SEXP call_options(const struct call *call) {
  if (call->option_list != NULL) {
    return call->option_list;
  }
  const R_xlen_t count = call->option_count;
  SEXP options = PROTECT(Rf_allocVector(VECSXP, count));
  SEXP names = PROTECT(Rf_allocVector(STRSXP, count));
  for (R_xlen_t i = 0; i < count; i++) {
    SET_VECTOR_ELT(options, i, call->options[i].value);
    SET_STRING_ELT(names, i, Rf_mkChar(call->options[i].name));
  }
  Rf_setAttrib(options, R_NamesSymbol, names);
  UNPROTECT(2);
  return options;
}

/* The communicator, for R code that carries the call on. Calls on it are steps of this one. */
static SEXP call_steps(struct call *call) {
  if (call->steps == NULL) {
    call->steps = call_keep(call, handle_for_steps(&call->frame, call->handle));
  }
  return call->steps;
}

SEXP swap_objects(struct call *call, SEXP x) {
  struct delivery delivery;
  struct packer packer = packer_begin(&call->arena, 0);
  packer.bulk = BULK_NONE;
  pack_object(&packer, x);
  const struct message own = packer_end(&packer);
  check_status(NULL, delivery_begin(&delivery, call->comm, EVERYONE, EVERYONE));
  *delivery_own_messages(&delivery) = own;
  call_intent(call);
  const status heads = delivery_heads(&delivery, (struct intent){0});
  check_status(heads == STATUS_CALLS_DIFFER ? NULL : call, heads);
  return unpack_arrived(&call->arena, &delivery);
}

/* The ranks swap descriptions of their calls, for R to word the error. */
static void raise_disagreement(struct call *call, SEXP problem) {
  SEXP name = call_keep(call, Rf_mkString(call->frame.name));
  SEXP own = CALL_R("describe_refusal", name, call_keep(call, call_options(call)), problem);
  CALL_R("raise_for_calls", call_keep(call, swap_objects(call, call_keep(call, own))));
}

static SEXP refuse(SEXP problem, void *data) {
  struct call *call = data;
  call_intent(call);
  const status outcome = round_refuse(call->comm);
  if (outcome == STATUS_CALLS_DIFFER) {
    raise_disagreement(call, problem);
  }
  check_status(call, outcome);
  return R_NilValue;
}

SEXP call_prepare(struct call *call, call_work *work, void *data) {
  call->is_guarded = true;
  SEXP result = R_withCallingErrorHandler(work, data, call->refuse, call);
  call->is_guarded = false;
  return result;
}

void call_prepare_unless(struct call *call, bool is_safe, call_work *work, void *data) {
  if (is_safe) {
    work(data);
  } else {
    call_prepare(call, work, data);
  }
}

static SEXP raise_bad_argument(void *text) { stop_bad_argument("%s", (const char *)text); }

void call_reject(struct call *call, const char *format, ...) {
  char text[STATUS_DETAIL_BYTES];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  if (call != NULL && !call->is_guarded) {
    call_prepare(call, raise_bad_argument, text);
  }
  stop_bad_argument("%s", text);
}

void call_fail(struct call *call, const struct digest *absent) {
  const status outcome = frame_fail(&call->frame, absent);
  if (outcome == STATUS_ABSENT) {
    raise_absence(call->frame.name, absent);
  }
  raise_status(outcome, call->comm);
}

void call_raise(struct call *call, status outcome) {
  if (outcome == STATUS_CALLS_DIFFER && call != NULL) {
    raise_disagreement(call, R_NilValue);
  } else if (outcome == STATUS_ABSENT && call != NULL) {
    call_fail(call, call->comm->round->verdict);
  }
  raise_status(outcome, call == NULL ? NULL : call->comm);
}

void call_start_clock(struct call *call) {
  call->mark.started = 0;
  if (meter.on) {
    call->mark = (struct trace_mark){clock_seconds(), meter};
  }
}

static void stop_clock(struct call *call) {
  if (call->mark.started > 0 && meter.on) {
    trace_record(call->frame.name, &call->mark);
  }
  call->mark.started = 0;
}

SEXP call_evaluate(struct call *call, SEXP expr, SEXP env) {
  SEXP value = Rf_eval(expr, env);
  if (call->mark.started > 0) {
    call_start_clock(call);
  }
  return value;
}

struct intent call_intent(struct call *call) {
  check_status(call, frame_ready(&call->frame));
  return call->intent;
}

void call_meet_and_go_on(struct call *call) {
  struct intent intent = call_intent(call);
  intent.flags |= DIGEST_CONTINUES;
  check_status(call, round_meet(call->comm, intent));
  call->frame.exit_round = 0;
  stop_clock(call);
}

bool call_conclude(struct call *call, bool has_more) {
  const bool has_own_clock = call->mark.started == 0;
  if (has_own_clock) {
    call_start_clock(call);
  }
  check_status(call, job_check_usable(call->comm));
  check_status(call, frame_conclude(&call->frame, has_more));
  if (has_own_clock) {
    stop_clock(call);
  }
  return !call->frame.is_done;
}

SEXP call_hand_over(struct call *call, const char *function, int32_t count, const SEXP *arguments) {
  SEXP *kept = call_memory(call, (count + 1) * (int64_t)sizeof *kept);
  memcpy(kept, arguments, (size_t)count * sizeof *kept);
  kept[count] = call_steps(call);
  call->sequel = (struct sequel){function, count + 1, kept};
  return NULL;
}

static SEXP run_body(void *data) {
  struct call *call = data;
  check_status(call, frame_begin(&call->frame));
  call_start_clock(call);
  SEXP result = call->body(call);
  const struct sequel *sequel = &call->sequel;
  call->result =
      PROTECT(result != NULL ? result : call_r(sequel->function, sequel->count, sequel->arguments));
  if (!frame_is_over(&call->frame)) {
    call_conclude(call, false);
  }
  stop_clock(call);
  UNPROTECT(1);
  return R_NilValue;
}

static void close_frame(void *data, Rboolean is_jump) {
  struct call *call = data;
  if (call->steps != NULL) {
    R_ClearExternalPtr(call->steps);
  }
  if (is_jump && !job_is_forked()) {
    const struct cause cause = jump_cause(passing_jump);
    /* An error that ends the job must not wait, nor should the others add their own to the log. */
    frame_abandon(&call->frame, &cause, !jump_is_uncaught(passing_jump));
  }
  frame_pop(&call->frame);
  if (is_jump && call->arena.request != NULL && call->arena.request->number == 0) {
    request_free(call->arena.request);
  }
}

struct comm *call_admit(const char *name, SEXP handle) {
  struct comm *comm = handle_comm(handle);
  const struct frame *whole = handle_frame(handle);
  check_status(NULL, job_check_usable(comm));
  check_status(NULL, scope_check(comm, whole == NULL ? name : whole->name));
  return comm;
}

SEXP call_run_on(struct call *call, struct comm *comm, struct request *request,
                 struct call_kind kind, SEXP handle, SEXP env) {
  struct arena_room room;
  arena_open(&call->arena, &room, request);
  call->option_count = 0;
  call->option_list = NULL;
  call->intent = (struct intent){0};
  call->comm = comm;
  call->handle = handle;
  call->env = env;
  call->has_defaults = handle == bare_world;
  call->is_guarded = false;
  call->refuse = refuse;
  call->body = kind.body;
  call->steps = NULL;
  frame_push(&call->frame, kind.frame, comm, kind.name, handle_frame(handle));
  call->intent.call = call->frame.call;
  const bool meets_others = comm->size > 1 && kind.frame != FRAME_START;
  R_UnwindProtect(run_body, call, close_frame, call, passing_jump);
  if (meets_others) {
    poison_at_exit(false);
  }
  jump_resume_held();
  return arena_close(&call->arena, call->result);
}

SEXP call_run(struct call *call, struct call_kind kind, SEXP handle, SEXP env) {
  SEXP result = call_run_on(call, call_admit(kind.name, handle), NULL, kind, handle, env);
  make_visible();
  return result;
}
