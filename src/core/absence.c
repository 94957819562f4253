#include "core/absence.h"

#include <stdlib.h>

#include "control/poison.h"

status absence_add(struct comm *comm, const struct absence *absence) {
  struct absence **link = &comm->absences;
  while (*link != NULL) {
    link = &(*link)->next;
  }
  if ((*link = malloc(sizeof **link)) == NULL) {
    return poison(OUT_OF_MEMORY());
  }
  **link = *absence;
  (*link)->is_posted = absence->is_tentative;
  return STATUS_OK;
}

static void post(struct comm *comm, const struct absence *absence) {
  const struct intent intent = {absence->identity, 0, absence->cause.flags, absence->depth};
  cause_write(&absence->cause, comm->rank, round_open(comm, intent));
  round_post(comm, NULL);
}

status absence_advance(struct comm *comm, struct hearing *hearing) {
  struct absence *absence = comm->absences;
  if (!absence->is_posted) {
    absence->is_posted = true;
    post(comm, absence);
  }
  TRY(round_advance(comm));
  if (comm->round->stage != ROUND_DONE) {
    return STATUS_OK;
  }
  const struct digest *verdict = comm->round->verdict;
  const bool is_same_call = !(verdict->flags & (DIGEST_PRESENT | DIGEST_CALLS_DIFFER));
  const bool is_deepest = !(verdict->flags & DIGEST_PRESENT) && verdict->depth == absence->depth;
  *hearing = (struct hearing){verdict, is_same_call ? 0 : absence->depth};
  if (absence->is_tentative ? round_ends_call(verdict) : is_same_call || is_deepest) {
    comm->absences = absence->next;
    free(absence);
  } else {
    absence->is_posted = absence->is_tentative = false;
  }
  return STATUS_OK;
}
