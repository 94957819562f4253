/* Finds out who waits for whom. One waiting rank asks all others. Those that wait answer; a rank
 * that is computing, frozen or cut off does not. The caller then tells the victims of a deadlock,
 * and ranks whose wait has passed a limit. So a roll call takes a few messages for each rank. */
#ifndef TUTTI_ROLL_CALL_H
#define TUTTI_ROLL_CALL_H

#include "base/scratch.h"
#include "control/answer.h"
#include "control/roster.h"

struct wait_limits {
  double stall, timeout; /* seconds */
};

/* What the core knows of this rank's calls. */
struct roll_call_core {
  /* Appends the wait's needs, and this rank's positions. */
  status (*describe)(bool is_settling, struct scratch *needs, struct scratch *positions);
  /* Acts on a deadlock. Any status but STATUS_OK ends the wait. */
  status (*resolve)(bool is_settling, const struct cause *cause);
};

void roll_call_set_core(const struct roll_call_core *core);

/* The roll calls of one long wait. Times are seconds since the wait began. */
struct vigil {
  uint64_t number;
  struct wait_limits limits;
  double next_call, call_ends, next_stall, quiet_until;
  bool hurries;     /* the roll call under way ends too soon to tell who is silent */
  bool has_expired; /* a roll call has found the time-out passed, and who is missing */
};

/* What a wait is like, at one moment. */
struct moment {
  struct occasion occasion;
  double waited;
  bool is_breakable, is_settling;
};

void roll_call_begin(struct vigil *vigil, struct wait_limits limits, bool is_settling);

/* Does what is due: answers, asks, reports a stall, and ends the wait in a deadlock or time-out. */
status roll_call_attend(struct vigil *vigil, const struct moment *moment);

/* A deadlock found in the last long wait, if another victim's action ended that wait before this
 * rank was told to act. Otherwise NULL. */
const struct cause *roll_call_take_ruling(void);

#endif
