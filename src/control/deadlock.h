/* Finds ranks that wait for each other, from their answers to a roll call.
 *
 * A waiting rank takes no new step. So if each rank of a cycle needs a step that the next had not
 * taken when it answered, none of them can be the first to go on, however old the answers are. A
 * rank that is merely slow gives no answer, and is in no cycle. */
#ifndef TUTTI_DEADLOCK_H
#define TUTTI_DEADLOCK_H

#include "base/status.h"
#include "control/answer.h"

typedef status deadlock_listener(const struct answer *victim, const struct cause *cause);

/* `answers` has an entry for each world rank, NULL for the silent. Calls `listener` for each
 * rank that must act. If a cycle has ranks that are settling, only those act: the others are
 * merely waiting in calls that these have skipped. */
status deadlock_find(const struct answer *const *answers, deadlock_listener *listener);

#endif
