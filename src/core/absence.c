#include "core/absence.h"

#include <stdlib.h>

#include "core/pair.h"

static bool lies_inside(const struct comm *comm, const uint8_t *in_scope) {
  for (int32_t rank = 0; rank < comm->size; rank++) {
    if (!in_scope[comm->party.world_ranks[rank]]) {
      return false;
    }
  }
  return true;
}

static void post_absence(struct comm *comm, uint32_t absence) {
  struct digest *own = round_open(comm, (struct intent){.flags = absence});
  digest_add_record(own, (struct record){comm->rank, .head_bytes = absence}, NULL);
  round_post(comm, NULL);
}

static status post_everywhere(const struct comm *scope, uint32_t absence) {
  uint8_t *in_scope = calloc((size_t)roster.size, 1);
  if (in_scope == NULL) {
    return OUT_OF_MEMORY();
  }
  for (int32_t rank = 0; rank < scope->size; rank++) {
    in_scope[scope->party.world_ranks[rank]] = true;
  }
  for (struct comm *comm = comm_first(); comm != NULL; comm = comm->next) {
    if (lies_inside(comm, in_scope)) {
      post_absence(comm, absence);
    }
  }
  free(in_scope);
  return STATUS_OK;
}

status stand_in(struct comm *scope, uint32_t absence) {
  const uint32_t may_call_again = DIGEST_PRESENT | (absence == DIGEST_LEFT ? DIGEST_FAILED : 0);
  TRY(post_everywhere(scope, absence));
  /* A rank may rightly work on long after the others have ended. */
  struct wait wait = {.occasion = comm_occasion(scope), .endless = absence == DIGEST_LEFT};
  for (;;) {
    bool pending = false;
    for (struct comm *comm = comm_first(); comm != NULL; comm = comm->next) {
      if (comm->round.stage == ROUND_DONE) {
        continue;
      }
      TRY(pair_decline(comm, absence));
      TRY(round_advance(comm));
      if (comm->round.stage == ROUND_DONE && (comm->round.verdict->flags & may_call_again)) {
        post_absence(comm, absence);
        wait_progressed(&wait);
      }
      pending |= comm->round.stage != ROUND_DONE;
    }
    if (!pending) {
      return STATUS_OK;
    }
    wait.occasion = comm_occasion(scope);
    TRY(wait_pause(&wait));
  }
}
