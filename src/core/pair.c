#include "core/pair.h"

#include <stddef.h>

#include "base/meter.h"
#include "control/mpi_call.h"
#include "control/poison.h"

#define CHUNK MIB

enum { GREETING_SENT, GREETING_RECEIVED, PAYLOAD };

/* An offer; with no sizes and no head, the word that a receiver is ready. */
struct greeting {
  int64_t refusal, head_bytes, bulk_bytes;
  uint8_t head[PAIR_HEAD_LIMIT];
};

enum { BARE_GREETING = offsetof(struct greeting, head) };

/* Outlives the call, as MPI may still hold it after a time-out. */
struct workspace {
  struct greeting offer_out, offer_in, ready_out, ready_in;
  uint8_t staging_out[CHUNK], staging_in[CHUNK];
};

static struct workspace *workspace_of(const struct pair *pair) { return pair->comm->pairing.data; }

static struct link link_to(const struct pair *pair, const struct stream *stream) {
  return (struct link){pair->comm->mpi, &stream->peer, 0, 1};
}

static struct stream stream_with(int32_t peer) {
  return (struct stream){peer, .greeted = peer == NO_RANK,
                         .requests = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL}};
}

static status greet(struct pair *pair, struct stream *stream, const struct greeting *ours,
                    struct greeting *theirs) {
  const struct link link = link_to(pair, stream);
  const bool offers = stream == &pair->out;
  const int64_t carried = ours->head_bytes <= PAIR_HEAD_LIMIT ? ours->head_bytes : 0;
  TRY(link_receive(&link, 0, offers ? TAG_READY : TAG_OFFER, theirs, sizeof *theirs,
                   &stream->requests[GREETING_RECEIVED]));
  return link_send(&link, 0, offers ? TAG_OFFER : TAG_READY, ours, BARE_GREETING + carried, false,
                   &stream->requests[GREETING_SENT]);
}

status pair_begin(struct pair *pair, struct comm *comm, int32_t to, int32_t from,
                  const struct part *part) {
  *pair = (struct pair){comm, stream_with(to), stream_with(from), {0}};
  TRY(scratch_reserve(&comm->pairing, sizeof(struct workspace)));
  struct workspace *space = workspace_of(pair);
  memset(&space->ready_out, 0, BARE_GREETING);
  memset(&space->offer_out, 0, BARE_GREETING);
  if (part == NULL) {
    space->offer_out.refusal = DIGEST_CALLS_DIFFER;
  } else if (to != NO_RANK) {
    space->offer_out.head_bytes = part->head_bytes;
    space->offer_out.bulk_bytes = pair->out.bulk_left = part->bulk_bytes;
    pair->out.head_left = part->head_bytes <= PAIR_HEAD_LIMIT ? 0 : part->head_bytes;
    memcpy(space->offer_out.head, part->head, (size_t)(part->head_bytes - pair->out.head_left));
    pair->out.head = span_of(part->head, part->head_bytes);
    pair->out.cursor.span = pair->out.head_left > 0 ? &pair->out.head : part->source;
    pair->out.bulk = part->source;
    meter.bytes += part->head_bytes + part->bulk_bytes;
  }
  TRY(to == NO_RANK ? STATUS_OK : greet(pair, &pair->out, &space->offer_out, &space->ready_in));
  return from == NO_RANK ? STATUS_OK : greet(pair, &pair->in, &space->ready_out, &space->offer_in);
}

/* Starts the next chunk: straight from or to its place where that is contiguous. */
static status post_chunk(struct pair *pair, struct stream *stream, int64_t *left) {
  const struct link link = link_to(pair, stream);
  const bool sends = stream == &pair->out;
  stream->in_flight = min64(*left, CHUNK);
  *left -= stream->in_flight;
  uint8_t *data = cursor_contiguous(&stream->cursor, stream->in_flight);
  stream->staged = data == NULL;
  if (stream->staged) {
    data = sends ? workspace_of(pair)->staging_out : workspace_of(pair)->staging_in;
  }
  if (!sends) {
    return link_receive(&link, 0, TAG_PAYLOAD, data, stream->in_flight, &stream->requests[PAYLOAD]);
  }
  if (stream->staged) {
    cursor_read(&stream->cursor, data, stream->in_flight);
  }
  return link_send(&link, 0, TAG_PAYLOAD, data, stream->in_flight, false,
                   &stream->requests[PAYLOAD]);
}

static bool is_idle(const struct stream *stream) {
  return stream->greeted && stream->in_flight + stream->head_left + stream->bulk_left == 0;
}

static status advance(struct pair *pair, struct stream *stream, bool *moved) {
  int done = 0;
  if (is_idle(stream)) {
    return STATUS_OK;
  }
  MPI_TRY(MPI_Testall, 3, stream->requests, &done, MPI_STATUSES_IGNORE);
  if (!done) {
    return STATUS_OK;
  }
  *moved = true;
  const struct workspace *space = workspace_of(pair);
  if (!stream->greeted) {
    stream->greeted = true;
    stream->refusal = (uint32_t)(stream == &pair->out ? space->ready_in : space->offer_in).refusal;
  } else if (stream == &pair->in && stream->staged) {
    cursor_write(&stream->cursor, space->staging_in, stream->in_flight);
  }
  stream->in_flight = 0;
  if (stream->refusal != 0) {
    stream->head_left = stream->bulk_left = 0;
  }
  if (stream->head_left > 0) {
    return post_chunk(pair, stream, &stream->head_left);
  }
  if (stream->cursor.span == &stream->head) {
    stream->cursor = (struct cursor){stream->bulk, 0};
  }
  return stream->bulk_left > 0 ? post_chunk(pair, stream, &stream->bulk_left) : STATUS_OK;
}

static status run(struct pair *pair, bool until_sent) {
  const struct comm *comm = pair->comm;
  int32_t awaited[2];
  /* Each rank's wait is an occasion of its own. */
  struct party party = {hash_word(hash_text(comm->party.id, "pair"), (uint64_t)comm->rank), 0,
                        awaited};
  struct wait wait = {.occasion = {&party, 0, comm->call}};
  for (;;) {
    bool moved = false;
    TRY(advance(pair, &pair->out, &moved));
    TRY(advance(pair, &pair->in, &moved));
    party.size = 0;
    if (!is_idle(&pair->in)) {
      awaited[party.size++] = comm->party.world_ranks[pair->in.peer];
    }
    if (until_sent && !is_idle(&pair->out) &&
        (party.size == 0 || pair->in.peer != pair->out.peer)) {
      awaited[party.size++] = comm->party.world_ranks[pair->out.peer];
    }
    if (party.size == 0) {
      return STATUS_OK;
    }
    if (moved) {
      wait_progressed(&wait);
    } else {
      const double started = pair->in.greeted && pair->out.greeted ? 0 : meter_start();
      TRY(wait_pause(&wait));
      meter_stop(&meter.waiting, started);
    }
  }
}

status pair_receive_head(struct pair *pair) {
  TRY(run(pair, false));
  const struct greeting *offer = &workspace_of(pair)->offer_in;
  if (pair->in.peer == NO_RANK || pair->in.refusal != 0) {
    return STATUS_OK;
  }
  pair->received = (struct part){offer->head, offer->head_bytes, offer->bulk_bytes, NULL, NULL};
  if (offer->head_bytes <= PAIR_HEAD_LIMIT) {
    return STATUS_OK;
  }
  if (scratch_reserve(&pair->comm->heads, offer->head_bytes) != STATUS_OK) {
    return poison(STATUS_NO_MEMORY);
  }
  pair->received.head = pair->comm->heads.data;
  pair->in.head = span_of(pair->received.head, offer->head_bytes);
  pair->in.cursor.span = &pair->in.head;
  pair->in.head_left = offer->head_bytes;
  return run(pair, false);
}

status pair_finish(struct pair *pair) {
  scratch_trim(&pair->comm->heads);
  pair->in.cursor = (struct cursor){pair->received.sink, 0};
  pair->in.bulk_left = pair->received.bulk_bytes;
  pair->in.staged = false;
  return run(pair, true);
}

static status decline(const struct comm *comm, int32_t tag, int32_t reply_tag, uint32_t absence) {
  struct greeting greeting;
  MPI_Status from;
  int waiting = 0;
  MPI_TRY(MPI_Iprobe, MPI_ANY_SOURCE, tag, comm->mpi, &waiting, &from);
  if (!waiting) {
    return STATUS_OK;
  }
  MPI_TRY(MPI_Recv, &greeting, sizeof greeting, MPI_BYTE, from.MPI_SOURCE, tag, comm->mpi,
          MPI_STATUS_IGNORE);
  greeting.refusal = absence;
  return MPI_CALL(MPI_Send, &greeting, BARE_GREETING, MPI_BYTE, from.MPI_SOURCE, reply_tag,
                  comm->mpi);
}

status pair_decline(struct comm *comm, uint32_t absence) {
  TRY(decline(comm, TAG_OFFER, TAG_READY, absence));
  return decline(comm, TAG_READY, TAG_OFFER, absence);
}
