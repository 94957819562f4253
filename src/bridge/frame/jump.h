/* R's long jumps: what caused one, and how to put one off. */
#ifndef TUTTI_JUMP_H
#define TUTTI_JUMP_H

#include "bridge/values/values.h"
#include "control/wait.h"
#include "core/settle.h"

void jump_on_load(void);

/* These take the continuation of a jump that R_UnwindProtect() has stopped. */
struct cause jump_cause(SEXP jump);
bool jump_is_uncaught(SEXP jump);

/* How waits treat an interrupt or a time limit. */
typedef enum {
  POLL_AND_HOLD, /* R's handlers run, and the jump that they choose is held */
  POLL_AT_TOP,   /* for C code, which must not be jumped out of */
  POLL_NEVER,
  POLLING /* R is running a handler, in the middle of a wait */
} poll_mode;

extern poll_mode polling;

urge jump_poll(bool is_breakable);

/* Leaves a frame without running any R code. If `is_patient`, waits a moment to settle the debt. */
void frame_abandon(struct frame *frame, const struct cause *cause, bool is_patient);

/* Continues the jump that jump_poll() has held, if there is one. */
void jump_resume_held(void);

/* The value of `code`, which must be an outcome as in R/outcome.R. If R jumps out of it, the
 * jump is held and the value is list(jump, is_to_handler, condition). */
SEXP jump_attempt(SEXP code, SEXP env);

#endif
