#include "core/pair.h"

#include <stddef.h>
#include <stdlib.h>

#include "base/meter.h"
#include "control/mpi_call.h"
#include "control/poison.h"

#define CHUNK MIB

enum { GREETING_SENT, GREETING_RECEIVED, PAYLOAD, REQUESTS };
enum { OUT, IN, DIRECTIONS };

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
  MPI_Request requests[REQUESTS];
  bool is_greeted, is_staged;
  bool is_withdrawn; /* an empty chunk takes the place of the payload */
  enum { NOTHING_YET, THE_HEAD, EVERYTHING } takes;
  struct cursor cursor;
  int64_t head_left, bulk_left, in_flight;
  struct span head;
  const struct span *bulk;
};

/* On the heap, as MPI may still hold it when the call is over. */
struct pair {
  struct comm *comm;
  struct stream streams[DIRECTIONS];
  bool is_under_way;
  bool is_left_early; /* before its arguments were done */
  struct party awaited;
  int32_t awaited_ranks[DIRECTIONS];
  struct pair *next; /* among the debts */
  struct greeting ours[DIRECTIONS], theirs[DIRECTIONS];
  uint8_t staging[DIRECTIONS][CHUNK];
};

static struct pair *debts;

static uint64_t channel_of(const struct comm *comm, int32_t direction, int32_t peer) {
  const int32_t sender = direction == OUT ? comm->rank : peer;
  const int32_t receiver = direction == OUT ? peer : comm->rank;
  return hash_word(hash_text(comm->party.id, "pair"), (uint64_t)sender << 32 | (uint32_t)receiver);
}

static struct link link_to(const struct pair *pair, const struct stream *stream) {
  return (struct link){pair->comm->mpi, &stream->peer, 0, 1};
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
  for (int32_t direction = OUT; direction < DIRECTIONS; direction++) {
    const int32_t peer = direction == OUT ? to : from;
    (*pair)->streams[direction] =
        (struct stream){peer,
                        peer == NO_RANK ? 0 : ++comm->pair_steps[peer][direction],
                        {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL},
                        peer == NO_RANK,
                        .takes = direction == OUT ? EVERYTHING : NOTHING_YET};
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

static status greet_one(struct pair *pair, int32_t direction) {
  struct stream *stream = &pair->streams[direction];
  const struct greeting *ours = &pair->ours[direction];
  const struct link link = link_to(pair, stream);
  const int64_t carried = ours->head_bytes <= PAIR_HEAD_LIMIT ? ours->head_bytes : 0;
  if (stream->peer == NO_RANK) {
    return STATUS_OK;
  }
  TRY(link_receive(&link, 0, direction == OUT ? TAG_READY : TAG_OFFER, &pair->theirs[direction],
                   sizeof *ours, &stream->requests[GREETING_RECEIVED]));
  return link_send(&link, 0, direction == OUT ? TAG_OFFER : TAG_READY, ours,
                   BARE_GREETING + carried, false, &stream->requests[GREETING_SENT]);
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
    out->head = span_of(part->head, part->head_bytes);
    out->cursor.span = &out->head;
    out->bulk = part->source;
    meter.bytes += part->head_bytes + part->bulk_bytes;
  }
  return greet(pair);
}

/* Starts the next chunk: straight from or to its place where that is contiguous. */
static status post_chunk(struct pair *pair, int32_t direction, int64_t *left) {
  struct stream *stream = &pair->streams[direction];
  const struct link link = link_to(pair, stream);
  MPI_Request *request = &stream->requests[PAYLOAD];
  stream->in_flight = min64(*left, CHUNK);
  *left -= stream->in_flight;
  if (stream->is_withdrawn) {
    stream->head_left = stream->bulk_left = 0;
    return link_send(&link, 0, TAG_PAYLOAD, "", 0, false, request);
  }
  uint8_t *data = cursor_contiguous(&stream->cursor, stream->in_flight);
  stream->is_staged = data == NULL;
  data = stream->is_staged ? pair->staging[direction] : data;
  if (direction == IN) {
    return link_receive(&link, 0, TAG_PAYLOAD, data, stream->in_flight, request);
  }
  if (stream->is_staged) {
    cursor_read(&stream->cursor, data, stream->in_flight);
  }
  return link_send(&link, 0, TAG_PAYLOAD, data, stream->in_flight, false, request);
}

static bool has_next_chunk(const struct stream *stream) {
  return stream->head_left > 0 ? stream->takes >= THE_HEAD
                               : stream->bulk_left > 0 && stream->takes == EVERYTHING;
}

static bool is_idle(const struct stream *stream) {
  return stream->is_greeted && stream->in_flight == 0 && !has_next_chunk(stream);
}

static void write_refusal(struct greeting *greeting, int32_t rank, const struct cause *cause) {
  struct digest *digest = memset(greeting->head, 0, sizeof *digest);
  cause_write(cause, rank, digest);
  greeting->is_refusal = true;
  greeting->head_bytes = (int64_t)sizeof *digest + digest->bytes;
  greeting->bulk_bytes = 0;
}

/* Acts on the greetings, or on the chunk, that have just gone through. */
static status land(struct pair *pair, int32_t direction, MPI_Status *payload) {
  struct stream *stream = &pair->streams[direction];
  int bytes = 1;
  if (direction == IN && stream->in_flight > 0) {
    MPI_TRY(MPI_Get_count, payload, MPI_BYTE, &bytes);
  }
  if (bytes == 0) {
    const struct cause cause = cause_of(DIGEST_FAILED, "");
    write_refusal(&pair->theirs[IN], stream->peer, &cause);
    stream->head_left = stream->bulk_left = 0;
  } else if (direction == IN && stream->is_staged) {
    cursor_write(&stream->cursor, pair->staging[IN], stream->in_flight);
  }
  if (!stream->is_greeted && !pair->ours[direction].is_refusal &&
      !pair->theirs[direction].is_refusal) {
    const struct greeting *offer = direction == OUT ? &pair->ours[OUT] : &pair->theirs[IN];
    stream->head_left = offer->head_bytes <= PAIR_HEAD_LIMIT ? 0 : offer->head_bytes;
    stream->bulk_left = offer->bulk_bytes;
  }
  stream->is_greeted = true;
  stream->in_flight = 0;
  return STATUS_OK;
}

/* Whether our refusal has met a call in the arguments, so that the call we left is yet to come. */
static bool has_met_inner_call(const struct pair *pair, int32_t direction) {
  const struct stream *stream = &pair->streams[direction];
  return pair->is_left_early && pair->theirs[direction].depth > pair->ours[direction].depth &&
         pair->comm->pair_steps[stream->peer][direction] == stream->step;
}

static status advance(struct pair *pair, int32_t direction, bool *moved) {
  struct stream *stream = &pair->streams[direction];
  MPI_Status statuses[REQUESTS];
  int done = 0;
  if (is_idle(stream)) {
    return STATUS_OK;
  }
  MPI_TRY(MPI_Testall, REQUESTS, stream->requests, &done, statuses);
  if (!done) {
    return STATUS_OK;
  }
  *moved = true;
  if (has_met_inner_call(pair, direction)) {
    stream->step = ++pair->comm->pair_steps[stream->peer][direction];
    return greet_one(pair, direction);
  }
  TRY(land(pair, direction, &statuses[PAYLOAD]));
  if (stream->head_left == 0 && stream->cursor.span == &stream->head) {
    stream->cursor = (struct cursor){stream->bulk, 0};
  }
  int64_t *left = stream->head_left > 0 ? &stream->head_left : &stream->bulk_left;
  return has_next_chunk(stream) ? post_chunk(pair, direction, left) : STATUS_OK;
}

/* Also lists the ranks that are awaited in the directions asked for. */
static status advance_both(struct pair *pair, bool awaits_out, bool awaits_in, bool *moved) {
  const struct comm *comm = pair->comm;
  /* Each rank's wait is an occasion of its own. */
  pair->awaited = (struct party){comm->party.id + 1 + (uint64_t)comm->rank, 0, pair->awaited_ranks};
  for (int32_t direction = OUT; direction < DIRECTIONS; direction++) {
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
  struct wait wait = {.occasion = {&pair->awaited, 0, pair->comm->call}};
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
    /* A chunk in flight has the caller's memory. */
    wait.is_breakable = streams[OUT].in_flight + streams[IN].in_flight == 0;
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
    in->head = span_of(head, offer->head_bytes);
    in->cursor.span = &in->head;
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
  pair->streams[IN].cursor = (struct cursor){received->sink, 0};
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
  in->cursor.span = NULL;
  in->takes = EVERYTHING;
  /* A partner that has come gets all that it was offered, while the memory is still there. */
  out->is_withdrawn = !out->is_greeted && !(in->is_greeted && in->peer == out->peer);
  return out->is_withdrawn ? STATUS_OK : run(pair, true, false);
}

status pair_fill(struct comm *comm, const struct need *gap, const struct cause *cause) {
  for (int32_t i = 0; i < DIRECTIONS * comm->size; i++) {
    const int32_t peer = i / DIRECTIONS;
    const int32_t direction = i % DIRECTIONS;
    if (channel_of(comm, direction, peer) == gap->channel &&
        (comm->pair_steps == NULL || comm->pair_steps[peer][direction] < gap->step)) {
      return refuse(comm, direction == OUT ? peer : NO_RANK, direction == IN ? peer : NO_RANK,
                    cause);
    }
  }
  return STATUS_OK;
}

status pair_decline(struct comm *comm, const struct cause *cause) {
  MPI_Status from;
  int waiting = 0;
  MPI_TRY(MPI_Iprobe, MPI_ANY_SOURCE, TAG_OFFER, comm->mpi, &waiting, &from);
  TRY(waiting ? refuse(comm, NO_RANK, from.MPI_SOURCE, cause) : STATUS_OK);
  MPI_TRY(MPI_Iprobe, MPI_ANY_SOURCE, TAG_READY, comm->mpi, &waiting, &from);
  return waiting ? refuse(comm, from.MPI_SOURCE, NO_RANK, cause) : STATUS_OK;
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
  for (int32_t direction = OUT; direction < DIRECTIONS; direction++) {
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
