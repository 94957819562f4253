#include "core/create.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "control/mpi_call.h"
#include "control/poison.h"
#include "core/backlog.h"
#include "core/node_memory.h"
#include "core/round.h"

/* Which ranks a new communicator has: all of a party's, or some. */
struct selection {
  uint64_t id;
  const struct party *party;
  const int32_t *ranks; /* NULL for all */
  int32_t count;
};

/* Involves no other rank. `carrier.addresses` is indexed by the party's ranks, and is NULL if
 * MPI numbers the ranks as the new communicator does. */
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

                        .holders = 1};

  for (int32_t rank = 0; rank < comm->size; rank++) {
    const int32_t old = selection.ranks == NULL ? rank : selection.ranks[rank];
    comm->party.world_ranks[rank] = selection.party->world_ranks[old];
    comm->carrier.addresses[rank] = carrier.addresses == NULL ? rank : carrier.addresses[old];
    comm->rank = comm->party.world_ranks[rank] == roster.rank ? rank : comm->rank;
  }
  TRY(topology_create(&comm->topology, &comm->party, comm->rank));
  TRY(round_create(comm));
  TRY(backlog_create(comm));
  comm_add_to_list(comm);
  return STATUS_OK;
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
  TRY(node_memory_for_rounds(*comm));
  TRY(comm_expose(*comm));
  return create_family(*comm);
}

status comm_create(struct comm **comm, MPI_Comm mpi, struct party party) {
  return poison_on_failure(
      set_up(comm, (struct selection){party.id, &party, NULL, party.size}, mpi));
}

/* Makes an MPI communicator of some ranks, or of all if `ranks` is NULL. */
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

status comm_create_child(struct comm **child, const struct comm *parent, uint64_t id,
                         const int32_t *ranks, int32_t count) {
  MPI_Comm mpi = MPI_COMM_NULL;
  TRY(count == 1 ? STATUS_OK : create_mpi(parent, ranks, count, &mpi));
  return poison_on_failure(
      set_up(child, (struct selection){id, &parent->party, ranks, count}, mpi));
}

status comm_expose(struct comm *comm) {
  return comm_is_exposed(comm) ? STATUS_OK : create_mpi(comm, NULL, 0, &comm->for_others);
}
