#include "core/replica.h"

#include "base/pages.h"
#include "core/sharing.h"
#include "core/transfer.h"

status comm_replicate(struct comm *comm, const struct span *source, int64_t bytes, int32_t root,
                      struct region *view) {
  struct region writable = {0};
  char why_not[REASON_BYTES];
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
  return outcome == STATUS_OK ? round_meet(comm, (struct intent){0}) : outcome;
}

/* Each part has one writer on a node: its sender, or else the leader. */
status replica_fill(struct share *share, const struct region *writable, const struct region *view) {
  const struct comm *comm = share->comm;
  for (int32_t rank = 0; rank < comm->size; rank++) {
    struct part *part = &share->parts[rank];
    const bool is_near = comm->topology.node_of[rank] == comm->topology.node;
    struct span *sink = (struct span *)part->sink;
    part->sink = (is_near ? rank == comm->rank : comm_is_leader(comm)) ? sink : NULL;
    for (int64_t left = part->bulk_bytes; part->sink != NULL && left > 0; left -= sink++->bytes) {
      sink->start =
          writable->start == NULL ? sink->start : writable->start + (sink->start - view->start);
      pages_expect_writes(sink->start, sink->run);
    }
  }
  const struct part *own = share_own_parts(share);
  if (comm->topology.nodes == 1) {
    share->has_bulk = false;
    cursor_copy(&(struct cursor){own->sink, 0}, &(struct cursor){own->source, 0}, own->bulk_bytes);
  }
  share->votes = true;
  TRY(share_bulk(share));
  return comm->topology.nodes == 1 ? STATUS_OK : round_meet(share->comm, (struct intent){0});
}
