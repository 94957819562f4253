#include "core/replica.h"

#include "base/pages.h"
#include "core/node_memory.h"
#include "core/transfer.h"

status comm_replicate(struct comm *comm, const struct span *source, int64_t bytes, int32_t root,
                      struct region *view) {
  struct region writable = {0};
  char why_not[REASON_BYTES];
  const bool root_writes = comm->topology.nodes == 1 && comm->size > 1;
  TRY(node_memory_open(comm, bytes, &writable, view,
                       root_writes && comm->rank == root ? source : NULL, why_not));
  if (view->start == NULL || root_writes) {
    region_unmap(&writable);
    return STATUS_OK;
  }
  const struct span sink = span_of(writable.start != NULL ? writable.start : view->start, bytes);
  struct move move = {root, EVERYONE, bytes, .source.span = comm->rank == root ? source : NULL,
                      .sink.span = comm_is_leader(comm) ? &sink : NULL};
  const status outcome = transfer_move(comm, &move, 1);
  region_unmap(&writable);
  /* No rank reads before its leader has written. */
  return outcome == STATUS_OK ? round_meet(comm, (struct intent){0}) : outcome;
}

/* Each message has one writer on a node: its sender, or else the leader. */
status replica_fill(struct delivery *delivery, const struct region *writable,
                    const struct region *view) {
  const struct comm *comm = delivery->comm;
  for (int32_t rank = 0; rank < comm->size; rank++) {
    struct message *message = &delivery->messages[rank];
    const bool is_near = comm->topology.node_of[rank] == comm->topology.node;
    struct span *sink = (struct span *)message->sink;
    message->sink = (is_near ? rank == comm->rank : comm_is_leader(comm)) ? sink : NULL;
    for (int64_t left = message->bulk_bytes; message->sink != NULL && left > 0;
         left -= sink++->bytes) {
      sink->start =
          writable->start == NULL ? sink->start : writable->start + (sink->start - view->start);
      pages_expect_writes(sink->start, sink->segment);
    }
  }

  if (comm->topology.nodes == 1) {
    message_copy_bulk(delivery_own_messages(delivery));
    return round_meet(delivery->comm, (struct intent){0});
  }
  /* A rank that could not make its sinks has left, and the transfer must not start without it. */
  TRY(round_meet(delivery->comm, (struct intent){0}));
  TRY(delivery->move_bulk(delivery));
  return round_meet(delivery->comm, (struct intent){0});
}
