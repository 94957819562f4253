#include "team/mpi_line.h"

#include "base/numbers.h"
#include "control/mpi_call.h"
#include "control/wait.h"
#include "team/envelope.h"

static const double DISMISSAL_SECONDS = 5;

static MPI_Comm line;
static bool is_dismissed;
static int next_sender, next_bytes;

status mpi_line_open(bool is_manager) {
  MPI_TRY(MPI_Comm_split, MPI_COMM_WORLD, 0, is_manager, &line);
  return MPI_CALL(MPI_Comm_set_errhandler, line, MPI_ERRORS_RETURN);
}

static status complete(MPI_Request *request) {
  struct waiter wait = {.is_idle = true};
  for (int done = 0;;) {
    MPI_TRY(MPI_Test, request, &done, MPI_STATUS_IGNORE);
    if (done) {
      return STATUS_OK;
    }
    TRY(wait_pause(&wait));
  }
}

status mpi_line_send(int32_t to, const void *chunk, int64_t bytes) {
  MPI_Request request = MPI_REQUEST_NULL;
  TRY(is_dismissed ? FAIL(STATUS_UNUSABLE, "The job has been finalized.") : STATUS_OK);
  MPI_TRY(MPI_Isend, chunk, (int)bytes, MPI_BYTE, to, 0, line, &request);
  return complete(&request);
}

status mpi_line_peek(int64_t *bytes) {
  MPI_Status from;
  int arrived = 0;
  *bytes = NO_CHUNK;
  TRY(is_dismissed ? STATUS_OK : MPI_CALL(MPI_Iprobe, MPI_ANY_SOURCE, 0, line, &arrived, &from));
  if (arrived) {
    MPI_TRY(MPI_Get_count, &from, MPI_BYTE, &next_bytes);
    next_sender = from.MPI_SOURCE;
    *bytes = next_bytes;
  }
  return STATUS_OK;
}

status mpi_line_take(void *chunk) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_TRY(MPI_Irecv, chunk, next_bytes, MPI_BYTE, next_sender, 0, line, &request);
  return complete(&request);
}

/* A rank that is still sending an answer can leave only once that is taken. */
static status drop_chunk(void) {
  static uint8_t chunk[CHUNK_BYTES];
  int64_t bytes = 0;
  TRY(mpi_line_peek(&bytes));
  return bytes == NO_CHUNK ? STATUS_OK : mpi_line_take(chunk);
}

static status dismiss(int *has_left) {
  MPI_Request request = MPI_REQUEST_NULL;
  int ranks = 0;
  MPI_TRY(MPI_Comm_rank, line, &ranks);
  for (int32_t rank = 0; rank < ranks; rank++) {
    MPI_TRY(MPI_Isend, NULL, 0, MPI_BYTE, rank, 0, line, &request);
    MPI_TRY(MPI_Request_free, &request);
  }
  MPI_TRY(MPI_Ibarrier, line, &request);
  for (struct waiter wait = {.is_idle = true}; !*has_left && wait.waited < DISMISSAL_SECONDS;) {
    TRY(drop_chunk());
    TRY(wait_pause(&wait));
    MPI_TRY(MPI_Test, &request, has_left, MPI_STATUS_IGNORE);
  }
  return STATUS_OK;
}

bool mpi_line_dismiss(void) {
  int has_left = 0;
  const status outcome = dismiss(&has_left);
  is_dismissed = true;
  return outcome == STATUS_OK && has_left;
}

status mpi_line_leave(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_TRY(MPI_Ibarrier, line, &request);
  return complete(&request);
}
