#include "core/gaps.h"

#include "control/poison.h"
#include "core/absence.h"
#include "core/backlog.h"
#include "core/frame.h"
#include "core/pair.h"

static status fill_round(struct comm *comm, const struct need *gap, const struct cause *cause) {
  if (comm->absences != NULL || comm->round->number >= gap->step) {
    return STATUS_OK;
  }
  struct absence absence = {gap->identity, gap->depth, *gap, comm->call, .cause = *cause};
  /* This rank is still inside that call, so it is absent from one round only. */
  if (frame_is_open(comm, gap)) {
    absence.identity = 0;
    absence.depth = UINT16_MAX;
  }
  return absence_add(comm, &absence);
}

static status fill(const struct need *gap, const struct cause *cause) {
  for (struct comm *comm = comm_first(); comm != NULL; comm = comm->next) {
    if (gap->rank == roster.rank) {
      TRY(pair_fill(comm, gap, cause));
    } else if (comm->party.id == gap->channel && !comm->is_twin) {
      TRY(fill_round(comm, gap, cause));
    }
    while (comm->party.id == gap->channel && comm->is_twin &&
           backlog_step(comm, backlog_started(comm)) < gap->step) {
      TRY(backlog_withdraw(comm, cause, 0, false));
    }
  }
  return STATUS_OK;
}

status gaps_fill(const struct cause *list, const struct cause *cause) {
  for (int32_t i = 0; i < list->gap_count; i++) {
    TRY(fill(&list->gaps[i], cause));
  }
  return STATUS_OK;
}

static status too_many_gaps(void) {
  return poison(FAIL(STATUS_UNUSABLE, "A call failed with requests of too many communicators."));
}

status gaps_hear(const struct digest *verdict, int32_t depth, struct cause *relay) {
  if (!(verdict->flags & DIGEST_ABSENT)) {
    return STATUS_OK;
  }
  TRY(verdict->flags & DIGEST_OVERFLOW ? too_many_gaps() : STATUS_OK);
  struct cause cause = cause_read(verdict);
  for (const struct record *record = digest_next_record(verdict, NULL); record != NULL;
       record = digest_next_record(verdict, record)) {
    if (record->rank == REMARK_GAP && (record->head_bytes & DIGEST_DEADLOCK) &&
        cause.gap_count < MOST_GAPS) {
      cause.gaps[cause.gap_count++] = *(const struct need *)(record + 1);
    }
  }
  for (const struct record *record = digest_next_record(verdict, NULL); record != NULL;
       record = digest_next_record(verdict, record)) {
    if (record->rank == REMARK_GAP &&
        ((record->head_bytes & DIGEST_DEADLOCK) || record->bulk_bytes >= depth)) {
      TRY(fill((const struct need *)(record + 1), &cause));
    }
  }
  if (relay != NULL && (cause.flags & DIGEST_DEADLOCK)) {
    *relay = cause;
  }
  return STATUS_OK;
}

void gaps_add_requests(struct cause *cause, uint64_t before, const struct comm *except) {
  for (const struct comm *comm = comm_first(); comm != NULL; comm = comm->next) {
    if (comm == except || !backlog_has_started_since(comm, before) || backlog_is_empty(comm)) {
      continue;
    }
    if (cause->gap_count == MOST_GAPS) {
      too_many_gaps();
      return;
    }
    cause->gaps[cause->gap_count++] = (struct need){
        comm->party.id, backlog_step(comm, backlog_started(comm)), .rank = EVERY_MEMBER};
  }
}
