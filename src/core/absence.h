/* A rank that has left a call does not vanish from it. It stands in for itself in the
 * communicator's rounds, saying that it is absent, until every rank has left that call too. So each
 * round that needed it gets a verdict like any other, and the next call finds the ranks in step.
 *
 * Ranks may have left calls at different depths. Once none is present, the deepest absences end;
 * the others go on, as ranks may still be inside their calls. */
#ifndef TUTTI_ABSENCE_H
#define TUTTI_ABSENCE_H

#include "core/round.h"

struct absence {
  uint64_t identity;
  uint16_t depth;    /* 0 for a rank whose script has ended */
  struct need need;  /* for a rank that has skipped the call to copy */
  const char *name;  /* of the call */
  bool is_tentative; /* the rank left during a round, which may turn out to end the call */
  struct cause cause;
  bool is_posted;
  struct absence *next;
};

/* Appends a copy. It does not communicate. */
status absence_add(struct comm *comm, const struct absence *absence);

/* A round that a rank has stood in for. */
struct hearing {
  const struct digest *verdict; /* NULL if none has ended */
  int32_t depth;                /* absences at least this deep lie within the rank's own */
};

/* Does what can be done without waiting, up to the end of one round. */
status absence_advance(struct comm *comm, struct hearing *hearing);

#endif
