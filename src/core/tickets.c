#include "core/tickets.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "control/poison.h"
#include "control/watchdog.h"
#include "core/node_memory.h"

struct dispenser {
  struct region region;
  _Atomic int64_t unshared[2]; /* the counters, where there is no region */
  _Atomic bool is_serving;
  pthread_t server;
  int64_t asked[2], answer; /* MPI may still hold these after a wait has failed */
};

static _Atomic int64_t *counters_of(struct dispenser *dispenser) {
  return dispenser->region.start != NULL ? (_Atomic int64_t *)dispenser->region.start
                                         : dispenser->unshared;
}

static int64_t act(struct dispenser *dispenser, int64_t action, int64_t amount) {
  _Atomic int64_t *tally = counters_of(dispenser) + action;
  if (action == TICKETS_DRAW) {
    return atomic_fetch_add(tally, amount);
  }
  int64_t before = *tally;
  while (before < amount && !atomic_compare_exchange_weak(tally, &before, amount)) {
  }
  return before;
}

bool tickets_are_near(const struct comm *comm) {
  return comm->rank == 0 || (comm->topology.node == 0 && comm->dispenser->region.start != NULL);
}

static status answer(struct comm *comm, struct waiter *wait) {
  const struct link link = comm_link(comm);
  int32_t asker = NO_RANK;
  TRY(link_probe(&link, TAG_DRAW, &asker));
  if (asker == NO_RANK) {
    return wait_pause(wait);
  }
  int64_t question[2] = {0};
  MPI_Request request = MPI_REQUEST_NULL;
  TRY(link_receive(&link, asker, TAG_DRAW, question, sizeof question, &request));
  TRY(wait_for_requests(wait->occasion, &request, 1));
  const int64_t before = act(comm->dispenser, question[0], question[1]);
  wait_progressed(wait);
  TRY(link_send(&link, asker, TAG_TICKET, &before, sizeof before, false, &request));
  return wait_for_requests(wait->occasion, &request, 1);
}

static void *serve(void *argument) {
  struct comm *comm = argument;
  struct waiter wait = {0};
  wait_in_background();
  while (comm->dispenser->is_serving && answer(comm, &wait) == STATUS_OK) {
  }
  return NULL;
}

status tickets_open(struct comm *comm, struct intent intent, bool threaded, bool *usable) {
  if (comm->dispenser == NULL && (comm->dispenser = calloc(1, sizeof *comm->dispenser)) == NULL) {
    return poison(OUT_OF_MEMORY());
  }
  struct dispenser *dispenser = comm->dispenser;
  char why_not[REASON_BYTES];
  intent.flags = DIGEST_CONTINUES;
  TRY(round_meet(comm, intent));
  tickets_close(comm);
  if (dispenser->region.start == NULL) {
    TRY(node_memory_open(comm, CACHE_LINE, &dispenser->region, NULL, NULL, why_not));
  }
  const bool all_near =
      comm->size == 1 || (comm->topology.nodes == 1 && dispenser->region.start != NULL);
  bool failed = !all_near && !threaded;
  if (comm->rank == 0) {
    counters_of(dispenser)[TICKETS_DRAW] = counters_of(dispenser)[TICKETS_MARK] = 0;
    dispenser->is_serving = !all_near && threaded;
    if (dispenser->is_serving && start_quiet_thread(&dispenser->server, serve, comm) != STATUS_OK) {
      dispenser->is_serving = false;
      failed = true;
    }
  }
  TRY(round_vote(comm, failed, &failed));
  *usable = !failed;
  return STATUS_OK;
}

status tickets_use(struct comm *comm, ticket_action action, int64_t amount, int64_t *before) {
  struct dispenser *dispenser = comm->dispenser;
  if (tickets_are_near(comm)) {
    *before = act(dispenser, action, amount);
    return STATUS_OK;
  }
  const struct link root = comm_link(comm);
  const struct party party = {hash_word(hash_text(comm->party.id, "draw"), (uint64_t)comm->rank), 1,
                              comm->party.world_ranks};
  MPI_Request requests[2];
  dispenser->asked[0] = action;
  dispenser->asked[1] = amount;
  TRY(link_receive(&root, 0, TAG_TICKET, &dispenser->answer, sizeof(int64_t), &requests[0]));
  TRY(link_send(&root, 0, TAG_DRAW, dispenser->asked, sizeof dispenser->asked, false,
                &requests[1]));
  TRY(wait_for_requests((struct occasion){&party, 0, "spmd_lapply"}, requests, 2));
  *before = dispenser->answer;
  return STATUS_OK;
}

void tickets_close(struct comm *comm) {
  if (comm->dispenser != NULL && comm->dispenser->is_serving) {
    comm->dispenser->is_serving = false;
    pthread_join(comm->dispenser->server, NULL);
  }
}

void tickets_release(struct comm *comm) {
  if (comm->dispenser != NULL) {
    tickets_close(comm);
    region_unmap(&comm->dispenser->region);
    free(comm->dispenser);
    comm->dispenser = NULL;
  }
}
