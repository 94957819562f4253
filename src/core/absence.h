/* A rank that has left a call early keeps posting to the communicator's rounds, saying that it
 * is absent, until every rank has left that call too. So each round that needed it still gets a
 * verdict, and the next call finds the ranks in step.
 *
 * Calls nest, so ranks may have left at different depths. When a round finds no rank present,
 * the deepest absences end. The others go on, as ranks may still be inside the calls that they
 * concern. */
#ifndef TUTTI_ABSENCE_H
#define TUTTI_ABSENCE_H

#include "core/round.h"

struct absence {
  uint64_t identity;
  uint16_t depth;    /* 0 for a rank whose script has ended */
  struct need need;  /* lets a rank that never began the call be absent from it too */
  const char *name;  /* of the call */
  bool is_tentative; /* the rank left during a round, which may turn out to end the call */
  struct cause cause;
  bool is_posted;
  struct absence *next;
};

/* Appends a copy. It does not communicate. */
status absence_add(struct comm *comm, const struct absence *absence);

/* The outcome of a round in which this rank was absent. */
struct hearing {
  const struct digest *verdict; /* NULL if none has ended */
  int32_t depth;                /* absences at least this deep are from calls inside the one left */
};

/* Does what can be done without waiting, up to the end of one round. */
status absence_advance(struct comm *comm, struct hearing *hearing);

#endif
