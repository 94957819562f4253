#include "core/pair.h"

#include <stddef.h>
#include <stdlib.h>

#include "base/meter.h"
#include "control/poison.h"
#include "core/p2p.h"

enum { GREETING_SENT, GREETING_RECEIVED, REST, P2PS };

/* A sender's offer, or with no sizes and no head, a receiver's word that it is ready. Either may
 * be a refusal instead, whose head is a digest that says why. */
struct greeting {
  int64_t is_refusal, head_bytes, bulk_bytes;
  int64_t depth; /* how many calls enclose this one, and will use the channel after it */
  alignas(16) uint8_t head[PAIR_HEAD_LIMIT];
};

enum { BARE_GREETING = offsetof(struct greeting, head) };

/* One direction. */
struct half {
  int32_t peer;
  uint64_t step;
  bool is_greeted, is_moving;
  bool is_withdrawn; /* an empty message is sent instead of the rest */
  enum { NOTHING_YET, THE_HEAD, EVERYTHING } takes;
  int64_t head_left, bulk_left;
  struct span head_span;
  const struct span *head, *bulk;
};

/* On the heap, as its messages may go on when the call is over. */
struct pair {
  struct comm *comm;
  struct half halves[DIRECTIONS];
  bool is_under_way;
  bool is_left_early; /* before its arguments were done */
  struct party awaited;
  int32_t awaited_ranks[DIRECTIONS];
  struct pair *next; /* among the debts */
  struct greeting ours[DIRECTIONS], theirs[DIRECTIONS];
  struct span greeting_spans[DIRECTIONS][REST];
  struct p2p p2ps[DIRECTIONS][P2PS];
};

struct pairs {
  struct pair *current;
  struct scratch long_head;
  uint64_t steps[][DIRECTIONS]; /* by rank: how many messages to it, and from it, have begun */
};

static struct pair *debts;

void pairs_release(struct comm *comm) {
  if (comm->pairs != NULL) {
    scratch_free(&comm->pairs->long_head);
    free(comm->pairs->current);
    free(comm->pairs);
    comm->pairs = NULL;
  }
}

static status create_pairs(struct comm *comm) {
  if (comm->pairs == NULL) {
    comm->pairs = calloc(1, sizeof *comm->pairs + (size_t)comm->size * sizeof *comm->pairs->steps);
  }
  if (comm->pairs == NULL) {
    poison(STATUS_NO_MEMORY);
    return OUT_OF_MEMORY();
  }
  return STATUS_OK;
}

static uint64_t channel_of(const struct comm *comm, way direction, int32_t peer) {
  const int32_t sender = direction == OUT ? comm->rank : peer;
  const int32_t receiver = direction == OUT ? peer : comm->rank;
  return hash_word(hash_text(comm->party.id, "pair"), (uint64_t)sender << 32 | (uint32_t)receiver);
}

static status create(struct pair **pair, struct comm *comm, int32_t to, int32_t from) {
  if (*pair == NULL && (*pair = malloc(sizeof **pair)) == NULL) {
    poison(STATUS_NO_MEMORY);
    return OUT_OF_MEMORY();
  }
  (*pair)->comm = comm;
  (*pair)->is_left_early = false;
  for (way direction = OUT; direction < DIRECTIONS; direction++) {
    const int32_t peer = direction == OUT ? to : from;
    (*pair)->halves[direction] =
        (struct half){peer, peer == NO_RANK ? 0 : ++comm->pairs->steps[peer][direction],
                      peer == NO_RANK, .takes = direction == OUT ? EVERYTHING : NOTHING_YET};
    (*pair)->p2ps[direction][REST].is_pending = false;
    memset(&(*pair)->ours[direction], 0, BARE_GREETING);
    memset(&(*pair)->theirs[direction], 0, BARE_GREETING);
  }
  return STATUS_OK;
}

/* Counts the enclosing calls that have the same partner. The pair must be the innermost frame's. */
static void note_depths(struct pair *pair) {
  for (const struct frame *outer = frame_innermost()->outer; outer != NULL; outer = outer->outer) {
    pair->ours[OUT].depth += outer->comm == pair->comm && outer->to == pair->halves[OUT].peer;
    pair->ours[IN].depth += outer->comm == pair->comm && outer->from == pair->halves[IN].peer;
  }
}

static status start(struct pair *pair, way direction, int32_t which, const struct span *spans,
                    int64_t bytes) {
  const struct half *half = &pair->halves[direction];
  const way travels = which == REST ? direction : which == GREETING_SENT ? OUT : IN;
  const int32_t tag = which == REST ? TAG_REST : travels == direction ? TAG_OFFER : TAG_READY;
  struct p2p *p2p = &pair->p2ps[direction][which];
  *p2p = (struct p2p){pair->comm, travels, half->peer, tag, half->step, {spans, 0}, .left = bytes};
  return p2p_start(p2p);
}

static status greet_one(struct pair *pair, way direction) {
  const struct greeting *ours = &pair->ours[direction];
  const int64_t carried = ours->head_bytes <= PAIR_HEAD_LIMIT ? ours->head_bytes : 0;
  struct span *spans = pair->greeting_spans[direction];
  spans[GREETING_SENT] = span_of(ours, BARE_GREETING + carried);
  spans[GREETING_RECEIVED] = span_of(&pair->theirs[direction], sizeof *ours);
  for (int32_t which = 0; which < REST && pair->halves[direction].peer != NO_RANK; which++) {
    TRY(start(pair, direction, which, &spans[which], spans[which].bytes));
  }
  return STATUS_OK;
}

static status greet(struct pair *pair) {
  TRY(greet_one(pair, OUT));
  return greet_one(pair, IN);
}

status pair_begin(struct comm *comm, int32_t to, int32_t from, const struct message *message) {
  TRY(create_pairs(comm));
  TRY(create(&comm->pairs->current, comm, to, from));
  struct pair *pair = comm->pairs->current;
  struct half *out = &pair->halves[OUT];
  pair->is_under_way = true;
  note_depths(pair);
  if (to != NO_RANK) {
    const bool is_carried = message->head_bytes <= PAIR_HEAD_LIMIT;
    pair->ours[OUT].head_bytes = message->head_bytes;
    pair->ours[OUT].bulk_bytes = message->bulk_bytes;
    memcpy(pair->ours[OUT].head, message->head, is_carried ? (size_t)message->head_bytes : 0);
    out->head_span = span_of(message->head, message->head_bytes);
    out->head = &out->head_span;
    out->bulk = message->source;
    meter.bytes += message->head_bytes + message->bulk_bytes;
  }
  return greet(pair);
}

/* A long head, and then the bulk. */
static status start_rest(struct pair *pair, way direction) {
  struct half *half = &pair->halves[direction];
  const bool is_head = half->head_left > 0;
  const int64_t bytes = half->is_withdrawn ? 0 : is_head ? half->head_left : half->bulk_left;
  half->head_left = 0;
  half->bulk_left = is_head && !half->is_withdrawn ? half->bulk_left : 0;
  half->is_moving = true;
  return start(pair, direction, REST, is_head ? half->head : half->bulk, bytes);
}

static bool has_rest_due(const struct half *half) {
  return half->head_left > 0 ? half->takes >= THE_HEAD
                             : half->bulk_left > 0 && half->takes == EVERYTHING;
}

static bool is_idle(const struct half *half) {
  return half->is_greeted && !half->is_moving && !has_rest_due(half);
}

static void write_refusal(struct greeting *greeting, int32_t rank, const struct cause *cause) {
  struct digest *digest = memset(greeting->head, 0, sizeof *digest);
  cause_write(cause, rank, digest);
  greeting->is_refusal = true;
  greeting->head_bytes = digest_bytes(digest);
  greeting->bulk_bytes = 0;
}

/* Acts on what has just gone through: the greetings, a long head or the bulk. */
static void land(struct pair *pair, way direction) {
  struct half *half = &pair->halves[direction];
  if (half->is_moving && pair->p2ps[direction][REST].left > 0) {
    const struct cause cause = cause_of(DIGEST_FAILED, "");
    write_refusal(&pair->theirs[IN], half->peer, &cause);
    half->head_left = half->bulk_left = 0;
  }
  if (!half->is_greeted && !pair->ours[direction].is_refusal &&
      !pair->theirs[direction].is_refusal) {
    const struct greeting *offer = direction == OUT ? &pair->ours[OUT] : &pair->theirs[IN];
    half->head_left = offer->head_bytes <= PAIR_HEAD_LIMIT ? 0 : offer->head_bytes;
    half->bulk_left = offer->bulk_bytes;
  }
  half->is_greeted = true;
  half->is_moving = false;
}

/* Whether the partner has taken our refusal for a sendrecv() in its arguments. The call that we
 * left is then still to come, and must be refused again. */
static bool has_met_inner_call(const struct pair *pair, way direction) {
  const struct half *half = &pair->halves[direction];
  return pair->is_left_early && pair->theirs[direction].depth > pair->ours[direction].depth &&
         pair->comm->pairs->steps[half->peer][direction] == half->step;
}

static status advance(struct pair *pair, way direction, bool *moved) {
  struct half *half = &pair->halves[direction];
  bool is_pending = false;
  if (is_idle(half)) {
    return STATUS_OK;
  }
  for (int32_t which = 0; which < P2PS; which++) {
    TRY(p2p_advance(&pair->p2ps[direction][which], moved));
    is_pending |= pair->p2ps[direction][which].is_pending;
  }
  if (is_pending) {
    return STATUS_OK;
  }
  *moved = true;
  if (has_met_inner_call(pair, direction)) {
    half->step = ++pair->comm->pairs->steps[half->peer][direction];
    return greet_one(pair, direction);
  }
  land(pair, direction);
  return has_rest_due(half) ? start_rest(pair, direction) : STATUS_OK;
}

/* Also lists the ranks that are awaited in the directions asked for. */
static status advance_both(struct pair *pair, bool awaits_out, bool awaits_in, bool *moved) {
  const struct comm *comm = pair->comm;
  /* Each rank's wait is an occasion of its own. */
  pair->awaited = (struct party){comm->party.id + 1 + (uint64_t)comm->rank, 0, pair->awaited_ranks};
  for (way direction = OUT; direction < DIRECTIONS; direction++) {
    const struct half *half = &pair->halves[direction];
    TRY(advance(pair, direction, moved));
    if ((direction == OUT ? awaits_out : awaits_in) && !is_idle(half)) {
      pair->awaited_ranks[pair->awaited.size++] = comm->party.world_ranks[half->peer];
    }
  }
  return STATUS_OK;
}

static status run(struct pair *pair, bool awaits_out, bool awaits_in) {
  const struct half *halves = pair->halves;
  struct waiter wait = {.occasion = {&pair->awaited, 0, pair->comm->call}};
  for (;;) {
    bool moved = false;
    TRY(advance_both(pair, awaits_out, awaits_in, &moved));
    if (pair->awaited.size == 0) {
      return STATUS_OK;
    }
    if (moved) {
      wait_progressed(&wait);
      continue;
    }
    /* While data moves, the wait cannot be left, as MPI is using the caller's memory. */
    wait.is_breakable = !halves[OUT].is_moving && !halves[IN].is_moving;
    const double started = halves[OUT].is_greeted && halves[IN].is_greeted ? 0 : meter_start();
    TRY(wait_pause(&wait));
    meter_stop(&meter.waiting, started);
  }
}

status pair_receive_head(struct comm *comm, struct message *received) {
  struct pair *pair = comm->pairs->current;
  struct half *in = &pair->halves[IN];
  const struct greeting *offer = &pair->theirs[IN];
  const uint8_t *head = offer->head;
  TRY(run(pair, false, true));
  if (in->head_left > 0) {
    TRY(scratch_reserve(&comm->pairs->long_head, offer->head_bytes));
    head = comm->pairs->long_head.data;
    in->head_span = span_of(head, offer->head_bytes);
    in->head = &in->head_span;
    in->takes = THE_HEAD;
    TRY(run(pair, false, true));
  }
  *received = in->peer == NO_RANK || offer->is_refusal
                  ? (struct message){0}
                  : (struct message){head, offer->head_bytes, offer->bulk_bytes, NULL, NULL};
  return STATUS_OK;
}

status pair_finish(struct comm *comm, const struct message *received,
                   const struct digest **absent) {
  struct pair *pair = comm->pairs->current;
  scratch_trim(&comm->pairs->long_head);
  pair->halves[IN].bulk = received->sink;
  pair->halves[IN].takes = EVERYTHING;
  TRY(run(pair, true, true));
  pair->is_under_way = false;
  const struct greeting *refusal = &pair->theirs[pair->theirs[IN].is_refusal ? IN : OUT];
  *absent = refusal->is_refusal ? (const struct digest *)refusal->head : NULL;
  return STATUS_OK;
}

static void add_debt(struct pair *pair) {
  pair->next = debts;
  debts = pair;
}

static status refuse_as(bool is_left_early, struct comm *comm, int32_t to, int32_t from,
                        const struct cause *cause) {
  struct pair *pair = NULL;
  TRY(create_pairs(comm));
  TRY(create(&pair, comm, to, from));
  add_debt(pair);
  pair->is_left_early = is_left_early;
  if (is_left_early) {
    note_depths(pair);
  }
  write_refusal(&pair->ours[OUT], comm->rank, cause);
  write_refusal(&pair->ours[IN], comm->rank, cause);
  return greet(pair);
}

static status refuse(struct comm *comm, int32_t to, int32_t from, const struct cause *cause) {
  return refuse_as(false, comm, to, from, cause);
}

status pair_leave(struct comm *comm, int32_t to, int32_t from, const struct cause *cause) {
  struct pair *pair = comm->pairs == NULL ? NULL : comm->pairs->current;
  if (pair == NULL || !pair->is_under_way) {
    return refuse_as(true, comm, to, from, cause);
  }
  comm->pairs->current = NULL;
  add_debt(pair);
  struct half *out = &pair->halves[OUT];
  struct half *in = &pair->halves[IN];
  in->head = in->bulk = NULL;
  in->takes = EVERYTHING;
  /* A partner that has come gets all that it was offered, while the memory is still there. */
  out->is_withdrawn = !out->is_greeted && !(in->is_greeted && in->peer == out->peer);
  return out->is_withdrawn ? STATUS_OK : run(pair, true, false);
}

status pair_fill(struct comm *comm, const struct need *gap, const struct cause *cause) {
  for (int32_t i = 0; i < DIRECTIONS * comm->size; i++) {
    const int32_t peer = i / DIRECTIONS;
    const way direction = i % DIRECTIONS;
    if (channel_of(comm, direction, peer) == gap->channel &&
        (comm->pairs == NULL || comm->pairs->steps[peer][direction] < gap->step)) {
      return refuse(comm, direction == OUT ? peer : NO_RANK, direction == IN ? peer : NO_RANK,
                    cause);
    }
  }
  return STATUS_OK;
}

status pair_decline(struct comm *comm, const struct cause *cause) {
  int32_t peer = NO_RANK;
  TRY(p2p_probe(comm, TAG_OFFER, &peer));
  TRY(peer == NO_RANK ? STATUS_OK : refuse(comm, NO_RANK, peer, cause));
  TRY(p2p_probe(comm, TAG_READY, &peer));
  return peer == NO_RANK ? STATUS_OK : refuse(comm, peer, NO_RANK, cause);
}

status pair_pay_debts(const struct party **awaited, bool *moved) {
  for (struct pair **link = &debts; *link != NULL;) {
    struct pair *pair = *link;
    TRY(advance_both(pair, true, true, moved));
    if (pair->awaited.size == 0) {
      *link = pair->next;
      free(pair);
    } else {
      *awaited = &pair->awaited;
      link = &pair->next;
    }
  }
  return STATUS_OK;
}

static status add_needs(const struct pair *pair, struct need need, struct scratch *needs) {
  for (way direction = OUT; direction < DIRECTIONS; direction++) {
    const struct half *half = &pair->halves[direction];
    if (!half->is_greeted) {
      need.channel = channel_of(pair->comm, direction, half->peer);
      need.step = half->step;
      need.rank = pair->comm->party.world_ranks[half->peer];
      TRY(scratch_append(needs, &need, sizeof need));
    }
  }
  return STATUS_OK;
}

status pair_add_needs(const struct comm *comm, struct need model, struct scratch *needs) {
  return add_needs(comm->pairs->current, model, needs);
}

status pair_add_debts(struct scratch *needs) {
  for (const struct pair *pair = debts; pair != NULL; pair = pair->next) {
    TRY(add_needs(pair, (struct need){0}, needs));
  }
  return STATUS_OK;
}

status pair_add_positions(const struct comm *comm, struct scratch *positions) {
  for (int32_t i = 0; comm->pairs != NULL && i < DIRECTIONS * comm->size; i++) {
    const struct position position = {channel_of(comm, i % DIRECTIONS, i / DIRECTIONS),
                                      comm->pairs->steps[i / DIRECTIONS][i % DIRECTIONS]};
    TRY(scratch_append(positions, &position, position.step > 0 ? sizeof position : 0));
  }
  return STATUS_OK;
}
