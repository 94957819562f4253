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
  comm->exchange.link =
      (struct link){&comm->carrier, topology->by_node, topology->position, comm->size};
  return STATUS_OK;
}

status comm_open(struct comm *comm) {
  const struct topology *topology = &comm->topology;
  struct board board = board_for(topology->local_rank, topology->local_size, comm->capacity);
  TRY(sharing_open(comm, board_bytes(&board), &comm->board_region, NULL, NULL, comm->why_plain));
  comm->is_open = true;
  board.memory = comm->board_region.start;
  comm->tuned &= board.memory != NULL;
  if (board.memory != NULL) {
    comm->board = board;
    comm->exchange.link = comm_leaders(comm, topology);
  }
  return STATUS_OK;
}

/* Which ranks a new communicator has: all of a party's, or some. */
struct selection {
  uint64_t id;
  const struct party *party;
  const int32_t *ranks; /* NULL for all */
  int32_t count;
};

/* Involves no other rank. The carrier's addresses are the party's; NULL where MPI numbers the ranks
 * as the new communicator does. */
static status create(struct comm **made, struct selection selection, struct carrier carrier) {
  struct comm *comm = *made = malloc(sizeof *comm);
  int32_t *tables = calloc(2 * (size_t)selection.count, sizeof *tables);
  if (comm == NULL || tables == NULL) {
    free(tables);
    return OUT_OF_MEMORY();
  }
  *comm = (struct comm){{selection.id, selection.count, tables},
                        .size = selection.count,
                        .carrier = {carrier.mpi, carrier.first_tag, tables + selection.count},
                        .for_others = MPI_COMM_NULL,
                        .call = "comm_split",
                        .tuned = true,
                        .within = comm,
                        .between = comm,
                        .twin = comm,
                        .backlog = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER},
                        .next = first,
                        .holders = 1};
  first = comm;
  for (int32_t rank = 0; rank < comm->size; rank++) {
    const int32_t old = selection.ranks == NULL ? rank : selection.ranks[rank];
    comm->party.world_ranks[rank] = selection.party->world_ranks[old];
    comm->carrier.addresses[rank] = carrier.addresses == NULL ? rank : carrier.addresses[old];
    comm->rank = comm->party.world_ranks[rank] == roster.rank ? rank : comm->rank;
  }
  TRY(topology_create(&comm->topology, &comm->party, comm->rank));
  return prepare_rounds(comm);
}

/* How far a relative's tags lie from its parent's. */
typedef enum { TWIN = TAGS, WITHIN = 2 * TAGS, BETWEEN = 4 * TAGS } relation;

static status create_family(struct comm *comm);

static status create_relative(struct comm *parent, struct comm **relative, relation kind,
                              const int32_t *ranks, int32_t count) {
  if (count == parent->size && kind != TWIN) {
    return STATUS_OK;
  }
  const uint64_t id = hash_word(hash_word(parent->party.id, kind), ranks == NULL ? 0 : ranks[0]);
  struct carrier carrier = parent->carrier;
  carrier.first_tag += (int32_t)kind;
  TRY(create(relative, (struct selection){id, &parent->party, ranks, count}, carrier));
  struct comm *comm = *relative;
  comm->is_twin = kind == TWIN;
  comm->tuned = parent->tuned;
  comm->is_open = !parent->tuned || count == 1;
  memcpy(comm->why_plain, parent->why_plain, REASON_BYTES);
  return comm->is_twin ? STATUS_OK : create_family(comm);
}

static status create_family(struct comm *comm) {
  const struct topology *topology = &comm->topology;
  if (comm->size == 1) {
    return STATUS_OK;
  }
  TRY(create_relative(comm, &comm->within, WITHIN,
                      topology->by_node + topology->position - topology->local_rank,
                      topology->local_size));
  if (comm_is_leader(comm)) {
    TRY(create_relative(comm, &comm->between, BETWEEN, topology->leaders, topology->nodes));
  } else {
    comm->between = NULL;
  }
  return create_relative(comm, &comm->twin, TWIN, NULL, comm->size);
}

static status set_up(struct comm **comm, struct selection selection, MPI_Comm mpi) {
  if (mpi != MPI_COMM_NULL) {
    MPI_TRY(MPI_Comm_set_errhandler, mpi, MPI_ERRORS_RETURN);
  }
  TRY(create(comm, selection, (struct carrier){.mpi = mpi}));
  TRY(comm_open(*comm));
  TRY(comm_expose(*comm));
  return create_family(*comm);
}

status comm_create(struct comm **comm, MPI_Comm mpi, struct party party) {
  const status outcome = set_up(comm, (struct selection){party.id, &party, NULL, party.size}, mpi);
  return outcome == STATUS_OK ? outcome : poison(outcome);
}

/* Of some ranks, or of all for NULL. */
static status create_mpi(const struct comm *comm, const int32_t *ranks, int32_t count,
                         MPI_Comm *mpi) {
  const struct carrier *carrier = &comm->carrier;
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group own = MPI_GROUP_NULL;
  MPI_Group chosen = MPI_GROUP_NULL;
  MPI_TRY(MPI_Comm_group, carrier->mpi, &all);
  MPI_TRY(MPI_Group_incl, all, comm->size, carrier->addresses, &own);
  TRY(ranks == NULL ? STATUS_OK : MPI_CALL(MPI_Group_incl, own, count, ranks, &chosen));
  MPI_TRY(MPI_Comm_create_group, carrier->mpi, ranks == NULL ? own : chosen,
          carrier->first_tag + TAG_CREATE, mpi);
  TRY(ranks == NULL ? STATUS_OK : MPI_CALL(MPI_Group_free, &chosen));
  MPI_TRY(MPI_Group_free, &own);
  return MPI_CALL(MPI_Group_free, &all);
}

status comm_create_part(struct comm **part, const struct comm *parent, uint64_t id,
                        const int32_t *ranks, int32_t count) {
  MPI_Comm mpi = MPI_COMM_NULL;
  TRY(count == 1 ? STATUS_OK : create_mpi(parent, ranks, count, &mpi));
  const status outcome = set_up(part, (struct selection){id, &parent->party, ranks, count}, mpi);
  return outcome == STATUS_OK ? outcome : poison(outcome);
}

status comm_expose(struct comm *comm) {
  return comm_is_exposed(comm) ? STATUS_OK : create_mpi(comm, NULL, 0, &comm->for_others);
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

  struct scratch *scratches[] = {&comm->lanes,          &comm->parts,   &comm->heads,
                                 &comm->abandoned_plan, &comm->folding, &comm->splits,
                                 &comm->backlog.skipped};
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
  const bool owns_carrier = comm->carrier.first_tag == 0 && comm->carrier.mpi != MPI_COMM_NULL;
  return owns_carrier ? MPI_CALL(MPI_Comm_free, &comm->carrier.mpi) : STATUS_OK;
}
