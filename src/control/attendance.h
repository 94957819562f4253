/* Who is missing from a wait that has passed a limit. */
#ifndef TUTTI_ATTENDANCE_H
#define TUTTI_ATTENDANCE_H

#include "base/status.h"
#include "control/answer.h"
#include "control/roster.h"

enum { MOST_OTHER_CALLS = 16 };

/* What the caller of a roll call tells each rank in such a wait. */
struct attendance {
  uint64_t wait;
  double stalled_for; /* 0 if no report is due */
  int32_t reporter;   /* the one rank that makes it */
  bool has_expired;
  char calls[MOST_OTHER_CALLS][CALL_NAME_BYTES];
  uint8_t presence[]; /* by world rank */
};

typedef status attendance_listener(int32_t world_rank, const struct attendance *attendance,
                                   int64_t bytes);

/* `answers` has an entry for each world rank, NULL for the silent. */
status attendance_take(const struct answer *const *answers, attendance_listener *listener);

/* Stores an attendance for the two functions below. */
status attendance_keep(const struct attendance *attendance);

/* Sets the status detail to a sentence that says who is missing. */
void attendance_explain(const struct occasion *occasion, double waited);
bool attendance_missed(int32_t world_rank);

#endif
