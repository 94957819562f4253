#include "core/prefix.h"

#include "base/meter.h"
#include "control/poison.h"
#include "core/transfer.h"

#define CHUNK (256 * KIB)

struct workspace {
  alignas(CACHE_LINE) uint8_t total[CHUNK];
  uint8_t incoming[CHUNK];
};

struct scan {
  struct comm *comm;
  const struct plan *plan;
  struct workspace *space;
  struct move *moves;
  bool exclusive, overflowed;
};

/* The accumulators of no ranks at all. */
static void load_identity(const struct plan *plan, int64_t from, int64_t to, uint8_t *out) {
  struct plan nothing = *plan;
  nothing.is_empty = true;
  plan_load(&nothing, from, to, out);
}

/* Every rank's accumulators have come with the round. */
static void scan_records(struct scan *scan) {
  const struct plan *plan = scan->plan;
  const struct digest *verdict = scan->comm->round->verdict;
  const int32_t end = scan->comm->rank + !scan->exclusive;
  const struct record **by_rank = (const struct record **)scan->moves;
  for (const struct record *record = digest_next_record(verdict, NULL); record != NULL;
       record = digest_next_record(verdict, record)) {
    by_rank[record->rank] = record;
  }
  /* All ranks fold to the last, so that all see the same overflow. */
  load_identity(plan, 0, plan->bytes, scan->space->total);
  for (int32_t rank = 0; rank <= scan->comm->size && !scan->overflowed; rank++) {
    if (rank == end) {
      plan_finish(plan, 0, plan->bytes, scan->space->total);
    }
    if (rank < scan->comm->size) {
      memcpy(scan->space->incoming, by_rank[rank] + 1, (size_t)plan->bytes);
      scan->overflowed = plan_combine(plan, 0, plan->bytes, scan->space->total, scan->space->total,
                                      scan->space->incoming);
    }
  }
}

/* Sends `out` to the rank `distance` above, and receives from the rank as far below. */
static status shift(const struct scan *scan, int32_t distance, const uint8_t *out, int64_t bytes) {
  struct comm *comm = scan->comm;
  const struct span source = span_of(out, bytes);
  const struct span sink = span_of(scan->space->incoming, bytes);
  for (int32_t from = 0; from + distance < comm->size; from++) {
    scan->moves[from] = (struct move){from, from + distance, bytes,
                                      .source.span = from == comm->rank ? &source : NULL,
                                      .sink.span = from + distance == comm->rank ? &sink : NULL};
  }
  return distance < comm->size ? transfer_move(comm, scan->moves, comm->size - distance)
                               : STATUS_OK;
}

/* Doubling: after the step at distance d, each rank holds the total of the last 2 d ranks. */
static status scan_chunk(struct scan *scan, int64_t from, int64_t to) {
  const struct plan *plan = scan->plan;
  struct workspace *space = scan->space;
  const uint8_t *total = plan_view(plan, from, to, space->total);
  for (int32_t distance = 1; distance < scan->comm->size - scan->exclusive; distance *= 2) {
    TRY(shift(scan, distance, total, to - from));
    if (scan->comm->rank >= distance) {
      scan->overflowed |= plan_combine(plan, from, to, space->total, total, space->incoming);
      total = space->total;
    }
  }
  if (scan->exclusive) {
    TRY(shift(scan, 1, total, to - from));
    total = space->incoming;
    if (scan->comm->rank == 0) {
      load_identity(plan, from, to, space->incoming);
    }
  }
  plan_finish(plan, from, to, total);
  return STATUS_OK;
}

status comm_prefix(struct comm *comm, struct intent intent, const struct plan *plan, bool exclusive,
                   int64_t *finished) {
  /* One serves all communicators, as only R's thread comes here and no user code runs meanwhile. */
  static struct scratch scratch;
  const int64_t moves_bytes = comm->size * (int64_t)sizeof(struct move);
  if (scratch_reserve(&scratch, (int64_t)sizeof(struct workspace) + CACHE_LINE + moves_bytes) !=
      STATUS_OK) {
    return poison(STATUS_NO_MEMORY);
  }
  uint8_t *memory = scratch.data;
  struct workspace *space = (struct workspace *)(memory + (-(uintptr_t)memory & (CACHE_LINE - 1)));
  struct scan scan = {comm, plan, space, (struct move *)(space + 1), exclusive, false};
  const bool fits_round =
      comm->size * record_size(plan->bytes) <= min64(comm->round->capacity, 16 * KIB);
  meter.bytes += plan->bytes;
  intent.flags |= fits_round ? 0 : DIGEST_CONTINUES;
  struct digest *own = round_open(comm, intent);
  if (fits_round) {
    digest_add_record(own, (struct record){comm->rank, (int32_t)plan->bytes, 0, 0},
                      plan_view(plan, 0, plan->bytes, space->total));
  }
  TRY(round_run(comm, NULL));
  if (fits_round) {
    scan_records(&scan);
  } else {
    for (int64_t from = 0; from < plan->bytes; from += CHUNK) {
      TRY(scan_chunk(&scan, from, min64(from + CHUNK, plan->bytes)));
    }
    TRY(round_vote(comm, scan.overflowed, &scan.overflowed));
  }
  *finished = scan.overflowed ? 0 : plan->bytes;
  return STATUS_OK;
}
