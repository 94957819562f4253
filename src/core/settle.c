#include "core/settle.h"

#include <math.h>

#include "base/numbers.h"
#include "control/poison.h"
#include "core/absence.h"
#include "core/backlog.h"
#include "core/gaps.h"
#include "core/node_memory.h"
#include "core/pair.h"
#include "core/tickets.h"
#include "core/whereabouts.h"

/* Seconds. Ranks that are already waiting hear of a failure well within this. */
static const double PATIENCE = 0.25;

static bool may_owe, has_lost_patience, has_ended;
static struct cause last_cause;
static const char *last_name;

static void note_debt(const char *name, const struct cause *cause) {
  may_owe = true;
  last_name = name;
  last_cause = *cause;
  last_cause.gap_count = 0;
}

static status stand_in(struct comm *comm, bool *moved) {
  struct hearing hearing = {0};
  if (comm->absences == NULL || !backlog_is_empty(comm)) {
    return STATUS_OK;
  }
  TRY(has_ended && !comm->is_twin ? pair_decline(comm, &last_cause) : STATUS_OK);
  TRY(absence_advance(comm, &hearing));
  if (hearing.verdict == NULL) {
    return STATUS_OK;
  }
  *moved = true;
  if (comm->absences == NULL) {
    /* A spmd_lapply() that was left has not stopped the dispenser. Now no rank can still draw. */
    tickets_close(comm);
  }
  return has_ended ? STATUS_OK : gaps_hear(hearing.verdict, hearing.depth, NULL);
}

static status fill_skipped(struct comm *comm) {
  const struct digest *skipped = backlog_take_skipped(comm);
  return skipped == NULL || has_ended ? STATUS_OK : gaps_hear(skipped, 0, NULL);
}

/* Sets `occasion` to that of a debt that remains. Its party is NULL if none does. */
static status pay_debts(struct occasion *occasion, bool *moved) {
  *occasion = (struct occasion){0};
  for (struct comm *comm = comm_first(); comm != NULL; comm = comm->next) {
    TRY(stand_in(comm, moved));
  }
  TRY(pair_pay_debts(&occasion->party, moved));
  occasion->call = last_name;
  for (struct comm *comm = comm_first(); comm != NULL; comm = comm->next) {
    if (comm->absences != NULL) {
      *occasion = (struct occasion){&comm->party, comm->round->number, comm->absences->name};
    } else if (backlog_has_debt(comm)) {
      *occasion = (struct occasion){&comm->party, 0, last_name};
    } else {
      TRY(fill_skipped(comm));
    }
  }
  return STATUS_OK;
}

static status settle_within(double seconds, const struct party *everyone) {
  const double deadline = clock_seconds() + seconds;
  /* A rank may rightly work on long after the others have ended. */
  struct waiter wait = {
      .endless = has_ended, .is_breakable = !has_ended, .is_settling = !has_ended};
  while (clock_seconds() < deadline) {
    bool moved = false;
    TRY(pay_debts(&wait.occasion, &moved));
    if (wait.occasion.party == NULL) {
      may_owe = has_lost_patience = false;
      break;
    }
    if (everyone != NULL) {
      wait.occasion = (struct occasion){everyone, 0, last_name};
    }
    if (moved) {
      wait_progressed(&wait);
    } else {
      TRY(wait_pause(&wait));
    }
  }
  return STATUS_OK;
}

status settle(void) { return may_owe ? settle_within(INFINITY, NULL) : STATUS_OK; }

status settle_at_once(void) {
  struct occasion occasion;
  bool moved = false;
  return may_owe ? pay_debts(&occasion, &moved) : STATUS_OK;
}

void settle_briefly(void) {
  if (may_owe && poison_cause() == NULL) {
    settle_within(has_lost_patience ? 1e-3 : PATIENCE, NULL);
    has_lost_patience = may_owe;
  }
}

status settle_for_good(struct comm *world) {
  const struct absence absence = {.name = "finalize", .cause = cause_of(DIGEST_LEFT, "")};
  note_debt(absence.name, &absence.cause);
  has_ended = true;
  for (struct comm *comm = comm_first(); comm != NULL; comm = comm->next) {
    TRY(comm->size > 1 ? absence_add(comm, &absence) : STATUS_OK);
  }
  return settle_within(INFINITY, &world->party);
}

void settle_anew(void) { has_ended = false; }

status frame_begin(struct frame *frame) {
  if (frame->comm->size > 1 && frame->kind == FRAME_COLLECTIVE) {
    backlog_advance_all();
    TRY(settle());
    frame->opened_at = frame->comm->round->number;
  }
  return STATUS_OK;
}

status frame_ready(struct frame *frame) {
  struct comm *comm = frame->comm;
  if (comm->released) {
    return FAIL(STATUS_BAD_ARGUMENT, "`comm` has been freed.");
  }
  TRY(comm->size > 1 ? settle() : STATUS_OK);
  comm->call = frame->name;
  if (frame->kind == FRAME_COLLECTIVE && frame->exit_round == 0) {
    if (!comm->is_open) {
      round_make_next_breakable(comm);
      TRY(round_meet(comm, (struct intent){.flags = DIGEST_CONTINUES}));
      TRY(node_memory_for_rounds(comm));
    }
    frame->exit_round = round_make_next_breakable(comm);
  }
  return STATUS_OK;
}

status frame_await(struct frame *frame, struct comm *twin, uint64_t number) {
  TRY(twin->size > 1 ? settle() : STATUS_OK);
  frame->twin = twin;
  frame->awaited = number;
  const status outcome = backlog_wait(twin, number, frame->name);
  frame->twin = NULL;
  return outcome;
}

bool frame_is_over(const struct frame *frame) {
  const struct comm *comm = frame->comm;
  return frame->is_done || comm->size == 1 || comm->released ||
         (frame->exit_round > 0 && frame->exit_round == comm->round->number &&
          comm->round->stage == ROUND_DONE && round_ends_call(comm->round->verdict));
}

status frame_conclude(struct frame *frame, bool has_more) {
  frame->exit_round = 0;
  TRY(frame_ready(frame));
  const struct intent intent = {hash_text(frame->call, "end"),
                                .flags = has_more ? DIGEST_CONTINUES : 0};
  TRY(round_meet(frame->comm, intent));
  frame->is_done = round_ends_call(frame->comm->round->verdict);
  return STATUS_OK;
}

static void leave_collective(const struct frame *frame, const struct cause *cause) {
  struct comm *comm = frame->comm;
  struct absence absence = {frame_identity(frame),
                            frame->depth,
                            frame_need(frame, comm->party.id, 0, EVERY_MEMBER),
                            frame->name,
                            comm->round->stage != ROUND_DONE && comm->absences == NULL,
                            .cause = *cause};
  gaps_add_requests(&absence.cause, frame->requests_before, NULL);
  absence_add(comm, &absence);
}

void frame_leave(struct frame *frame, const struct cause *cause) {
  if (frame_is_over(frame) || frame->kind == FRAME_AWAIT || has_ended || poison_cause() != NULL) {
    return;
  }
  note_debt(frame->name, cause);
  if (frame->kind == FRAME_COLLECTIVE) {
    leave_collective(frame, cause);
  } else if (frame->kind == FRAME_PAIR) {
    pair_leave(frame->comm, frame->to, frame->from, cause);
  } else {
    struct cause with_gaps = *cause;
    gaps_add_requests(&with_gaps, frame->requests_before, frame->comm->twin);
    backlog_withdraw(frame->comm->twin, &with_gaps, frame_starts_around(frame), true);
  }
  frame->is_done = true;
}

status frame_fail(struct frame *frame, const struct digest *absent) {
  struct cause cause = cause_read(absent);
  const struct cause *ruling = cause.flags & DIGEST_DEADLOCK ? roll_call_take_ruling() : NULL;
  TRY(ruling == NULL ? STATUS_OK : gaps_fill(ruling, ruling));
  TRY(gaps_hear(absent, INT32_MAX, &cause));
  note_debt(frame->name, &cause);
  frame_leave(frame, &cause);
  return cause.flags & DIGEST_DEADLOCK ? FAIL(STATUS_DEADLOCK, "%s", cause.reason)
                                       : FAIL(STATUS_ABSENT, "A rank has left or failed.");
}

/* Resolves a deadlock found while settling: the others wait in calls that this rank skipped when
 * it left, so it fills those gaps. A withdrawn request is the exception. The others may rightly
 * start theirs after a blocking call, so this rank stops waiting for that instead. */
static status excuse_skipped(const struct cause *ruling) {
  bool was_waiting_for_start = false;
  for (int32_t i = 0; i < ruling->gap_count; i++) {
    was_waiting_for_start |= !ruling->gaps[i].is_in_start && backlog_forgive_debts();
  }
  return was_waiting_for_start ? STATUS_OK : gaps_fill(ruling, &last_cause);
}

static status resolve(bool is_settling, const struct cause *ruling) {
  if (is_settling) {
    return excuse_skipped(ruling);
  }
  TRY(gaps_fill(ruling, ruling));
  note_debt(frame_innermost()->name, ruling);
  frame_leave(frame_innermost(), ruling);
  return FAIL(STATUS_DEADLOCK, "%s", ruling->reason);
}

void settle_on_load(void) {
  static const struct roll_call_core core = {whereabouts_describe, resolve};
  roll_call_set_core(&core);
  wait_set_chore(backlog_advance_all);
}
