#include "core/tickets.h"

#include <stddef.h>

#include "base/numbers.h"
#include "control/mpi_call.h"
#include "core/sharing.h"

static _Atomic int64_t *counter_of(struct dispenser *dispenser) {
  return dispenser->region.start != NULL ? (_Atomic int64_t *)dispenser->region.start
                                         : &dispenser->unshared;
}

bool tickets_are_near(const struct comm *comm) {
  return comm->rank == 0 || (comm->topology.node == 0 && comm->dispenser.region.start != NULL);
}

static status answer(struct comm *comm, struct wait *wait) {
  MPI_Status from;
  int asked = 0;
  MPI_TRY(MPI_Iprobe, MPI_ANY_SOURCE, TAG_DRAW, comm->mpi, &asked, &from);
  if (!asked) {
    return wait_pause(wait);
  }
  int64_t number = 0;
  MPI_TRY(MPI_Recv, &number, 1, MPI_INT64_T, from.MPI_SOURCE, TAG_DRAW, comm->mpi,
          MPI_STATUS_IGNORE);
  number = atomic_fetch_add(counter_of(&comm->dispenser), number);
  wait_progressed(wait);
  return MPI_CALL(MPI_Send, &number, 1, MPI_INT64_T, from.MPI_SOURCE, TAG_TICKET, comm->mpi);
}

static void serve(struct task *task) {
  struct comm *comm = (struct comm *)((char *)task - offsetof(struct comm, dispenser.task));
  struct wait wait = {0};
  while (comm->dispenser.is_serving && answer(comm, &wait) == STATUS_OK) {
  }
}

status tickets_open(struct comm *comm, struct intent intent, bool threaded, bool *usable) {
  struct dispenser *dispenser = &comm->dispenser;
  char why_not[REASON_BYTES];
  TRY(round_meet(comm, intent));
  comm_stop_dispenser(comm);
  if (dispenser->region.start == NULL) {
    TRY(sharing_open(comm, CACHE_LINE, &dispenser->region, NULL, why_not));
  }
  const bool all_near =
      comm->size == 1 || (comm->topology.nodes == 1 && dispenser->region.start != NULL);
  bool failed = !all_near && !threaded;
  if (comm->rank == 0) {
    *counter_of(dispenser) = 0;
    dispenser->is_serving = !all_near && threaded;
    dispenser->task.run = serve;
    failed |=
        dispenser->is_serving && worker_submit(&dispenser->worker, &dispenser->task) != STATUS_OK;
  }
  TRY(round_vote(comm, failed, &failed));
  *usable = !failed;
  return STATUS_OK;
}

status tickets_draw(struct comm *comm, int64_t count, int64_t *first) {
  struct dispenser *dispenser = &comm->dispenser;
  if (tickets_are_near(comm)) {
    *first = atomic_fetch_add(counter_of(dispenser), count);
    return STATUS_OK;
  }
  const struct link root = {comm->mpi, (const int32_t[]){0}, 0, 1};
  const struct party party = {hash_word(hash_text(comm->party.id, "draw"), (uint64_t)comm->rank), 1,
                              comm->party.world_ranks};
  MPI_Request requests[2];
  dispenser->asked = count;
  TRY(link_receive(&root, 0, TAG_TICKET, &dispenser->drawn, sizeof(int64_t), &requests[0]));
  TRY(link_send(&root, 0, TAG_DRAW, &dispenser->asked, sizeof(int64_t), false, &requests[1]));
  TRY(wait_for_requests((struct occasion){&party, 0, "spmd_lapply"}, requests, 2));
  *first = dispenser->drawn;
  return STATUS_OK;
}
