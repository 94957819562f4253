#include "core/adopt.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "control/mpi_call.h"
#include "control/wait.h"
#include "core/create.h"

/* By default MPI ends the job on a bad handle, so errors are made to return while it is tested. */
static bool is_intracommunicator(MPI_Comm mpi) {
  const MPI_Comm blamed[] = {MPI_COMM_WORLD, MPI_COMM_SELF};
  MPI_Errhandler handlers[2];
  int is_inter = 0;
  mpi_lock();
  for (int32_t i = 0; i < 2; i++) {
    MPI_Comm_get_errhandler(blamed[i], &handlers[i]);
    MPI_Comm_set_errhandler(blamed[i], MPI_ERRORS_RETURN);
  }
  const bool is_valid = mpi != MPI_COMM_NULL && MPI_Comm_test_inter(mpi, &is_inter) == MPI_SUCCESS;
  for (int32_t i = 0; i < 2; i++) {
    MPI_Comm_set_errhandler(blamed[i], handlers[i]);
    MPI_Errhandler_free(&handlers[i]);
  }
  mpi_unlock(MPI_SUCCESS, "");
  return is_valid && !is_inter;
}

static status find_party(MPI_Comm mpi, struct party *party) {
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Group world = MPI_GROUP_NULL;
  MPI_TRY(MPI_Comm_group, mpi, &group);
  MPI_TRY(MPI_Comm_group, roster.mpi, &world);
  bool is_ours = true;
  for (int32_t rank = 0; rank < party->size; rank++) {
    MPI_TRY(MPI_Group_translate_ranks, group, 1, &rank, world, &party->world_ranks[rank]);
    is_ours &= party->world_ranks[rank] != MPI_UNDEFINED;
  }
  party->id = hash_bytes(0, party->world_ranks, party->size * (int64_t)sizeof(int32_t));
  MPI_TRY(MPI_Group_free, &group);
  MPI_TRY(MPI_Group_free, &world);
  return is_ours ? STATUS_OK
                 : FAIL(STATUS_BAD_ARGUMENT, "`handle` includes processes of another job.");
}

static status duplicate(MPI_Comm mpi, struct party *party, struct comm **comm) {
  static uint64_t adopted;
  static MPI_Comm copy;
  MPI_Request request = MPI_REQUEST_NULL;
  TRY(find_party(mpi, party));
  MPI_TRY(MPI_Comm_idup, mpi, &copy, &request);
  TRY(wait_for_requests((struct occasion){party, 0, "comm_from_handle"}, &request, 1));
  party->id = hash_word(party->id, ++adopted);
  MPI_TRY(MPI_Bcast, &party->id, 1, MPI_UINT64_T, 0, copy);
  return comm_create(comm, copy, *party);
}

status comm_adopt(int handle, struct comm **comm) {
  MPI_Comm mpi = MPI_Comm_f2c(handle);
  struct party party = {0};
  if (!is_intracommunicator(mpi)) {
    return FAIL(STATUS_BAD_ARGUMENT, "`handle` does not name an intracommunicator.");
  }
  MPI_TRY(MPI_Comm_size, mpi, &party.size);
  party.world_ranks = calloc((size_t)party.size, sizeof(int32_t));
  const status outcome = party.world_ranks == NULL ? OUT_OF_MEMORY() : duplicate(mpi, &party, comm);
  free(party.world_ranks);
  return outcome;
}
