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

static status mark_inside(const struct comm *scope) {
  uint8_t *in_scope = calloc((size_t)roster.size, 1);
  if (in_scope == NULL) {
    return OUT_OF_MEMORY();
  }
  for (int32_t rank = 0; rank < scope->size; rank++) {
    in_scope[scope->party.world_ranks[rank]] = true;
  }
  for (struct comm *comm = comm_first(); comm != NULL; comm = comm->next) {
    comm->standing =
        comm->size > 1 && lies_inside(comm, in_scope) ? ABOUT_TO_STAND_IN : NOT_STANDING_IN;
  }
  free(in_scope);
  return STATUS_OK;
}

static status advance(struct comm *comm, uint32_t absence, bool *moved) {
  const uint32_t may_call_again = DIGEST_PRESENT | (absence == DIGEST_LEFT ? DIGEST_FAILED : 0);
  /* Requests that this rank has started still run their course. */
  if (comm->standing == ABOUT_TO_STAND_IN && worker_is_idle(&comm->worker)) {
    comm->standing = STANDING_IN;
    post_absence(comm, absence);
  }
  if (comm->standing != STANDING_IN) {
    return STATUS_OK;
  }
  TRY(comm->is_twin ? STATUS_OK : pair_decline(comm, absence));
  TRY(round_advance(comm));
  if (comm->round.stage == ROUND_DONE) {
    comm->standing =
        comm->round.verdict->flags & may_call_again ? ABOUT_TO_STAND_IN : NOT_STANDING_IN;
    *moved = true;
  }
  return STATUS_OK;
}

status stand_in(struct comm *scope, uint32_t absence) {
  TRY(mark_inside(scope));
  /* A rank may rightly work on long after the others have ended. */
  struct wait wait = {.endless = absence == DIGEST_LEFT};
  for (;;) {
    bool pending = false;
    bool moved = false;
    for (struct comm *comm = comm_first(); comm != NULL; comm = comm->next) {
      TRY(advance(comm, absence, &moved));
      pending |= comm->standing != NOT_STANDING_IN;
    }
    if (!pending) {
      return STATUS_OK;
    }
    wait.occasion = comm_occasion(scope);
    if (moved) {
      wait_progressed(&wait);
    } else {
      TRY(wait_pause(&wait));
    }
  }
}
