#include "bridge/frame/jump.h"

#include <setjmp.h>
#include <signal.h>

#include "bridge/entry.h"
#include "control/poison.h"
#include "core/job.h"
#include "team/post.h"

poll_mode polling;

static SEXP held_jump;
static urge held_urge;

void jump_on_load(void) { R_PreserveObject(held_jump = R_MakeUnwindCont()); }

/* A jump to the top level carries no value. */
bool jump_is_uncaught(SEXP jump) { return CAR(jump) == NULL; }

/* A jump to a handler of tryCatch() carries the condition, its call, the handler and a token. For a
 * plain error the condition is not made yet. No other jump has a condition. */
static bool is_to_handler(SEXP jump) {
  SEXP value = CAR(jump);
  return value != NULL && TYPEOF(value) == VECSXP && XLENGTH(value) == 4 &&
         Rf_isFunction(VECTOR_ELT(value, 2)) && TYPEOF(VECTOR_ELT(value, 3)) == VECSXP;
}

static SEXP condition_of(SEXP jump) {
  return is_to_handler(jump) ? VECTOR_ELT(CAR(jump), 0) : R_NilValue;
}

static bool ends_script(SEXP jump) {
  return jump_is_uncaught(jump) || Rf_inherits(condition_of(jump), "interrupt");
}

/* It runs no R code and allocates nothing, as the cause may be a lack of memory or of stack. */
struct cause jump_cause(SEXP jump) {
  SEXP text = condition_of(jump);
  if (is_to_handler(jump) && text == R_NilValue) {
    return cause_of(DIGEST_FAILED, R_curErrorBuf());
  }
  text = TYPEOF(text) == VECSXP && XLENGTH(text) > 0 ? VECTOR_ELT(text, 0) : text;
  const bool has_text = TYPEOF(text) == STRSXP && XLENGTH(text) > 0 && !ALTREP(text);
  return cause_of(DIGEST_FAILED, has_text ? CHAR(STRING_ELT(text, 0)) : "");
}

static void escape(void *place, Rboolean is_jump) {
  if (is_jump) {
    longjmp(*(jmp_buf *)place, 1);
  }
}

/* The value of `work`, or a null pointer if it jumped. */
static SEXP run_holding(SEXP (*work)(void *), void *data, SEXP jump) {
  jmp_buf place;
  if (setjmp(place) != 0) {
    return NULL;
  }
  return R_UnwindProtect(work, data, escape, &place, jump);
}

static void check_interrupt(void *unused) {
  (void)unused;
  R_CheckUserInterrupt();
}

static SEXP check_as_work(void *unused) {
  check_interrupt(unused);
  return R_NilValue;
}

urge jump_poll(bool is_breakable) {
  post_report_wait();
  /* A team must outlive an interrupt. The rank that it waits for is interrupted too. */
  const bool must_go_on = job_is_team() && (!is_breakable || polling == POLL_AT_TOP);
  if (polling >= POLL_NEVER || must_go_on) {
    return URGE_NONE;
  }
  if (held_urge == URGE_NONE && polling == POLL_AT_TOP) {
    polling = POLLING;
    held_urge = R_ToplevelExec(check_interrupt, NULL) ? URGE_NONE : URGE_GIVE_UP;
    polling = POLL_AT_TOP;
  } else if (held_urge == URGE_NONE) {
    polling = POLLING;
    if (run_holding(check_as_work, NULL, held_jump) == NULL) {
      held_urge = ends_script(held_jump) ? URGE_GIVE_UP : URGE_LEAVE;
    }
    polling = POLL_AND_HOLD;
  }
  return held_urge;
}

void frame_abandon(struct frame *frame, const struct cause *cause, bool is_patient) {
  const poll_mode before = polling;
  polling = POLL_NEVER;
  held_urge = URGE_NONE;
  frame_leave(frame, cause);
  if (is_patient) {
    settle_briefly();
  }
  polling = before;
}

void jump_resume_held(void) {
  if (held_urge == URGE_NONE) {
    return;
  }
  poison_at_exit(held_urge == URGE_GIVE_UP && !job_is_team());
  held_urge = URGE_NONE;
  if (polling == POLL_AT_TOP) {
    raise(SIGINT);
  } else {
    R_ContinueUnwind(held_jump);
  }
}

static SEXP evaluate(void *code_and_env) {
  return Rf_eval(((SEXP *)code_and_env)[0], ((SEXP *)code_and_env)[1]);
}

SEXP jump_attempt(SEXP code, SEXP env) {
  SEXP jump = PROTECT(R_MakeUnwindCont());
  SEXP outcome = run_holding(evaluate, (SEXP[]){code, env}, jump);
  if (outcome == NULL && ends_script(jump)) {
    R_ContinueUnwind(jump);
  }
  if (outcome == NULL) {
    outcome =
        PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"jump", "is_to_handler", "condition", ""}));
    SET_VECTOR_ELT(outcome, 0, jump);
    SET_VECTOR_ELT(outcome, 1, Rf_ScalarLogical(is_to_handler(jump)));
    SET_VECTOR_ELT(outcome, 2, condition_of(jump));
    UNPROTECT(1);
  }
  UNPROTECT(1);
  return outcome;
}

SEXP r_hold_jump(SEXP arguments, SEXP env) {
  (void)arguments;
  return jump_attempt(argument_symbols[ARGUMENT_EXPR], env);
}

SEXP r_resume_jump(SEXP jump) { R_ContinueUnwind(jump); }
