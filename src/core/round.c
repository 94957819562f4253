#include "core/round.h"

#include "base/meter.h"
#include "control/poison.h"

/* Seconds, after which a rank wants to be free to leave a round. */
static const double LONG_WAIT = 7e-3;

struct digest *round_open(struct comm *comm, struct intent intent) {
  struct round *round = &comm->round;
  round->number++;
  round->own->call = intent.call;
  round->own->shape = intent.shape;
  round->own->flags =
      (uint16_t)(intent.flags | (intent.flags & DIGEST_ABSENT ? 0 : DIGEST_PRESENT));
  round->own->depth = intent.depth;
  round->own->bytes = 0;
  return round->own;
}

/* With so few ranks, each reading every slot beats a wait for their total. */
static bool all_read_slots(const struct comm *comm) {
  return comm->topology.nodes == 1 && comm->size <= GROUP;
}

void round_post(struct comm *comm, const struct plan *plan) {
  struct round *round = &comm->round;
  round->merger = (struct merger){round->own, plan, comm->capacity};
  round->collected = 0;
  round->verdict = round->merged;
  if (comm->size == 1) {
    round->verdict = round->own;
    round->stage = ROUND_DONE;
  } else if (comm->board.memory == NULL) {
    digest_copy(round->merged, round->own);
    exchange_begin(&comm->exchange);
    round->stage = ROUND_EXCHANGING;
  } else {
    board_post(board_slot(&comm->board, comm->board.rank, round->number), round->own,
               round->number);
    if (!all_read_slots(comm)) {
      board_arrive(&comm->board, round->number, &round->merger);
    }
    round->stage =
        comm->topology.nodes == 1 || comm_is_leader(comm) ? ROUND_COLLECTING : ROUND_AWAITING;
  }
}

static round_stage collect(struct comm *comm) {
  struct round *round = &comm->round;
  if (all_read_slots(comm)) {
    return board_collect(&comm->board, round->number, &round->merger, round->merged,
                         &round->collected)
               ? ROUND_DONE
               : ROUND_COLLECTING;
  }
  const struct digest *total = board_total(&comm->board, round->number);
  if (total == NULL) {
    return ROUND_COLLECTING;
  }
  if (comm->topology.nodes == 1) {
    round->verdict = total;
    return ROUND_DONE;
  }
  digest_copy(round->merged, total);
  exchange_begin(&comm->exchange);
  return ROUND_EXCHANGING;
}

status round_advance(struct comm *comm) {
  struct round *round = &comm->round;
  if (round->stage == ROUND_COLLECTING) {
    round->stage = collect(comm);
  }
  if (round->stage == ROUND_EXCHANGING) {
    bool done = false;
    TRY(exchange_advance(&comm->exchange, round->merged, &round->merger, &done));
    if (done && comm->board.size > 1) {
      board_post(board_verdict(&comm->board), round->merged, round->number);
    }
    round->stage = done ? ROUND_DONE : ROUND_EXCHANGING;
  }
  if (round->stage == ROUND_AWAITING &&
      board_is_posted(board_verdict(&comm->board), round->number)) {
    round->verdict = board_verdict(&comm->board);
    round->stage = ROUND_DONE;
  }
  return STATUS_OK;
}

bool round_needs_no_more(const struct comm *comm) {
  return comm->board.memory != NULL && (comm->topology.nodes == 1 || !comm_is_leader(comm));
}

/* On a lone node the ranks can agree without a round that none has waited long enough to leave. */
static bool decide(const struct comm *comm, bool may_leave) {
  return comm->topology.nodes == 1 && comm->board.memory != NULL
             ? board_decide(&comm->board, comm->round.number, may_leave)
             : may_leave;
}

static bool is_breakable(const struct comm *comm) {
  return comm->round.breakable == comm->round.number && comm->size > 1;
}

/* The caller's plan goes with its call, and merging may still need the kernels. */
static status keep_plan(struct comm *comm) {
  const struct plan *plan = comm->round.merger.plan;
  struct scratch *kept = &comm->abandoned_plan;
  if (plan != NULL) {
    kept->used = 0;
    TRY(scratch_append(kept, plan, sizeof *plan));
    TRY(scratch_append(kept, plan->runs, plan->run_count * (int64_t)sizeof *plan->runs));
    struct plan *copy = kept->data;
    copy->runs = (struct run *)(copy + 1);
    comm->round.merger.plan = copy;
  }
  return STATUS_OK;
}

static status wait_for_verdict(struct comm *comm) {
  struct waiter wait = {.occasion = comm_occasion(comm)};
  while (comm->round.stage != ROUND_DONE) {
    if (wait.waited > LONG_WAIT && !wait.is_breakable && is_breakable(comm)) {
      wait.is_breakable = decide(comm, true);
    }
    const status outcome = wait_pause(&wait);
    if (outcome != STATUS_OK) {
      return keep_plan(comm) == STATUS_OK ? outcome : poison(STATUS_NO_MEMORY);
    }
    TRY(round_advance(comm));
  }
  return STATUS_OK;
}

status round_await(struct comm *comm) {
  const double started = meter_start();
  TRY(round_advance(comm));
  TRY(comm->round.stage == ROUND_DONE ? STATUS_OK : wait_for_verdict(comm));
  meter_stop(&meter.waiting, started);
  const uint32_t flags = comm->round.verdict->flags;
  if (flags & DIGEST_ABSENT) {
    return FAIL(STATUS_ABSENT, "A rank has left or failed.");
  }
  if (flags & DIGEST_CALLS_DIFFER) {
    return STATUS_CALLS_DIFFER;
  }
  return flags & DIGEST_SHAPES_DIFFER ? STATUS_SHAPES_DIFFER : STATUS_OK;
}

status round_run(struct comm *comm, const struct plan *plan) {
  round_post(comm, plan);
  return round_await(comm);
}

status round_confirm(struct comm *comm) {
  return is_breakable(comm) && !decide(comm, false) ? round_meet(comm, (struct intent){0})
                                                    : STATUS_OK;
}

status round_meet(struct comm *comm, struct intent intent) {
  round_open(comm, intent);
  return round_run(comm, NULL);
}

status round_vote(struct comm *comm, bool raise, bool *any) {
  TRY(round_meet(comm, (struct intent){.flags = raise ? DIGEST_RAISED : 0}));
  *any = comm->round.verdict->flags & DIGEST_RAISED;
  return STATUS_OK;
}

status round_refuse(struct comm *comm) {
  return round_meet(comm, (struct intent){.flags = DIGEST_CALLS_DIFFER});
}
