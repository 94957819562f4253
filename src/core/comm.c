#include "core/comm.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "control/mpi_call.h"
#include "control/poison.h"
#include "core/sharing.h"

static struct comm *first;

struct comm *comm_first(void) {
  return first;
}

static status find_members(struct comm *comm) {
  comm->size = 1;
  if (comm->mpi != MPI_COMM_NULL) {
    MPI_TRY(MPI_Comm_set_errhandler, comm->mpi, MPI_ERRORS_RETURN);
    MPI_TRY(MPI_Comm_rank, comm->mpi, &comm->rank);
    MPI_TRY(MPI_Comm_size, comm->mpi, &comm->size);
  }
  comm->party.size = comm->size;
  comm->party.world_ranks = calloc((size_t)comm->size, sizeof(int32_t));
  if (comm->party.world_ranks == NULL) {
    return OUT_OF_MEMORY();
  }
  comm->party.world_ranks[comm->rank] = roster.rank;
  return comm->size == 1 ? STATUS_OK
                         : MPI_CALL(MPI_Allgather, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL,
                                    comm->party.world_ranks, 1, MPI_INT32_T, comm->mpi);
}

static status prepare_rounds(struct comm *comm) {
  const struct topology *topology = &comm->topology;
  /* A board takes 1 MiB for few ranks and at most 4, and a digest fits in one TCP message. */
  const int64_t widest = max64(topology->widest, 1);
  const int64_t share = max64(512 * KIB / widest, min64(2 * MIB / widest, 16 * KIB));
  comm->capacity = round_down(clamp64(share, KIB, 62 * KIB), CACHE_LINE);
  const int64_t digest_bytes = CACHE_LINE + comm->capacity;
  comm->digests =
      aligned_alloc(CACHE_LINE, (size_t)(2 * digest_bytes + exchange_buffer_bytes(comm->capacity)));
  if (comm->digests == NULL) {
    return OUT_OF_MEMORY();
  }
  comm->round.own = (struct digest *)comm->digests;
  comm->round.merged = (struct digest *)(comm->digests + digest_bytes);
  comm->exchange.buffers = comm->digests + 2 * digest_bytes;
  comm->exchange.link = (struct link){comm->mpi, topology->by_node, topology->position, comm->size};

  struct board board = board_for(topology->local_rank, topology->local_size, comm->capacity);
  TRY(sharing_open(comm, board_bytes(&board), &comm->board_region, NULL, NULL, comm->why_plain));
  comm->tuned = comm->board_region.start != NULL;
  if (comm->tuned) {
    board.memory = comm->board_region.start;
    comm->board = board;
    comm->exchange.link = comm_leaders(comm);
  }
  return STATUS_OK;
}

static status create(struct comm **comm, MPI_Comm mpi, uint64_t id, bool is_twin);

static status create_part(struct comm *comm, struct comm **part, int32_t color) {
  MPI_Comm mpi = MPI_COMM_NULL;
  MPI_TRY(MPI_Comm_split, comm->mpi, color, comm->rank, &mpi);
  const uint64_t name = part == &comm->between ? UINT64_MAX : (uint64_t)color;
  return mpi == MPI_COMM_NULL ? STATUS_OK
                              : create(part, mpi, hash_word(comm->party.id, name), comm->is_twin);
}

/* Made now, so that asking for one later involves no other rank. */
static status create_relatives(struct comm *comm) {
  const uint64_t alone = hash_word(hash_text(comm->party.id, "alone"), (uint64_t)comm->rank);
  if (comm->size == 1) {
    comm->within = comm->between = comm;
    return STATUS_OK;
  }
  if (comm->topology.nodes == 1) {
    comm->within = comm;
    return comm_is_leader(comm) ? comm_create(&comm->between, MPI_COMM_NULL, alone) : STATUS_OK;
  }
  if (comm->topology.widest == 1) {
    comm->between = comm;
    return comm_create(&comm->within, MPI_COMM_NULL, alone);
  }
  TRY(create_part(comm, &comm->within, comm->topology.node));
  return create_part(comm, &comm->between, comm_is_leader(comm) ? 0 : MPI_UNDEFINED);
}

/* Made now, so that neither starting a request nor asking for a handle waits. */
static status create_twin(struct comm *comm) {
  MPI_Comm mpi = MPI_COMM_NULL;
  if (comm->size == 1 || comm->is_twin) {
    comm->twin = comm;
    return STATUS_OK;
  }
  MPI_TRY(MPI_Comm_dup, comm->mpi, &comm->for_others);
  MPI_TRY(MPI_Comm_dup, comm->mpi, &mpi);
  return create(&comm->twin, mpi, hash_text(comm->party.id, "twin"), true);
}

static status set_up(struct comm *comm) {
  TRY(find_members(comm));
  TRY(topology_create(&comm->topology, &comm->party, comm->rank));
  TRY(prepare_rounds(comm));
  TRY(create_relatives(comm));
  return create_twin(comm);
}

static status create(struct comm **comm, MPI_Comm mpi, uint64_t id, bool is_twin) {
  *comm = malloc(sizeof **comm);
  if (*comm == NULL) {
    return poison(OUT_OF_MEMORY());
  }
  **comm = (struct comm){.party.id = id,
                         .mpi = mpi,
                         .for_others = MPI_COMM_NULL,
                         .call = "comm_split",
                         .backlog = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER},
                         .next = first,
                         .holders = 1,
                         .is_twin = is_twin};
  first = *comm;
  const status outcome = set_up(*comm);
  return outcome == STATUS_OK ? outcome : poison(outcome);
}

status comm_create(struct comm **comm, MPI_Comm mpi, uint64_t id) {
  return create(comm, mpi, id, false);
}

void comm_drop(struct comm *comm) {
  if (comm != NULL && --comm->holders == 0 && comm->released) {
    free(comm);
  }
}

void comm_stop_dispenser(struct comm *comm) {
  if (comm->dispenser.is_serving) {
    comm->dispenser.is_serving = false;
    pthread_join(comm->dispenser.server, NULL);
  }
}

static void stop_helper(struct backlog *backlog) {
  if (backlog->has_helper) {
    pthread_mutex_lock(&backlog->lock);
    backlog->is_stopping = true;
    pthread_cond_signal(&backlog->wake);
    pthread_mutex_unlock(&backlog->lock);
    pthread_join(backlog->helper, NULL);
  }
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
  stop_helper(&comm->backlog);
  comm_stop_dispenser(comm);
  TRY(release_relative(comm, comm->twin));
  TRY(release_relative(comm, comm->within));
  TRY(release_relative(comm, comm->between));
  for (int32_t i = 0; i < comm->split_count; i++) {
    comm_drop(((struct comm **)comm->splits.data)[i]);
  }
  struct comm **link = &first;
  while (*link != comm) {
    link = &(*link)->next;
  }
  *link = comm->next;
  comm->released = true;

  struct scratch *scratches[] = {&comm->lanes,  &comm->plain,          &comm->parts,
                                 &comm->heads,  &comm->abandoned_plan, &comm->folding,
                                 &comm->splits, &comm->backlog.skipped};
  for (size_t i = 0; i < sizeof scratches / sizeof(struct scratch *); i++) {
    scratch_free(scratches[i]);
  }
  region_unmap(&comm->board_region);
  region_unmap(&comm->ring_region);
  region_unmap(&comm->dispenser.region);
  topology_free(&comm->topology);
  free(comm->pair);
  free(comm->pair_steps);
  free(comm->relay);
  free(comm->digests);
  free(comm->party.world_ranks);
  TRY(comm->for_others == MPI_COMM_NULL ? STATUS_OK : MPI_CALL(MPI_Comm_free, &comm->for_others));
  return comm->mpi == MPI_COMM_NULL ? STATUS_OK : MPI_CALL(MPI_Comm_free, &comm->mpi);
}
