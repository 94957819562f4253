#include "core/whereabouts.h"

#include "core/absence.h"
#include "core/backlog.h"
#include "core/frame.h"
#include "core/pair.h"

static status add_need(struct scratch *needs, struct need need) {
  return scratch_append(needs, &need, sizeof need);
}

static status add_positions(const struct comm *comm, struct scratch *positions) {
  struct position position = {comm->party.id, comm->round->number};
  if (comm->is_twin) {
    position.step = backlog_step(comm, backlog_started(comm));
  }
  /* A rank that stands in will come to any round. */
  position.step = comm->absences == NULL ? position.step : UINT64_MAX;
  TRY(scratch_append(positions, &position, sizeof position));
  return pair_add_positions(comm, positions);
}

static status add_debts(const struct comm *comm, struct scratch *needs) {
  if (comm->absences != NULL) {
    struct need need = comm->absences->need;
    need.step = comm->round->number;
    return add_need(needs, need);
  }
  const struct need start = {comm->party.id, backlog_step(comm, backlog_debt(comm)),
                             .rank = EVERY_MEMBER};
  return backlog_has_debt(comm) ? add_need(needs, start) : STATUS_OK;
}

static status add_frame(const struct frame *frame, struct scratch *needs) {
  const struct comm *comm = frame->twin != NULL ? frame->twin : frame->comm;
  const uint64_t step =
      frame->twin != NULL ? backlog_step(comm, frame->awaited) : comm->round->number;
  const struct need need = frame_need(frame, comm->party.id, step, EVERY_MEMBER);
  return frame->kind == FRAME_PAIR ? pair_add_needs(comm, need, needs) : add_need(needs, need);
}

status whereabouts_describe(bool is_settling, struct scratch *needs, struct scratch *positions) {
  for (const struct comm *comm = comm_first(); comm != NULL; comm = comm->next) {
    TRY(comm->size > 1 ? add_positions(comm, positions) : STATUS_OK);
    TRY(is_settling ? add_debts(comm, needs) : STATUS_OK);
  }
  return is_settling ? pair_add_debts(needs) : add_frame(frame_innermost(), needs);
}
