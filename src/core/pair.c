#include "core/pair.h"

#include <stddef.h>
#include <stdlib.h>

#include "base/meter.h"
#include "control/poison.h"
#include "core/message.h"

enum { GREETING_SENT, GREETING_RECEIVED, PAYLOAD, MESSAGES };

/* An offer; with no sizes and no head, the word that a receiver is ready. The head of a refusal is
 * a digest that says why. */
struct greeting {
  int64_t is_refusal, head_bytes, bulk_bytes;
  int64_t depth; /* how many calls enclose this one, and will use the channel after it */
  alignas(16) uint8_t head[PAIR_HEAD_LIMIT];
};

enum { BARE_GREETING = offsetof(struct greeting, head) };

/* One direction. */
struct stream {
  int32_t peer;
  uint64_t step;
  bool is_greeted, is_moving;
  bool is_withdrawn; /* an empty message takes the place of the payload */
  enum { NOTHING_YET, THE_HEAD, EVERYTHING } takes;
  int64_t head_left, bulk_left;
  struct span head_span;
  const struct span *head, *bulk;
};

/* On the heap, as its messages may go on when the call is over. */
struct pair {
  struct comm *comm;
  struct stream streams[DIRECTIONS];
  bool is_under_way;
  bool is_left_early; /* before its arguments were done */
  struct party awaited;
  int32_t awaited_ranks[DIRECTIONS];
  struct pair *next; /* among the debts */
  struct greeting ours[DIRECTIONS], theirs[DIRECTIONS];
  struct span greeting_spans[DIRECTIONS][PAYLOAD];
  struct message messages[DIRECTIONS][MESSAGES];
};

static struct pair *debts;

static uint64_t channel_of(const struct comm *comm, way direction, int32_t peer) {
  const int32_t sender = direction == OUT ? comm->rank : peer;
  const int32_t receiver = direction == OUT ? peer : comm->rank;
  return hash_word(hash_text(comm->party.id, "pair"), (uint64_t)sender << 32 | (uint32_t)receiver);
}

static status create(struct pair **pair, struct comm *comm, int32_t to, int32_t from) {
  if (comm->pair_steps == NULL) {
    comm->pair_steps = calloc((size_t)comm->size, sizeof *comm->pair_steps);
  }
  if (comm->pair_steps == NULL || (*pair == NULL && (*pair = malloc(sizeof **pair)) == NULL)) {
    poison(STATUS_NO_MEMORY);
    return OUT_OF_MEMORY();
  }
  (*pair)->comm = comm;
  (*pair)->is_left_early = false;
  for (way direction = OUT; direction < DIRECTIONS; direction++) {
    const int32_t peer = direction == OUT ? to : from;
    (*pair)->streams[direction] =
        (struct stream){peer, peer == NO_RANK ? 0 : ++comm->pair_steps[peer][direction],
                        peer == NO_RANK, .takes = direction == OUT ? EVERYTHING : NOTHING_YET};
    (*pair)->messages[direction][PAYLOAD].is_pending = false;
    memset(&(*pair)->ours[direction], 0, BARE_GREETING);
    memset(&(*pair)->theirs[direction], 0, BARE_GREETING);
  }
  return STATUS_OK;
}

/* For the pair of the innermost frame. */
static void note_depths(struct pair *pair) {
  for (const struct frame *outer = frame_innermost()->outer; outer != NULL; outer = outer->outer) {
    pair->ours[OUT].depth += outer->comm == pair->comm && outer->to == pair->streams[OUT].peer;
    pair->ours[IN].depth += outer->comm == pair->comm && outer->from == pair->streams[IN].peer;
  }
}

static status start(struct pair *pair, way direction, int32_t which, const struct span *spans,
                    int64_t bytes) {
  const struct stream *stream = &pair->streams[direction];
  const way travels = which == PAYLOAD ? direction : which == GREETING_SENT ? OUT : IN;
  const int32_t tag = which == PAYLOAD ? TAG_PAYLOAD : travels == direction ? TAG_OFFER : TAG_READY;
  struct message *message = &pair->messages[direction][which];
  *message = (struct message){pair->comm,   travels,    stream->peer, tag,
                              stream->step, {spans, 0}, .left = bytes};
  return message_start(message);
}

static status greet_one(struct pair *pair, way direction) {
  const struct greeting *ours = &pair->ours[direction];
  const int64_t carried = ours->head_bytes <= PAIR_HEAD_LIMIT ? ours->head_bytes : 0;
  struct span *spans = pair->greeting_spans[direction];
  spans[GREETING_SENT] = span_of(ours, BARE_GREETING + carried);
  spans[GREETING_RECEIVED] = span_of(&pair->theirs[direction], sizeof *ours);
  for (int32_t which = 0; which < PAYLOAD && pair->streams[direction].peer != NO_RANK; which++) {
    TRY(start(pair, direction, which, &spans[which], spans[which].bytes));
  }
  return STATUS_OK;
}

static status greet(struct pair *pair) {
  TRY(greet_one(pair, OUT));
  return greet_one(pair, IN);
}

status pair_begin(struct comm *comm, int32_t to, int32_t from, const struct part *part) {
  TRY(create(&comm->pair, comm, to, from));
  struct pair *pair = comm->pair;
  struct stream *out = &pair->streams[OUT];
  pair->is_under_way = true;
  note_depths(pair);
  if (to != NO_RANK) {
    const bool is_carried = part->head_bytes <= PAIR_HEAD_LIMIT;
    pair->ours[OUT].head_bytes = part->head_bytes;
    pair->ours[OUT].bulk_bytes = part->bulk_bytes;
    memcpy(pair->ours[OUT].head, part->head, is_carried ? (size_t)part->head_bytes : 0);
    out->head_span = span_of(part->head, part->head_bytes);
    out->head = &out->head_span;
    out->bulk = part->source;
    meter.bytes += part->head_bytes + part->bulk_bytes;
  }
  return greet(pair);
}

/* A long head, and then the bulk. */
static status start_payload(struct pair *pair, way direction) {
  struct stream *stream = &pair->streams[direction];
  const bool is_head = stream->head_left > 0;
  const int64_t bytes = stream->is_withdrawn ? 0 : is_head ? stream->head_left : stream->bulk_left;
  stream->head_left = 0;
  stream->bulk_left = is_head && !stream->is_withdrawn ? stream->bulk_left : 0;
  stream->is_moving = true;
  return start(pair, direction, PAYLOAD, is_head ? stream->head : stream->bulk, bytes);
}

static bool has_payload_due(const struct stream *stream) {
  return stream->head_left > 0 ? stream->takes >= THE_HEAD
                               : stream->bulk_left > 0 && stream->takes == EVERYTHING;
}

static bool is_idle(const struct stream *stream) {
  return stream->is_greeted && !stream->is_moving && !has_payload_due(stream);
}

static void write_refusal(struct greeting *greeting, int32_t rank, const struct cause *cause) {
  struct digest *digest = memset(greeting->head, 0, sizeof *digest);
  cause_write(cause, rank, digest);
  greeting->is_refusal = true;
  greeting->head_bytes = (int64_t)sizeof *digest + digest->bytes;
  greeting->bulk_bytes = 0;
}

/* Acts on the greetings, or on the payload, that have just gone through. */
static void land(struct pair *pair, way direction) {
  struct stream *stream = &pair->streams[direction];
  if (stream->is_moving && pair->messages[direction][PAYLOAD].left > 0) {
    const struct cause cause = cause_of(DIGEST_FAILED, "");
    write_refusal(&pair->theirs[IN], stream->peer, &cause);
    stream->head_left = stream->bulk_left = 0;
  }
  if (!stream->is_greeted && !pair->ours[direction].is_refusal &&
      !pair->theirs[direction].is_refusal) {
    const struct greeting *offer = direction == OUT ? &pair->ours[OUT] : &pair->theirs[IN];
    stream->head_left = offer->head_bytes <= PAIR_HEAD_LIMIT ? 0 : offer->head_bytes;
    stream->bulk_left = offer->bulk_bytes;
  }
  stream->is_greeted = true;
  stream->is_moving = false;
}

/* Whether our refusal has met a call in the arguments, so that the call we left is yet to come. */
static bool has_met_inner_call(const struct pair *pair, way direction) {
  const struct stream *stream = &pair->streams[direction];
  return pair->is_left_early && pair->theirs[direction].depth > pair->ours[direction].depth &&
         pair->comm->pair_steps[stream->peer][direction] == stream->step;
}

static status advance(struct pair *pair, way direction, bool *moved) {
  struct stream *stream = &pair->streams[direction];
  bool is_pending = false;
  if (is_idle(stream)) {
    return STATUS_OK;
  }
  for (int32_t which = 0; which < MESSAGES; which++) {
    TRY(message_advance(&pair->messages[direction][which], moved));
    is_pending |= pair->messages[direction][which].is_pending;
  }
  if (is_pending) {
    return STATUS_OK;
  }
  *moved = true;
  if (has_met_inner_call(pair, direction)) {
    stream->step = ++pair->comm->pair_steps[stream->peer][direction];
    return greet_one(pair, direction);
  }
  land(pair, direction);
  return has_payload_due(stream) ? start_payload(pair, direction) : STATUS_OK;
}

/* Also lists the ranks that are awaited in the directions asked for. */
static status advance_both(struct pair *pair, bool awaits_out, bool awaits_in, bool *moved) {
  const struct comm *comm = pair->comm;
  /* Each rank's wait is an occasion of its own. */
  pair->awaited = (struct party){comm->party.id + 1 + (uint64_t)comm->rank, 0, pair->awaited_ranks};
  for (way direction = OUT; direction < DIRECTIONS; direction++) {
    const struct stream *stream = &pair->streams[direction];
    TRY(advance(pair, direction, moved));
    if ((direction == OUT ? awaits_out : awaits_in) && !is_idle(stream)) {
      pair->awaited_ranks[pair->awaited.size++] = comm->party.world_ranks[stream->peer];
    }
  }
  return STATUS_OK;
}

static status run(struct pair *pair, bool awaits_out, bool awaits_in) {
  const struct stream *streams = pair->streams;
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
    /* A payload on its way has the caller's memory. */
    wait.is_breakable = !streams[OUT].is_moving && !streams[IN].is_moving;
    const double started = streams[OUT].is_greeted && streams[IN].is_greeted ? 0 : meter_start();
    TRY(wait_pause(&wait));
    meter_stop(&meter.waiting, started);
  }
}

status pair_receive_head(struct comm *comm, struct part *received) {
  struct pair *pair = comm->pair;
  struct stream *in = &pair->streams[IN];
  const struct greeting *offer = &pair->theirs[IN];
  const uint8_t *head = offer->head;
  TRY(run(pair, false, true));
  if (in->head_left > 0) {
    TRY(scratch_reserve(&comm->heads, offer->head_bytes));
    head = comm->heads.data;
    in->head_span = span_of(head, offer->head_bytes);
    in->head = &in->head_span;
    in->takes = THE_HEAD;
    TRY(run(pair, false, true));
  }
  *received = in->peer == NO_RANK || offer->is_refusal
                  ? (struct part){0}
                  : (struct part){head, offer->head_bytes, offer->bulk_bytes, NULL, NULL};
  return STATUS_OK;
}

status pair_finish(struct comm *comm, const struct part *received, const struct digest **absent) {
  struct pair *pair = comm->pair;
  scratch_trim(&comm->heads);
  pair->streams[IN].bulk = received->sink;
  pair->streams[IN].takes = EVERYTHING;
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
  struct pair *pair = comm->pair;
  if (pair == NULL || !pair->is_under_way) {
    return refuse_as(true, comm, to, from, cause);
  }
  comm->pair = NULL;
  add_debt(pair);
  struct stream *out = &pair->streams[OUT];
  struct stream *in = &pair->streams[IN];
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
        (comm->pair_steps == NULL || comm->pair_steps[peer][direction] < gap->step)) {
      return refuse(comm, direction == OUT ? peer : NO_RANK, direction == IN ? peer : NO_RANK,
                    cause);
    }
  }
  return STATUS_OK;
}

status pair_decline(struct comm *comm, const struct cause *cause) {
  int32_t peer = NO_RANK;
  TRY(message_probe(comm, TAG_OFFER, &peer));
  TRY(peer == NO_RANK ? STATUS_OK : refuse(comm, NO_RANK, peer, cause));
  TRY(message_probe(comm, TAG_READY, &peer));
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
    const struct stream *stream = &pair->streams[direction];
    if (!stream->is_greeted) {
      need.channel = channel_of(pair->comm, direction, stream->peer);
      need.step = stream->step;
      need.rank = pair->comm->party.world_ranks[stream->peer];
      TRY(scratch_append(needs, &need, sizeof need));
    }
  }
  return STATUS_OK;
}

status pair_add_needs(const struct comm *comm, struct need model, struct scratch *needs) {
  return add_needs(comm->pair, model, needs);
}

status pair_add_debts(struct scratch *needs) {
  for (const struct pair *pair = debts; pair != NULL; pair = pair->next) {
    TRY(add_needs(pair, (struct need){0}, needs));
  }
  return STATUS_OK;
}

status pair_add_positions(const struct comm *comm, struct scratch *positions) {
  for (int32_t i = 0; comm->pair_steps != NULL && i < DIRECTIONS * comm->size; i++) {
    const struct position position = {channel_of(comm, i % DIRECTIONS, i / DIRECTIONS),
                                      comm->pair_steps[i / DIRECTIONS][i % DIRECTIONS]};
    TRY(scratch_append(positions, &position, position.step > 0 ? sizeof position : 0));
  }
  return STATUS_OK;
}
