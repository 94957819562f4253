#include "core/share.h"

#include "base/meter.h"
#include "base/pages.h"
#include "core/shuffle.h"
#include "core/transfer.h"

/* Enough for a few numbers. */
enum { SHORT_HEAD = 48 };

struct brief {
  struct record record;
  uint8_t head[SHORT_HEAD];
};

/* The working memory of one part. */
struct slot {
  struct part part;
  struct parcel parcel;
  struct span span;
  struct brief brief;
};

static struct parcel *parcels_of(const struct share *share) {
  return (struct parcel *)(share->parts + share->count);
}

struct span *share_spare_span(const struct share *share, int64_t part) {
  return (struct span *)(parcels_of(share) + share->count) + part;
}

/* A round takes every head to every rank, through each leader up to three times a level. */
static int64_t room_for_heads(const struct comm *comm, int32_t from, int32_t to) {
  if (comm->topology.nodes == 1) {
    return min64(comm->capacity, 16 * KIB);
  }
  const bool wasteful = comm->topology.nodes > 2 && (from != EVERYONE || to != EVERYONE);
  return wasteful ? comm->capacity / 2 : comm->capacity;
}

status share_begin(struct share *share, struct comm *comm, int32_t from, int32_t to) {
  const int64_t count = from == EVERYONE || to == EACH ? comm->size : 1;
  TRY(scratch_reserve(&comm->parts, count * (int64_t)sizeof(struct slot)));
  const int64_t room = room_for_heads(comm, from, to) / count - record_size(0);
  *share = (struct share){comm,
                          from,
                          to,
                          count,
                          comm->parts.data,
                          max64(room & -8, SHORT_HEAD),
                          .is_crowded = room < SHORT_HEAD};
  memset(share->parts, 0, (size_t)count * sizeof(struct part));
  return STATUS_OK;
}

struct part *share_own_parts(const struct share *share) {
  if (share->from == EVERYONE) {
    return share->parts + share->comm->rank;
  }
  return share->from == share->comm->rank ? share->parts : NULL;
}

static int64_t own_count(const struct share *share) {
  return share->from == EVERYONE ? 1 : share->from == share->comm->rank ? share->count : 0;
}

static bool sends(const struct share *share, int64_t part) {
  return share_sender(share, part) == share->comm->rank;
}

static bool receives(const struct share *share, int64_t part) {
  const int32_t receiver = share_receiver(share, part);
  return receiver == EVERYONE || receiver == share->comm->rank;
}

/* Adds a part's bytes to the parcels, unless they only stay on their rank. */
static void address(const struct share *share, int64_t *count, int64_t part, int64_t bytes,
                    const struct span *source, const struct span *sink) {
  const int32_t to = share->comm->size == 1 ? 0 : share_receiver(share, part);
  struct parcel parcel = {share_sender(share, part), to, bytes,
                          .source.span = sends(share, part) ? source : NULL,
                          .sink.span = receives(share, part) ? sink : NULL};
  if (parcel.from != to && bytes > 0) {
    parcels_of(share)[(*count)++] = parcel;
  } else if (parcel.source.span != NULL && parcel.sink.span != NULL) {
    cursor_copy(&parcel.sink, &parcel.source, bytes);
  }
}

static status deliver(const struct share *share, int64_t count) {
  return count == 0 ? STATUS_OK : transfer_move(share->comm, parcels_of(share), count);
}

static struct record record_of(const struct share *share, const struct part *part) {
  return (struct record){(int32_t)(part - share->parts),
                         part->head_bytes <= share->head_limit ? (int32_t)part->head_bytes : 0,
                         part->head_bytes, part->bulk_bytes};
}

static struct brief *briefs_of(const struct share *share) {
  return (struct brief *)share_spare_span(share, share->count);
}

/* A transfer of what a crowded share's round has no room for. */
static status move_briefs(const struct share *share) {
  struct brief *briefs = briefs_of(share);
  for (int64_t i = 0; i < own_count(share); i++) {
    const struct part *part = share_own_parts(share) + i;
    struct brief *brief = &briefs[part - share->parts];
    *brief = (struct brief){.record = record_of(share, part)};
    if (brief->record.carried > 0) {
      memcpy(brief->head, part->head, (size_t)brief->record.carried);
    }
  }
  const int64_t senders = share->from == EVERYONE ? share->count : 1;
  const int64_t bytes = share->count / senders * (int64_t)sizeof *briefs;
  for (int64_t sender = 0; sender < senders; sender++) {
    struct parcel *parcel = &parcels_of(share)[sender];
    *share_spare_span(share, sender) = span_of(&briefs[sender], bytes);
    *parcel = (struct parcel){share_sender(share, sender), EVERYONE, .bytes = bytes};
    (sends(share, sender) ? &parcel->source : &parcel->sink)->span =
        share_spare_span(share, sender);
  }
  return deliver(share, senders);
}

static const struct record *next_record(const struct share *share, const struct record *previous) {
  if (!share->is_crowded) {
    return digest_next_record(share->comm->round.verdict, previous);
  }
  const int64_t next = previous == NULL ? 0 : previous->rank + 1;
  return next < share->count ? &briefs_of(share)[next].record : NULL;
}

static bool awaits_head(const struct share *share, int64_t part) {
  return receives(share, part) && !sends(share, part);
}

/* Gives every awaited head a place that outlasts the verdict, and moves the long ones there. */
static status move_heads(const struct share *share) {
  int64_t total = 0;
  for (int64_t i = 0; i < share->count; i++) {
    total += awaits_head(share, i) ? round_up(share->parts[i].head_bytes, 8) : 0;
  }
  const status reserved = scratch_reserve(&share->comm->heads, total + 1);
  uint8_t *next = share->comm->heads.data;
  int64_t count = 0;
  pages_expect_writes(next, reserved == STATUS_OK ? total : 0);
  for (int64_t i = 0; i < share->count; i++) {
    struct part *part = &share->parts[i];
    const bool keeps = awaits_head(share, i) && reserved == STATUS_OK;
    if (keeps) {
      if (part->head != NULL) {
        memcpy(next, part->head, (size_t)part->head_bytes);
      }
      part->head = next;
      next += round_up(part->head_bytes, 8);
    }
    struct span *span = share_spare_span(share, i);
    *span = span_of(part->head, part->head_bytes);
    if (part->head_bytes > share->head_limit) {
      address(share, &count, i, part->head_bytes, span, keeps ? span : NULL);
    }
  }
  TRY(deliver(share, count));
  return reserved;
}

void share_post(struct share *share, struct intent intent) {
  struct comm *comm = share->comm;
  struct digest *own = round_open(comm, intent);
  bool continues = share->is_crowded || (intent.flags & DIGEST_RAISED);
  for (int64_t i = 0; i < own_count(share); i++) {
    const struct part *part = share_own_parts(share) + i;
    if (!share->is_crowded) {
      digest_add_record(own, record_of(share, part), part->head);
    }
    continues |= part->head_bytes > share->head_limit || part->bulk_bytes > 0;
    meter.bytes += part->head_bytes + part->bulk_bytes;
  }
  own->flags |= continues ? DIGEST_CONTINUES : 0;
  round_post(comm, NULL);
}

status share_await_heads(struct share *share) {
  struct comm *comm = share->comm;
  TRY(round_await(comm));
  share->continues = !round_ends_call(comm->round.verdict);
  share->votes = comm->round.verdict->flags & DIGEST_RAISED;
  TRY(share->is_crowded ? move_briefs(share) : STATUS_OK);
  bool heads_pending = false;
  int64_t total = 0;
  for (const struct record *record = next_record(share, NULL); record != NULL;
       record = next_record(share, record)) {
    struct part *part = &share->parts[record->rank];
    const bool carried = record->carried == record->head_bytes;
    if (!sends(share, record->rank)) {
      *part = (struct part){carried ? (const uint8_t *)(record + 1) : NULL, record->head_bytes,
                            record->bulk_bytes, NULL, NULL};
    }
    heads_pending |= !carried;
    share->has_bulk |= record->bulk_bytes > 0;
    total += record->head_bytes + record->bulk_bytes;
  }
  share->votes |= total >= VOTE_FROM;
  return heads_pending ? move_heads(share) : STATUS_OK;
}

status share_heads(struct share *share, struct intent intent) {
  share_post(share, intent);
  return share_await_heads(share);
}

status share_bulk(struct share *share) {
  if (!share->continues) {
    return STATUS_OK;
  }
  scratch_trim(&share->comm->heads);
  TRY(share->votes ? round_meet(share->comm, (struct intent){0}) : round_confirm(share->comm));
  if (share->from == EVERYONE && share->to == EACH) {
    return shuffle_bulk(share);
  }
  int64_t count = 0;
  for (int64_t i = 0; share->has_bulk && i < share->count; i++) {
    const struct part *part = &share->parts[i];
    address(share, &count, i, part->bulk_bytes, part->source, part->sink);
  }
  return deliver(share, count);
}

status share_drop_bulk(struct share *share) {
  for (int64_t i = 0; i < share->count; i++) {
    share->parts[i].sink = NULL;
  }
  return share_bulk(share);
}
