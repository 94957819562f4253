#include "core/shuffle.h"

#include "base/meter.h"
#include "core/p2p.h"

/* Messages each way that MPI has at a time. */
enum { MOST_IN_FLIGHT = 16 };

/* The first message to each rank. */
struct offer {
  int64_t head_bytes, bulk_bytes;
  uint8_t head[]; /* unless it is too long */
};

/* What goes to one rank, or comes from one. */
struct leg {
  struct p2p p2p;
  struct span span;
  struct leg *next; /* among those under way */
};

static int64_t offer_bytes(const struct delivery *delivery) {
  return (int64_t)sizeof(struct offer) + delivery->head_limit;
}

/* Messages, legs and offers each have the incoming ones first, by rank, and then the outgoing. */
static int64_t place_of(const struct delivery *delivery, way direction, int32_t rank) {
  return rank + (direction == OUT ? delivery->count : 0);
}

static struct leg *leg_at(const struct delivery *delivery, int64_t place) {
  return (struct leg *)(delivery->messages + 2 * delivery->count) + place;
}

static struct offer *offer_at(const struct delivery *delivery, int64_t place) {
  return (struct offer *)((uint8_t *)leg_at(delivery, 2 * delivery->count) +
                          place * offer_bytes(delivery));
}

/* Prepares a leg. One of 0 bytes is never started. */
static void load(const struct delivery *delivery, int64_t place, const struct span *spans,
                 int64_t bytes) {
  const int32_t peer = (int32_t)(place % delivery->count);
  leg_at(delivery, place)->p2p = (struct p2p){delivery->comm,
                                              place < delivery->count ? IN : OUT,
                                              peer,
                                              TAG_SHUFFLE,
                                              .cursor = {spans, 0},
                                              .left = peer == delivery->comm->rank ? 0 : bytes};
}

static void load_bytes(const struct delivery *delivery, int64_t place, const void *data,
                       int64_t bytes) {
  leg_at(delivery, place)->span = span_of(data, bytes);
  load(delivery, place, data == NULL ? NULL : &leg_at(delivery, place)->span, bytes);
}

struct swap {
  const struct delivery *delivery;
  struct leg *under_way;
  int32_t far[DIRECTIONS], distance[DIRECTIONS];
};

static status start(struct swap *swap, way direction, int32_t distance, bool is_near) {
  const struct comm *comm = swap->delivery->comm;
  const int32_t peer =
      (comm->rank + (direction == OUT ? distance : comm->size - distance)) % comm->size;
  struct leg *leg = leg_at(swap->delivery, place_of(swap->delivery, direction, peer));
  if (leg->p2p.left == 0 || p2p_is_near(comm, peer) != is_near) {
    return STATUS_OK;
  }
  leg->next = swap->under_way;
  swap->under_way = leg;
  swap->far[direction] += !is_near;
  return p2p_start(&leg->p2p);
}

/* Legs between nodes start in order of distance. So the nearest leg that is unfinished has
 * started on both of its ranks, and the limit on legs in flight cannot cause a deadlock. */
static status start_far(struct swap *swap) {
  for (way direction = OUT; direction < DIRECTIONS; direction++) {
    while (swap->far[direction] < MOST_IN_FLIGHT &&
           ++swap->distance[direction] < swap->delivery->count) {
      TRY(start(swap, direction, swap->distance[direction], false));
    }
  }
  return STATUS_OK;
}

static status advance(struct swap *swap, bool *moved) {
  bool has_room = false;
  for (struct leg **link = &swap->under_way; *link != NULL;) {
    struct p2p *p2p = &(*link)->p2p;
    TRY(p2p_advance(p2p, moved));
    if (p2p->is_pending) {
      link = &(*link)->next;
    } else {
      *link = (*link)->next;
      swap->far[p2p->direction] -= !p2p->is_near;
      has_room |= !p2p->is_near;
      *moved = true;
    }
  }
  return has_room ? start_far(swap) : STATUS_OK;
}

static status swap_loaded(const struct delivery *delivery) {
  struct swap swap = {.delivery = delivery};
  struct waiter wait = {.occasion = round_occasion(delivery->comm)};
  for (int32_t distance = 1; distance < delivery->count; distance++) {
    TRY(start(&swap, OUT, distance, true));
    TRY(start(&swap, IN, distance, true));
  }
  TRY(start_far(&swap));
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

static int64_t long_head_bytes(const struct delivery *delivery, const struct message *message) {
  return message->head_bytes > delivery->head_limit ? message->head_bytes : 0;
}

static status swap_offers(const struct delivery *delivery) {
  for (int32_t rank = 0; rank < delivery->count; rank++) {
    const int64_t place = place_of(delivery, OUT, rank);
    const struct message *message = &delivery->messages[place];
    const int64_t carried = message->head_bytes - long_head_bytes(delivery, message);
    struct offer *offer = offer_at(delivery, place);
    *offer = (struct offer){message->head_bytes, message->bulk_bytes};
    if (carried > 0) {
      memcpy(offer->head, message->head, (size_t)carried);
    }
    load_bytes(delivery, place, offer, (int64_t)sizeof *offer + carried);
    load_bytes(delivery, rank, memset(offer_at(delivery, rank), 0, sizeof *offer),
               offer_bytes(delivery));
  }
  return swap_loaded(delivery);
}

static status swap_long_heads(const struct delivery *delivery) {
  int64_t total = 0;
  for (int32_t rank = 0; rank < delivery->count; rank++) {
    const struct offer *offer = offer_at(delivery, rank);
    delivery->messages[rank] =
        (struct message){offer->head, offer->head_bytes, offer->bulk_bytes, NULL, NULL};
    total += long_head_bytes(delivery, &delivery->messages[rank]);
  }
  uint8_t *next = delivery_reserve_heads(delivery, total);
  for (int64_t place = 0; place < 2 * delivery->count; place++) {
    struct message *message = &delivery->messages[place];
    const int64_t bytes = long_head_bytes(delivery, message);
    if (place < delivery->count && bytes > 0) {
      message->head = next;
      next = next == NULL ? NULL : next + bytes;
    }
    load_bytes(delivery, place, message->head, bytes);
  }
  TRY(swap_loaded(delivery));
  return next == NULL ? OUT_OF_MEMORY() : STATUS_OK;
}

status shuffle_heads(struct delivery *delivery, struct intent intent) {
  int64_t total = 0;
  for (const struct message *message = shuffle_own_messages(delivery);
       message < delivery->messages + 2 * delivery->count; message++) {
    total += message->head_bytes + message->bulk_bytes;
  }
  meter.bytes += total;
  intent.flags |= DIGEST_CONTINUES | (total >= VOTE_FROM ? DIGEST_RAISED : 0);
  TRY(round_meet(delivery->comm, intent));
  delivery->votes = delivery->comm->round->verdict->flags & DIGEST_RAISED;
  TRY(round_confirm(delivery->comm));
  TRY(swap_offers(delivery));
  return swap_long_heads(delivery);
}

static status swap_bulk(const struct delivery *delivery) {
  for (int64_t place = 0; place < 2 * delivery->count; place++) {
    const struct message *message = &delivery->messages[place];
    load(delivery, place, place < delivery->count ? message->sink : message->source,
         message->bulk_bytes);
  }
  return swap_loaded(delivery);
}

status shuffle_begin(struct delivery *delivery, struct comm *comm) {
  *delivery = (struct delivery){comm,
                                EVERYONE,
                                EACH,
                                comm->size,
                                .head_limit = clamp64(256 * KIB / comm->size, 64, 2 * KIB) & -8,
                                .continues = true,
                                .move_bulk = swap_bulk};
  return delivery_reserve(delivery, 2 * delivery->count,
                          (int64_t)sizeof(struct leg) + offer_bytes(delivery));
}
