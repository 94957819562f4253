#include "core/replica.h"

#include "core/sharing.h"
#include "core/transfer.h"

status comm_replicate(struct comm *comm, struct intent intent, const void *data, int64_t bytes,
                      int32_t root, struct region *view) {
  struct region writable = {0};
  char why_not[REASON_BYTES];
  intent.flags = DIGEST_CONTINUES;
  TRY(round_meet(comm, intent));
  TRY(sharing_open(comm, bytes, &writable, view, why_not));
  if (view->start == NULL) {
    return STATUS_OK;
  }
  const struct span source = span_of(data, bytes);
  const struct span sink = span_of(writable.start != NULL ? writable.start : view->start, bytes);
  struct parcel parcel = {root, EVERYONE, bytes, .source.span = comm->rank == root ? &source : NULL,
                          .sink.span = comm_is_leader(comm) ? &sink : NULL};
  const status outcome = transfer_move(comm, &parcel, 1);
  region_unmap(&writable);
  /* No rank reads before its leader has written. */
  return outcome == STATUS_OK ? round_meet(comm, intent) : outcome;
}
