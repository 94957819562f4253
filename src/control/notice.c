#include "control/notice.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "control/mpi_call.h"
#include "control/roster.h"

static MPI_Comm channel;
static bool is_open;
static int64_t sent;

/* Either end may compute for hours while a notice is on its way, so its memory is kept here. */
static struct notice *outgoing, *incoming;

status notices_open(void) {
  MPI_TRY(MPI_Comm_dup, roster.mpi, &channel);
  MPI_TRY(MPI_Comm_set_errhandler, channel, MPI_ERRORS_RETURN);
  is_open = true;
  return STATUS_OK;
}

static struct notice *add_notice(struct notice **list, int32_t sender, int32_t kind,
                                 int64_t bytes) {
  struct notice *notice = malloc(sizeof *notice + (size_t)bytes);
  if (notice != NULL) {
    *notice = (struct notice){*list, MPI_REQUEST_NULL, sender, kind};
    *list = notice;
  }
  return notice;
}

status notice_send(int32_t world_rank, int32_t kind, const void *body, int64_t bytes) {
  struct notice *notice = add_notice(&outgoing, world_rank, kind, bytes);
  if (notice == NULL) {
    return OUT_OF_MEMORY();
  }
  sent++;
  /* Synchronous, so that completion proves receipt. */
  return MPI_CALL(MPI_Issend, memcpy(notice->body, body, (size_t)bytes), (int)bytes, MPI_BYTE,
                  world_rank, kind, channel, &notice->request);
}

int64_t notices_sent(void) { return sent; }

/* Moves `link` on to the next notice that has reached its end, and takes that off the list. */
static status take_complete(struct notice ***link, struct notice **notice) {
  for (int done = 0; (*notice = **link) != NULL; *link = &(*notice)->next) {
    MPI_TRY(MPI_Test, &(*notice)->request, &done, MPI_STATUS_IGNORE);
    if (done) {
      **link = (*notice)->next;
      break;
    }
  }
  return STATUS_OK;
}

static status forget_delivered(void) {
  struct notice **link = &outgoing;
  struct notice *delivered = NULL;
  while (*link != NULL) {
    TRY(take_complete(&link, &delivered));
    free(delivered);
  }
  return STATUS_OK;
}

static status accept_one(void) {
  MPI_Status from;
  int arrived = 0;
  int bytes = 0;
  MPI_TRY(MPI_Iprobe, MPI_ANY_SOURCE, MPI_ANY_TAG, channel, &arrived, &from);
  if (!arrived) {
    return STATUS_OK;
  }
  MPI_TRY(MPI_Get_count, &from, MPI_BYTE, &bytes);
  struct notice *notice = add_notice(&incoming, from.MPI_SOURCE, from.MPI_TAG, bytes);
  return notice == NULL ? OUT_OF_MEMORY()
                        : MPI_CALL(MPI_Irecv, notice->body, bytes, MPI_BYTE, notice->sender,
                                   notice->kind, channel, &notice->request);
}

status notice_receive(struct notice **notice) {
  struct notice **link = &incoming;
  TRY(is_open ? accept_one() : STATUS_OK);
  TRY(take_complete(&link, notice));
  /* Only when nothing has come, as this tests each notice that is not yet received. */
  return *notice == NULL ? forget_delivered() : STATUS_OK;
}

static status drop_notice(void) {
  struct notice *notice = NULL;
  TRY(notice_receive(&notice));
  free(notice);
  return STATUS_OK;
}

status notices_close(void) {
  while (outgoing != NULL) {
    TRY(drop_notice());
  }
  MPI_Request everyone_done = MPI_REQUEST_NULL;
  MPI_TRY(MPI_Ibarrier, channel, &everyone_done);
  for (int done = 0; !done || incoming != NULL;) {
    TRY(drop_notice());
    MPI_TRY(MPI_Test, &everyone_done, &done, MPI_STATUS_IGNORE);
  }
  is_open = false;
  return MPI_CALL(MPI_Comm_free, &channel);
}
