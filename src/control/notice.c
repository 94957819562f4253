#include "control/notice.h"

#include <stdlib.h>

#include "control/mpi_call.h"

/* A notice may wait for hours for a rank that is computing, so its memory is kept here. */
struct outgoing {
  struct notice notice;
  MPI_Request request;
  struct outgoing *next;
};

static MPI_Comm channel;
static bool is_open;
static struct outgoing *outgoing;

status notices_open(void) {
  MPI_TRY(MPI_Comm_dup, MPI_COMM_WORLD, &channel);
  MPI_TRY(MPI_Comm_set_errhandler, channel, MPI_ERRORS_RETURN);
  is_open = true;
  return STATUS_OK;
}

status notice_send(int32_t world_rank, struct notice notice) {
  struct outgoing *message = malloc(sizeof *message);
  if (message == NULL) {
    return OUT_OF_MEMORY();
  }
  *message = (struct outgoing){notice, MPI_REQUEST_NULL, outgoing};
  outgoing = message;
  /* Synchronous, so that completion proves receipt. */
  return MPI_CALL(MPI_Issend, &message->notice, sizeof notice, MPI_BYTE, world_rank, 0, channel,
                  &message->request);
}

static status forget_delivered(void) {
  int delivered = 1;
  while (outgoing != NULL && delivered) {
    MPI_TRY(MPI_Test, &outgoing->request, &delivered, MPI_STATUS_IGNORE);
    if (delivered) {
      struct outgoing *next = outgoing->next;
      free(outgoing);
      outgoing = next;
    }
  }
  return STATUS_OK;
}

status notice_receive(struct notice *notice, bool *received) {
  int arrived = 0;
  if (is_open) {
    TRY(forget_delivered());
    MPI_TRY(MPI_Iprobe, MPI_ANY_SOURCE, 0, channel, &arrived, MPI_STATUS_IGNORE);
  }
  if (arrived) {
    MPI_TRY(MPI_Recv, notice, sizeof *notice, MPI_BYTE, MPI_ANY_SOURCE, 0, channel,
            MPI_STATUS_IGNORE);
  }
  *received = arrived;
  return STATUS_OK;
}

status notices_close(void) {
  struct notice ignored;
  bool received = false;
  while (outgoing != NULL) {
    TRY(notice_receive(&ignored, &received));
  }
  MPI_Request everyone_done = MPI_REQUEST_NULL;
  MPI_TRY(MPI_Ibarrier, channel, &everyone_done);
  for (int done = 0; !done;) {
    TRY(notice_receive(&ignored, &received));
    MPI_TRY(MPI_Test, &everyone_done, &done, MPI_STATUS_IGNORE);
  }
  is_open = false;
  return MPI_CALL(MPI_Comm_free, &channel);
}
