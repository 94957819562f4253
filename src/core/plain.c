#include "core/plain.h"

#include <stddef.h>

#include "base/meter.h"
#include "control/mpi_call.h"

#define WINDOW (256 * KIB)

/* Starts a non-blocking collective and waits for it, so that stalls are still reported. */
#define COLLECTIVE(comm, function, ...)                                                            \
  do {                                                                                             \
    MPI_Request request = MPI_REQUEST_NULL;                                                        \
    MPI_TRY(function, __VA_ARGS__, &request);                                                      \
    TRY(wait_for_requests(comm_occasion(comm), &request, 1));                                      \
  } while (0)

/* A window of a reduction travels as one MPI element, so that the op sees all of it. */
struct window {
  uint64_t party;
  uint64_t overflowed;
  alignas(16) uint8_t data[WINDOW];
};

struct workspace {
  struct window windows[2];
  int counts[]; /* and displacements, for a node's ranks or for the nodes */
};

/* An MPI op takes no context, so it looks its own up. Guarded by the MPI lock, as ops are. */
static struct reducing {
  uint64_t party;
  const struct plan *plan;
  int64_t from, to;
  struct reducing *next;
} * reductions;

status plain_prepare(struct comm *comm) {
  return scratch_reserve(&comm->plain,
                         (int64_t)(sizeof(struct workspace) + 2 * sizeof(int) * comm->size));
}

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature. */
static void combine(void *in, void *in_out, int *count, MPI_Datatype *type) {
  const struct window *other = in;
  struct window *total = in_out;
  const struct reducing *own = reductions;
  (void)type;
  while (*count > 0 && own != NULL && own->party != total->party) {
    own = own->next;
  }
  if (*count > 0 && own != NULL) {
    total->overflowed |= other->overflowed;
    total->overflowed |=
        plan_combine(own->plan, own->from, own->to, total->data, total->data, other->data);
  }
}

static void set_registered(struct reducing *reducing, bool registered) {
  mpi_lock();
  struct reducing **link = &reductions;
  while (*link != NULL && *link != reducing) {
    link = &(*link)->next;
  }
  *link = registered ? reducing : reducing->next;
  mpi_unlock(MPI_SUCCESS, "");
}

static bool has_peers(const struct comm *stage) { return stage != NULL && stage->size > 1; }

static status reduce_window(struct comm *comm, struct window **window, MPI_Datatype type,
                            MPI_Op op) {
  struct window *windows = ((struct workspace *)comm->plain.data)->windows;
  int32_t at = 0;
  if (has_peers(comm->within)) {
    COLLECTIVE(comm, MPI_Ireduce, &windows[at], &windows[!at], 1, type, op, 0, comm->within->mpi);
    at = !at;
  }
  if (has_peers(comm->between)) {
    const double started = meter_start();
    COLLECTIVE(comm, MPI_Iallreduce, &windows[at], &windows[!at], 1, type, op, comm->between->mpi);
    meter_stop(&meter.on_network, started);
    at = !at;
  }
  if (has_peers(comm->within)) {
    COLLECTIVE(comm, MPI_Ibcast, &windows[at], 1, type, 0, comm->within->mpi);
  }
  *window = &windows[at];
  return STATUS_OK;
}

static status reduce_typed(struct comm *comm, struct window **window, int64_t bytes) {
  if (comm->size == 1) {
    return STATUS_OK;
  }
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Op op = MPI_OP_NULL;
  const int64_t words = divide_up((int64_t)offsetof(struct window, data) + bytes, 8);
  MPI_TRY(MPI_Type_contiguous, (int)words, MPI_UINT64_T, &type);
  MPI_TRY(MPI_Type_commit, &type);
  /* Declared not to commute, so that MPI combines in one order on every rank. */
  MPI_TRY(MPI_Op_create, combine, 0, &op);
  TRY(reduce_window(comm, window, type, op));
  MPI_TRY(MPI_Op_free, &op);
  return MPI_CALL(MPI_Type_free, &type);
}

status plain_reduce(struct comm *comm, const struct plan *plan, int64_t *finished) {
  struct reducing reducing = {comm->party.id, plan, 0, 0, NULL};
  status outcome = STATUS_OK;
  set_registered(&reducing, true);
  while (reducing.from < plan->bytes) {
    struct window *window = ((struct workspace *)comm->plain.data)->windows;
    reducing.to = min64(reducing.from + WINDOW, plan->bytes);
    window->party = comm->party.id;
    window->overflowed = false;
    plan_load(plan, reducing.from, reducing.to, window->data);
    outcome = reduce_typed(comm, &window, reducing.to - reducing.from);
    if (outcome != STATUS_OK || window->overflowed) {
      break;
    }
    plan_finish(plan, reducing.from, reducing.to, window->data);
    reducing.from = reducing.to;
  }
  set_registered(&reducing, false);
  *finished = reducing.from;
  return outcome;
}

/* The parcels that have bytes in one window of their stream. */
struct stretch {
  struct parcel *first;
  int64_t skipped; /* bytes of the first that earlier windows took */
  int64_t bytes;
};

struct overlap {
  struct parcel *parcel;
  int64_t at, bytes; /* in the window */
};

/* Steps `overlap`, which starts zeroed, through a stretch. It stays on the last one. */
static bool next_overlap(struct stretch stretch, struct overlap *overlap) {
  const int64_t at = overlap->at + overlap->bytes;
  if (at == stretch.bytes) {
    return false;
  }
  struct parcel *parcel = overlap->parcel == NULL ? stretch.first : overlap->parcel + 1;
  const int64_t unsent = parcel->bytes - (parcel == stretch.first ? stretch.skipped : 0);
  *overlap = (struct overlap){parcel, at, min64(unsent, stretch.bytes - at)};
  return true;
}

/* How much of the window each rank of this node, or each node, contributes, and where. */
static void count_shares(const struct comm *comm, struct stretch stretch, bool by_node, int *counts,
                         int *starts) {
  const struct topology *topology = &comm->topology;
  memset(counts, 0, 2 * sizeof(int) * (size_t)comm->size);
  for (struct overlap overlap = {0}; next_overlap(stretch, &overlap);) {
    const struct parcel *parcel = overlap.parcel;
    const int32_t sender = by_node ? parcel->from_node : topology->local_rank_of[parcel->from];
    if (by_node || parcel->from_node == topology->node) {
      starts[sender] = counts[sender] == 0 ? (int)overlap.at : starts[sender];
      counts[sender] += (int)overlap.bytes;
    }
  }
}

static status move_window(struct comm *comm, struct stretch stretch, uint8_t *data) {
  int *counts = ((struct workspace *)comm->plain.data)->counts;
  int *starts = counts + comm->size;
  if (has_peers(comm->within)) {
    const int32_t self = comm->topology.local_rank;
    count_shares(comm, stretch, false, counts, starts);
    COLLECTIVE(comm, MPI_Igatherv, self == 0 ? MPI_IN_PLACE : data + starts[self], counts[self],
               MPI_BYTE, data, counts, starts, MPI_BYTE, 0, comm->within->mpi);
  }
  if (has_peers(comm->between)) {
    count_shares(comm, stretch, true, counts, starts);
    const double started = meter_start();
    COLLECTIVE(comm, MPI_Iallgatherv, MPI_IN_PLACE, 0, MPI_BYTE, data, counts, starts, MPI_BYTE,
               comm->between->mpi);
    meter_stop(&meter.on_network, started);
  }
  if (has_peers(comm->within)) {
    COLLECTIVE(comm, MPI_Ibcast, data, (int)stretch.bytes, MPI_BYTE, 0, comm->within->mpi);
  }
  return STATUS_OK;
}

status plain_move(struct comm *comm, struct parcel *parcels, int64_t count) {
  uint8_t *data = ((struct workspace *)comm->plain.data)->windows[0].data;
  struct stretch stretch = {parcels, 0, 0};
  int64_t left = 0;
  for (int64_t i = 0; i < count; i++) {
    left += parcels[i].bytes;
  }
  for (; left > 0; left -= stretch.bytes) {
    stretch.bytes = min64(WINDOW, left);
    for (struct overlap sent = {0}; next_overlap(stretch, &sent);) {
      if (sent.parcel->source.span != NULL) {
        cursor_read(&sent.parcel->source, data + sent.at, sent.bytes);
      }
    }
    TRY(move_window(comm, stretch, data));
    struct overlap last = {0};
    while (next_overlap(stretch, &last)) {
      cursor_write(&last.parcel->sink, data + last.at, last.bytes);
    }
    stretch.skipped = last.bytes + (last.parcel == stretch.first ? stretch.skipped : 0);
    stretch.first = last.parcel;
  }
  return STATUS_OK;
}
