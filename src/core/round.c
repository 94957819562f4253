#include "core/round.h"

#include <stdlib.h>

#include "base/meter.h"
#include "base/numbers.h"
#include "control/poison.h"

/* Seconds, after which a rank wants to be free to leave a round. */
static const double LONG_WAIT = 7e-3;

status round_create(struct comm *comm) {
  const struct topology *topology = &comm->topology;
  /* A board takes 1 MiB for few ranks and at most 4, and a digest fits in one TCP message. */
  const int64_t widest = max64(topology->widest, 1);
  const int64_t per_rank = max64(512 * KIB / widest, min64(2 * MIB / widest, 16 * KIB));
  const int64_t capacity = round_down(clamp64(per_rank, KIB, 62 * KIB), CACHE_LINE);
  const int64_t stride = CACHE_LINE + capacity;
  uint8_t *digests =
      aligned_alloc(CACHE_LINE, (size_t)(2 * stride + exchange_buffer_bytes(capacity)));
  if (digests == NULL || (comm->round = malloc(sizeof *comm->round)) == NULL) {
    free(digests);
    return OUT_OF_MEMORY();
  }
  *comm->round = (struct round){
      .capacity = capacity,
      .own = (struct digest *)digests,
      .merged = (struct digest *)(digests + stride),
      .board = board_for(topology->local_rank, topology->local_size, capacity),
      .exchange = {.link = {&comm->carrier, topology->by_node, topology->position, comm->size},
                   .buffers = digests + 2 * stride}};
  return STATUS_OK;
}

void round_release(struct comm *comm) {
  region_unmap(&comm->round->region);
  scratch_free(&comm->round->abandoned_plan);
  free(comm->round->own);
}

int64_t round_board_bytes(const struct comm *comm) { return board_bytes(&comm->round->board); }

void round_use_board(struct comm *comm, struct region region) {
  comm->round->region = region;
  comm->round->board.memory = region.start;
  comm->round->exchange.link = comm_leaders(comm, &comm->topology);
}

struct digest *round_open(struct comm *comm, struct intent intent) {
  struct round *round = comm->round;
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
  struct round *round = comm->round;
  round->merger = (struct merger){round->own, plan, round->capacity};
  round->collected = 0;
  round->verdict = round->merged;
  if (comm->size == 1) {
    round->verdict = round->own;
    round->stage = ROUND_DONE;
  } else if (round->board.memory == NULL) {
    digest_copy(round->merged, round->own);
    exchange_begin(&round->exchange);
    round->stage = ROUND_EXCHANGING;
  } else {
    board_post(board_slot(&round->board, round->board.rank, round->number), round->own,
               round->number);
    if (!all_read_slots(comm)) {
      board_arrive(&round->board, round->number, &round->merger);
    }
    round->stage =
        comm->topology.nodes == 1 || comm_is_leader(comm) ? ROUND_COLLECTING : ROUND_AWAITING;
  }
}

static round_stage collect(struct comm *comm) {
  struct round *round = comm->round;
  if (all_read_slots(comm)) {
    return board_collect(&round->board, round->number, &round->merger, round->merged,
                         &round->collected)
               ? ROUND_DONE
               : ROUND_COLLECTING;
  }
  const struct digest *total = board_total(&round->board, round->number);
  if (total == NULL) {
    return ROUND_COLLECTING;
  }
  if (comm->topology.nodes == 1) {
    round->verdict = total;
    return ROUND_DONE;
  }
  digest_copy(round->merged, total);
  exchange_begin(&round->exchange);
  return ROUND_EXCHANGING;
}

status round_advance(struct comm *comm) {
  struct round *round = comm->round;
  if (round->stage == ROUND_COLLECTING) {
    round->stage = collect(comm);
  }
  if (round->stage == ROUND_EXCHANGING) {
    bool done = false;
    TRY(exchange_advance(&round->exchange, round->merged, &round->merger, &done));
    if (done && round->board.memory != NULL && round->board.size > 1) {
      board_post(board_verdict(&round->board), round->merged, round->number);
    }
    round->stage = done ? ROUND_DONE : ROUND_EXCHANGING;
  }
  if (round->stage == ROUND_AWAITING &&
      board_is_posted(board_verdict(&round->board), round->number)) {
    round->verdict = board_verdict(&round->board);
    round->stage = ROUND_DONE;
  }
  return STATUS_OK;
}

bool round_needs_no_more(const struct comm *comm) {
  return comm->round->board.memory != NULL && (comm->topology.nodes == 1 || !comm_is_leader(comm));
}

/* Whether `may_leave` holds. On a lone node the board decides, which spares round_confirm() a
 * round. Between nodes a rank may always leave. */
static bool decide(const struct comm *comm, bool may_leave) {
  return comm->topology.nodes == 1 && comm->round->board.memory != NULL
             ? board_decide(&comm->round->board, comm->round->number, may_leave)
             : may_leave;
}

static bool is_breakable(const struct comm *comm) {
  return comm->round->breakable == comm->round->number && comm->size > 1;
}

/* Copies the plan of a round that is being left. The caller's copy ends with its call, but
 * merging still needs the kernels. */
static status keep_plan(struct comm *comm) {
  const struct plan *plan = comm->round->merger.plan;
  struct scratch *kept = &comm->round->abandoned_plan;
  if (plan != NULL) {
    kept->used = 0;
    TRY(scratch_append(kept, plan, sizeof *plan));
    TRY(scratch_append(kept, plan->vectors, plan->vector_count * (int64_t)sizeof *plan->vectors));
    struct plan *copy = kept->data;
    copy->vectors = (struct vector *)(copy + 1);
    comm->round->merger.plan = copy;
  }
  return STATUS_OK;
}

static status wait_for_verdict(struct comm *comm) {
  struct waiter wait = {.occasion = round_occasion(comm)};
  while (comm->round->stage != ROUND_DONE) {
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
  TRY(comm->round->stage == ROUND_DONE ? STATUS_OK : wait_for_verdict(comm));
  meter_stop(&meter.waiting, started);
  const uint32_t flags = comm->round->verdict->flags;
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
  *any = comm->round->verdict->flags & DIGEST_RAISED;
  return STATUS_OK;
}

status round_refuse(struct comm *comm) {
  return round_meet(comm, (struct intent){.flags = DIGEST_CALLS_DIFFER});
}
