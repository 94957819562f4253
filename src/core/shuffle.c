#include "core/shuffle.h"

#include "base/meter.h"
#include "base/pages.h"
#include "core/message.h"

/* Messages each way that MPI has at a time. */
enum { WINDOW = 16 };

/* The first message to each rank. */
struct offer {
  int64_t head_bytes, bulk_bytes;
  uint8_t head[]; /* unless it is too long */
};

/* What goes to one rank, or comes from one. */
struct leg {
  struct message message;
  struct span span;
  struct leg *next; /* among those under way */
};

static int64_t offer_bytes(const struct share *share) {
  return (int64_t)sizeof(struct offer) + share->head_limit;
}

/* Parts, legs and offers each have the incoming ones first, by rank, and then the outgoing. */
static int64_t place_of(const struct share *share, way direction, int32_t rank) {
  return rank + (direction == OUT ? share->count : 0);
}

static struct leg *leg_at(const struct share *share, int64_t place) {
  return (struct leg *)(share->parts + 2 * share->count) + place;
}

static struct offer *offer_at(const struct share *share, int64_t place) {
  return (struct offer *)((uint8_t *)leg_at(share, 2 * share->count) + place * offer_bytes(share));
}

status shuffle_begin(struct share *share, struct comm *comm) {
  *share = (struct share){comm,
                          EVERYONE,
                          EACH,
                          comm->size,
                          .head_limit = clamp64(256 * KIB / comm->size, 64, 2 * KIB) & -8,
                          .continues = true};
  const int64_t each = (int64_t)(sizeof(struct part) + sizeof(struct leg)) + offer_bytes(share);
  TRY(scratch_reserve(&comm->parts, 2 * share->count * each));
  share->parts = memset(comm->parts.data, 0, 2 * (size_t)share->count * sizeof(struct part));
  return STATUS_OK;
}

/* No bytes make no message. */
static void load(const struct share *share, int64_t place, const struct span *spans,
                 int64_t bytes) {
  const int32_t peer = (int32_t)(place % share->count);
  leg_at(share, place)->message = (struct message){share->comm,
                                                   place < share->count ? IN : OUT,
                                                   peer,
                                                   TAG_SHUFFLE,
                                                   .cursor = {spans, 0},
                                                   .left = peer == share->comm->rank ? 0 : bytes};
}

static void load_bytes(const struct share *share, int64_t place, const void *data, int64_t bytes) {
  leg_at(share, place)->span = span_of(data, bytes);
  load(share, place, data == NULL ? NULL : &leg_at(share, place)->span, bytes);
}

struct swap {
  const struct share *share;
  struct leg *under_way;
  int32_t far[DIRECTIONS], distance[DIRECTIONS];
};

static status start(struct swap *swap, way direction, int32_t distance, bool is_near) {
  const struct comm *comm = swap->share->comm;
  const int32_t peer =
      (comm->rank + (direction == OUT ? distance : comm->size - distance)) % comm->size;
  struct leg *leg = leg_at(swap->share, place_of(swap->share, direction, peer));
  if (leg->message.left == 0 || message_is_near(comm, peer) != is_near) {
    return STATUS_OK;
  }
  leg->next = swap->under_way;
  swap->under_way = leg;
  swap->far[direction] += !is_near;
  return message_start(&leg->message);
}

/* In order of distance, so the nearest message that any rank lacks is in both sides' windows. */
static status fill_windows(struct swap *swap) {
  for (way direction = OUT; direction < DIRECTIONS; direction++) {
    while (swap->far[direction] < WINDOW && ++swap->distance[direction] < swap->share->count) {
      TRY(start(swap, direction, swap->distance[direction], false));
    }
  }
  return STATUS_OK;
}

static status advance(struct swap *swap, bool *moved) {
  bool has_room = false;
  for (struct leg **link = &swap->under_way; *link != NULL;) {
    struct message *message = &(*link)->message;
    TRY(message_advance(message, moved));
    if (message->is_pending) {
      link = &(*link)->next;
    } else {
      *link = (*link)->next;
      swap->far[message->direction] -= !message->is_near;
      has_room |= !message->is_near;
      *moved = true;
    }
  }
  return has_room ? fill_windows(swap) : STATUS_OK;
}

static status swap_loaded(const struct share *share) {
  struct swap swap = {.share = share};
  struct waiter wait = {.occasion = comm_occasion(share->comm)};
  for (int32_t distance = 1; distance < share->count; distance++) {
    TRY(start(&swap, OUT, distance, true));
    TRY(start(&swap, IN, distance, true));
  }
  TRY(fill_windows(&swap));
  while (swap.under_way != NULL) {
    bool moved = false;
    TRY(advance(&swap, &moved));
    if (moved) {
      wait_progressed(&wait);
    } else {
      const double started = swap.far[OUT] + swap.far[IN] > 0 ? meter_start() : 0;
      TRY(wait_pause(&wait));
      meter_stop(&meter.on_network, started);
    }
  }
  return STATUS_OK;
}

static int64_t long_head_bytes(const struct share *share, const struct part *part) {
  return part->head_bytes > share->head_limit ? part->head_bytes : 0;
}

static status swap_offers(const struct share *share) {
  for (int32_t rank = 0; rank < share->count; rank++) {
    const int64_t place = place_of(share, OUT, rank);
    const struct part *part = &share->parts[place];
    const int64_t carried = part->head_bytes - long_head_bytes(share, part);
    struct offer *offer = offer_at(share, place);
    *offer = (struct offer){part->head_bytes, part->bulk_bytes};
    if (carried > 0) {
      memcpy(offer->head, part->head, (size_t)carried);
    }
    load_bytes(share, place, offer, (int64_t)sizeof *offer + carried);
    load_bytes(share, rank, memset(offer_at(share, rank), 0, sizeof *offer), offer_bytes(share));
  }
  return swap_loaded(share);
}

static status swap_long_heads(const struct share *share) {
  int64_t total = 0;
  for (int32_t rank = 0; rank < share->count; rank++) {
    const struct offer *offer = offer_at(share, rank);
    share->parts[rank] =
        (struct part){offer->head, offer->head_bytes, offer->bulk_bytes, NULL, NULL};
    total += long_head_bytes(share, &share->parts[rank]);
  }
  const status reserved = scratch_reserve(&share->comm->heads, total + 1);
  uint8_t *next = reserved == STATUS_OK ? share->comm->heads.data : NULL;
  pages_expect_writes(next, next == NULL ? 0 : total);
  for (int64_t place = 0; place < 2 * share->count; place++) {
    struct part *part = &share->parts[place];
    const int64_t bytes = long_head_bytes(share, part);
    if (place < share->count && bytes > 0) {
      part->head = next;
      next = next == NULL ? NULL : next + bytes;
    }
    load_bytes(share, place, part->head, bytes);
  }
  TRY(swap_loaded(share));
  return reserved;
}

status shuffle_heads(struct share *share, struct intent intent) {
  int64_t total = 0;
  for (const struct part *part = shuffle_own_parts(share); part < share->parts + 2 * share->count;
       part++) {
    total += part->head_bytes + part->bulk_bytes;
  }
  meter.bytes += total;
  intent.flags |= DIGEST_CONTINUES | (total >= VOTE_FROM ? DIGEST_RAISED : 0);
  TRY(round_meet(share->comm, intent));
  share->votes = share->comm->round.verdict->flags & DIGEST_RAISED;
  TRY(round_confirm(share->comm));
  TRY(swap_offers(share));
  return swap_long_heads(share);
}

status shuffle_bulk(const struct share *share) {
  for (int64_t place = 0; place < 2 * share->count; place++) {
    const struct part *part = &share->parts[place];
    load(share, place, place < share->count ? part->sink : part->source, part->bulk_bytes);
  }
  return swap_loaded(share);
}
