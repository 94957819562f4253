/* Finds out who is missing. Every waiting rank answers a roll call; a rank that is computing,
 * frozen or cut off does not. */
#ifndef TUTTI_ROLL_CALL_H
#define TUTTI_ROLL_CALL_H

#include <stdbool.h>

#include "base/status.h"
#include "control/roster.h"

/* What a rank is waiting in. */
struct occasion {
  const struct party *party;
  uint64_t round;
  const char *call;
};

/* Forgets what was heard during an earlier wait. */
status roll_call_reset(void);

/* Asks every rank of the party. */
status roll_call_open(const struct occasion *occasion);

/* Answers others and notes their answers. `rival` receives the lowest world rank that has just
 * opened a roll call for the same occasion, if that is lower than what it held. */
status roll_call_listen(const struct occasion *occasion, int32_t *rival);

/* Words who is missing, as the status detail. */
void roll_call_explain(const struct occasion *occasion, double waited);

/* Whether a world rank was among those that roll_call_explain() named. */
bool roll_call_missed(int32_t world_rank);

#endif
