#include "core/delivery.h"

#include <stdlib.h>

#include "base/meter.h"
#include "base/pages.h"
#include "core/transfer.h"

/* Enough for a few numbers. */
enum { SHORT_HEAD = 48 };

/* What a round would carry of one message, where the delivery is too crowded for that. */
struct brief {
  struct record record;
  uint8_t head[SHORT_HEAD];
};

struct deliveries {
  struct scratch messages, heads;
};

void deliveries_release(struct comm *comm) {
  if (comm->deliveries != NULL) {
    scratch_free(&comm->deliveries->messages);
    scratch_free(&comm->deliveries->heads);
    free(comm->deliveries);
    comm->deliveries = NULL;
  }
}

status delivery_reserve(struct delivery *delivery, int64_t messages, int64_t bytes_each) {
  struct comm *comm = delivery->comm;
  if (comm->deliveries == NULL &&
      (comm->deliveries = calloc(1, sizeof *comm->deliveries)) == NULL) {
    return OUT_OF_MEMORY();
  }
  struct scratch *memory = &comm->deliveries->messages;
  TRY(scratch_reserve(memory, messages * ((int64_t)sizeof(struct message) + bytes_each)));
  delivery->messages = memset(memory->data, 0, (size_t)messages * sizeof(struct message));
  return STATUS_OK;
}

uint8_t *delivery_reserve_heads(const struct delivery *delivery, int64_t bytes) {
  struct scratch *heads = &delivery->comm->deliveries->heads;
  if (scratch_reserve(heads, bytes + 1) != STATUS_OK) {
    return NULL;
  }
  pages_expect_writes(heads->data, bytes);
  return heads->data;
}

void delivery_drop_heads(const struct delivery *delivery) {
  scratch_trim(&delivery->comm->deliveries->heads);
}

/* After the messages come a move, a span and a brief for each. */
static struct move *moves_of(const struct delivery *delivery) {
  return (struct move *)(delivery->messages + delivery->count);
}

struct span *delivery_spare_span(const struct delivery *delivery, int64_t index) {
  return (struct span *)(moves_of(delivery) + delivery->count) + index;
}

/* A round takes every head to every rank, and between nodes sends it up to three times a level.
 * So where not all ranks need all heads, a transfer pays sooner. */
static int64_t room_for_heads(const struct comm *comm, int32_t from, int32_t to) {
  if (comm->topology.nodes == 1) {
    return min64(comm->round->capacity, 16 * KIB);
  }
  const bool wasteful = comm->topology.nodes > 2 && (from != EVERYONE || to != EVERYONE);
  return wasteful ? comm->round->capacity / 2 : comm->round->capacity;
}

static status move_bulk(const struct delivery *delivery);

status delivery_begin(struct delivery *delivery, struct comm *comm, int32_t from, int32_t to) {
  const int64_t count = from == EVERYONE || to == EACH ? comm->size : 1;
  const int64_t room = room_for_heads(comm, from, to) / count - record_size(0);
  *delivery = (struct delivery){comm,
                                from,
                                to,
                                count,
                                .head_limit = max64(room & -8, SHORT_HEAD),
                                .is_crowded = room < SHORT_HEAD,
                                .move_bulk = move_bulk};
  return delivery_reserve(delivery, count,
                          sizeof(struct move) + sizeof(struct span) + sizeof(struct brief));
}

struct message *delivery_own_messages(const struct delivery *delivery) {
  if (delivery->from == EVERYONE) {
    return delivery->messages + delivery->comm->rank;
  }
  return delivery->from == delivery->comm->rank ? delivery->messages : NULL;
}

static int64_t own_count(const struct delivery *delivery) {
  return delivery->from == EVERYONE               ? 1
         : delivery->from == delivery->comm->rank ? delivery->count
                                                  : 0;
}

static bool sends(const struct delivery *delivery, int64_t index) {
  return delivery_sender(delivery, index) == delivery->comm->rank;
}

static bool receives(const struct delivery *delivery, int64_t index) {
  const int32_t receiver = delivery_receiver(delivery, index);
  return receiver == EVERYONE || receiver == delivery->comm->rank;
}

/* Adds a move for a message's bytes, or copies them at once if they stay on this rank. */
static void address(const struct delivery *delivery, int64_t *count, int64_t index, int64_t bytes,
                    const struct span *source, const struct span *sink) {
  const int32_t to = delivery->comm->size == 1 ? 0 : delivery_receiver(delivery, index);
  struct move move = {delivery_sender(delivery, index), to, bytes,
                      .source.span = sends(delivery, index) ? source : NULL,
                      .sink.span = receives(delivery, index) ? sink : NULL};
  if (move.from != to && bytes > 0) {
    moves_of(delivery)[(*count)++] = move;
  } else if (move.source.span != NULL && move.sink.span != NULL) {
    cursor_copy(&move.sink, &move.source, bytes);
  }
}

static status deliver(const struct delivery *delivery, int64_t count) {
  return count == 0 ? STATUS_OK : transfer_move(delivery->comm, moves_of(delivery), count);
}

static struct record record_of(const struct delivery *delivery, const struct message *message) {
  return (struct record){(int32_t)(message - delivery->messages),
                         message->head_bytes <= delivery->head_limit ? (int32_t)message->head_bytes
                                                                     : 0,
                         message->head_bytes, message->bulk_bytes};
}

static struct brief *briefs_of(const struct delivery *delivery) {
  return (struct brief *)delivery_spare_span(delivery, delivery->count);
}

/* Sends all briefs to all ranks. */
static status move_briefs(const struct delivery *delivery) {
  struct brief *briefs = briefs_of(delivery);
  for (int64_t i = 0; i < own_count(delivery); i++) {
    const struct message *message = delivery_own_messages(delivery) + i;
    struct brief *brief = &briefs[message - delivery->messages];
    *brief = (struct brief){.record = record_of(delivery, message)};
    if (brief->record.carried > 0) {
      memcpy(brief->head, message->head, (size_t)brief->record.carried);
    }
  }
  const int64_t senders = delivery->from == EVERYONE ? delivery->count : 1;
  const int64_t bytes = delivery->count / senders * (int64_t)sizeof *briefs;
  for (int64_t sender = 0; sender < senders; sender++) {
    struct move *move = &moves_of(delivery)[sender];
    *delivery_spare_span(delivery, sender) = span_of(&briefs[sender], bytes);
    *move = (struct move){delivery_sender(delivery, sender), EVERYONE, .bytes = bytes};
    (sends(delivery, sender) ? &move->source : &move->sink)->span =
        delivery_spare_span(delivery, sender);
  }
  return deliver(delivery, senders);
}

static const struct record *next_record(const struct delivery *delivery,
                                        const struct record *previous) {
  if (!delivery->is_crowded) {
    return digest_next_record(delivery->comm->round->verdict, previous);
  }
  const int64_t next = previous == NULL ? 0 : previous->rank + 1;
  return next < delivery->count ? &briefs_of(delivery)[next].record : NULL;
}

static bool awaits_head(const struct delivery *delivery, int64_t index) {
  return receives(delivery, index) && !sends(delivery, index);
}

/* Gives every awaited head a place that outlasts the verdict, and moves the long ones there. */
static status move_heads(const struct delivery *delivery) {
  int64_t total = 0;
  for (int64_t i = 0; i < delivery->count; i++) {
    total += awaits_head(delivery, i) ? round_up(delivery->messages[i].head_bytes, 8) : 0;
  }
  uint8_t *next = delivery_reserve_heads(delivery, total);
  int64_t count = 0;

  for (int64_t i = 0; i < delivery->count; i++) {
    struct message *message = &delivery->messages[i];
    const bool keeps = awaits_head(delivery, i) && next != NULL;
    if (keeps) {
      if (message->head != NULL) {
        memcpy(next, message->head, (size_t)message->head_bytes);
      }
      message->head = next;
      next += round_up(message->head_bytes, 8);
    }
    struct span *span = delivery_spare_span(delivery, i);
    *span = span_of(message->head, message->head_bytes);
    if (message->head_bytes > delivery->head_limit) {
      address(delivery, &count, i, message->head_bytes, span, keeps ? span : NULL);
    }
  }
  TRY(deliver(delivery, count));
  return next == NULL ? OUT_OF_MEMORY() : STATUS_OK;
}

void delivery_post(struct delivery *delivery, struct intent intent) {
  struct comm *comm = delivery->comm;
  struct digest *own = round_open(comm, intent);
  bool continues = delivery->is_crowded || (intent.flags & DIGEST_RAISED);
  for (int64_t i = 0; i < own_count(delivery); i++) {
    const struct message *message = delivery_own_messages(delivery) + i;
    if (!delivery->is_crowded) {
      digest_add_record(own, record_of(delivery, message), message->head);
    }
    continues |= message->head_bytes > delivery->head_limit || message->bulk_bytes > 0;
    meter.bytes += message->head_bytes + message->bulk_bytes;
  }
  own->flags |= continues ? DIGEST_CONTINUES : 0;
  round_post(comm, NULL);
}

status delivery_await_heads(struct delivery *delivery) {
  struct comm *comm = delivery->comm;
  TRY(round_await(comm));
  delivery->continues = !round_ends_call(comm->round->verdict);
  delivery->votes = comm->round->verdict->flags & DIGEST_RAISED;
  TRY(delivery->is_crowded ? move_briefs(delivery) : STATUS_OK);
  bool heads_pending = false;
  int64_t total = 0;
  for (const struct record *record = next_record(delivery, NULL); record != NULL;
       record = next_record(delivery, record)) {
    struct message *message = &delivery->messages[record->rank];
    const bool carried = record->carried == record->head_bytes;
    if (!sends(delivery, record->rank)) {
      *message = (struct message){carried ? (const uint8_t *)(record + 1) : NULL,
                                  record->head_bytes, record->bulk_bytes, NULL, NULL};
    }
    heads_pending |= !carried;
    delivery->has_bulk |= record->bulk_bytes > 0;
    total += record->head_bytes + record->bulk_bytes;
  }
  delivery->votes |= total >= VOTE_FROM;
  return heads_pending ? move_heads(delivery) : STATUS_OK;
}

status delivery_heads(struct delivery *delivery, struct intent intent) {
  delivery_post(delivery, intent);
  return delivery_await_heads(delivery);
}

static status move_bulk(const struct delivery *delivery) {
  int64_t count = 0;
  for (int64_t i = 0; delivery->has_bulk && i < delivery->count; i++) {
    const struct message *message = &delivery->messages[i];
    address(delivery, &count, i, message->bulk_bytes, message->source, message->sink);
  }
  return deliver(delivery, count);
}

status delivery_bulk(struct delivery *delivery) {
  if (!delivery->continues) {
    return STATUS_OK;
  }
  delivery_drop_heads(delivery);
  TRY(delivery->votes ? round_meet(delivery->comm, (struct intent){0})
                      : round_confirm(delivery->comm));
  return delivery->move_bulk(delivery);
}

status delivery_drop_bulk(struct delivery *delivery) {
  for (int64_t i = 0; i < delivery->count; i++) {
    delivery->messages[i].sink = NULL;
  }
  return delivery_bulk(delivery);
}
