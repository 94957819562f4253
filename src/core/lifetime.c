#include "core/lifetime.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "control/mpi_call.h"
#include "control/poison.h"
#include "core/backlog.h"
#include "core/create.h"
#include "core/pair.h"
#include "core/reduce.h"
#include "core/tickets.h"
#include "core/transfer.h"

struct children {
  int32_t count;
  struct comm *of_split[]; /* NULL where this rank got none; then a byte for each, to work in */
};

int32_t comm_child_count(const struct comm *comm) {
  return comm->children == NULL ? 0 : comm->children->count;
}

static status make_room_for_child(struct comm *comm) {
  const int32_t count = comm_child_count(comm);
  struct children *children =
      realloc(comm->children, sizeof *children + ((size_t)count + 1) * (sizeof(struct comm *) + 1));
  if (children == NULL) {
    return OUT_OF_MEMORY();
  }
  children->count = count;
  comm->children = children;
  return STATUS_OK;
}

static bool is_unused(const struct comm *child) {
  return child == NULL || child->released || (child->holders == 1 && backlog_is_empty(child->twin));
}

static status release_unused(struct comm *comm, struct intent intent) {
  struct children *children = comm->children;
  uint8_t *unused = (uint8_t *)(children->of_split + children->count + 1);
  for (int32_t i = 0; i < children->count; i++) {
    unused[i] = is_unused(children->of_split[i]);
  }
  struct vector on_all_ranks =
      vector_in_place((struct reduction){.op = OP_BAND}, TYPE_RAW, unused, children->count);
  intent.flags = DIGEST_CONTINUES;
  TRY(comm_reduce_vectors(comm, intent, &on_all_ranks, 1));
  TRY(round_confirm(comm));
  children->count = 0;
  for (int64_t i = 0; i < on_all_ranks.count; i++) {
    struct comm *child = children->of_split[i];
    if (!unused[i]) {
      children->of_split[children->count++] = child;
    } else if (child != NULL) {
      TRY(comm_release(child));
      comm_drop(child);
    }
  }
  return STATUS_OK;
}

status comm_split(struct comm *comm, struct intent intent, const int32_t *ranks, int32_t count,
                  struct comm **child) {
  TRY(poison_on_failure(make_room_for_child(comm)));
  TRY(release_unused(comm, intent));
  *child = NULL;
  if (count > 0) {
    const uint64_t id = hash_word(
        hash_word(hash_text(comm->party.id, "split"), comm->round->number), (uint64_t)ranks[0]);
    TRY(comm_create_child(child, comm, id, ranks, count));
  }
  comm->children->of_split[comm->children->count++] = *child;
  return STATUS_OK;
}

static status release_relative(const struct comm *comm, struct comm *relative) {
  if (relative != NULL && relative != comm) {
    TRY(comm_release(relative));
    comm_drop(relative);
  }
  return STATUS_OK;
}

status comm_release(struct comm *comm) {
  if (comm->released) {
    return STATUS_OK;
  }
  /* These two have threads, which use the rest. */
  backlog_release(comm);
  tickets_release(comm);
  TRY(release_relative(comm, comm->twin));
  TRY(release_relative(comm, comm->within));
  TRY(release_relative(comm, comm->between));
  for (int32_t i = 0; i < comm_child_count(comm); i++) {
    comm_drop(comm->children->of_split[i]);
  }
  free(comm->children);
  comm->children = NULL;
  comm_mark_released(comm);
  pairs_release(comm);
  deliveries_release(comm);
  transfers_release(comm);
  round_release(comm);
  topology_free(&comm->topology);
  free(comm->party.world_ranks);
  TRY(comm->for_others == MPI_COMM_NULL ? STATUS_OK : MPI_CALL(MPI_Comm_free, &comm->for_others));
  const bool owns_carrier = comm->carrier.first_tag == 0 && comm->carrier.mpi != MPI_COMM_NULL;
  return owns_carrier ? MPI_CALL(MPI_Comm_free, &comm->carrier.mpi) : STATUS_OK;
}
