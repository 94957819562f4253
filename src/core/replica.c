#include "core/replica.h"

#include "core/sharing.h"
#include "core/transfer.h"

status comm_replicate(struct comm *comm, struct intent intent, const struct span *source,
                      int64_t bytes, int32_t root, struct region *view) {
  struct region writable = {0};
  char why_not[REASON_BYTES];
  intent.flags = DIGEST_CONTINUES;
  TRY(round_meet(comm, intent));
  const bool root_writes = comm->topology.nodes == 1 && comm->size > 1;
  TRY(sharing_open(comm, bytes, &writable, view, root_writes && comm->rank == root ? source : NULL,
                   why_not));
  if (view->start == NULL || root_writes) {
    region_unmap(&writable);
    return STATUS_OK;
  }
  const struct span sink = span_of(writable.start != NULL ? writable.start : view->start, bytes);
  struct parcel parcel = {root, EVERYONE, bytes, .source.span = comm->rank == root ? source : NULL,
                          .sink.span = comm_is_leader(comm) ? &sink : NULL};
  const status outcome = transfer_move(comm, &parcel, 1);
  region_unmap(&writable);
  /* No rank reads before its leader has written. */
  return outcome == STATUS_OK ? round_meet(comm, intent) : outcome;
}
