/* R objects to and from a team: the console's end of the wire, and a rank's mail. Objects are
 * serialized straight into chunks, and unserialized straight from them. */
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "bridge/entry.h"
#include "bridge/handle.h"
#include "bridge/raise.h"
#include "team/post.h"

struct console {
  struct door door;
  struct wire wire;
  pid_t owner;
  int32_t size;
  struct queue reading;
  struct queue arriving[]; /* by rank: the parts of an object that is not yet whole */
};

/* One object on its way, for a rank or from this one. */
struct sender {
  struct console *console; /* NULL on a rank */
  SEXP object, ranks;
  int64_t used;
  bool is_whole;
  uint8_t buffer[CHUNK_BYTES];
};

/* Rank 0 always reads, so this is soon done. A lost team shows when the console next reads. */
static void send_to_ranks(struct console *console, SEXP ranks, struct frame frame,
                          const void *data) {
  for (R_xlen_t i = 0; i < XLENGTH(ranks); i++) {
    frame.rank = INTEGER_ELT(ranks, i);
    struct chunk *chunk = chunk_new(frame, data);
    if (chunk == NULL) {
      wire_close(&console->wire);
      raise_status(OUT_OF_MEMORY(), NULL);
    }
    queue_push(&console->wire.outgoing, chunk);
  }
  while (wire_flush(&console->wire) && console->wire.outgoing.first != NULL) {
    poll(&(struct pollfd){console->wire.socket, POLLOUT, 0}, 1, -1);
  }
  queue_clear(&console->wire.outgoing);
}

static void emit(struct sender *sender, chunk_kind kind) {
  if (sender->console == NULL) {
    raise_status(post_send(kind, sender->buffer, sender->used), NULL);
  } else {
    send_to_ranks(sender->console, sender->ranks, (struct frame){0, kind, sender->used},
                  sender->buffer);
  }
  sender->used = 0;
}

static void append(void *to, const void *data, int64_t bytes) {
  struct sender *sender = to;
  for (int64_t done = 0; done < bytes;) {
    if (sender->used == CHUNK_BYTES) {
      emit(sender, CHUNK_PART);
    }
    const int64_t part = min64(bytes - done, CHUNK_BYTES - sender->used);
    memcpy(sender->buffer + sender->used, (const uint8_t *)data + done, (size_t)part);
    sender->used += part;
    done += part;
  }
}

static SEXP write_object(void *data) {
  struct sender *sender = data;
  serialize_to(sender->object, append, sender);
  sender->is_whole = true;
  return R_NilValue;
}

static void end_object(void *data) {
  struct sender *sender = data;
  emit(sender, sender->is_whole ? CHUNK_LAST : CHUNK_ABANDONED);
}

static SEXP send_object(struct console *console, SEXP ranks, SEXP object) {
  struct sender sender;
  sender.console = console;
  sender.object = object;
  sender.ranks = ranks;
  sender.used = sender.is_whole = false;
  return R_ExecWithCleanup(write_object, &sender, end_object, &sender);
}

struct reader {
  struct queue *parts; /* NULL on a rank, which reads them as they come */
  struct chunk *chunk;
  int64_t used;
};

static bool has_more(const struct reader *reader) {
  return reader->chunk == NULL || reader->chunk->frame.kind == CHUNK_PART;
}

static void next_chunk(struct reader *reader) {
  free(reader->chunk);
  reader->chunk = reader->parts == NULL ? NULL : queue_pop(reader->parts);
  reader->used = 0;
  raise_status(reader->parts == NULL ? post_receive(&reader->chunk) : STATUS_OK, NULL);
}

static void take(void *from, void *out, int64_t bytes) {
  struct reader *reader = from;
  for (int64_t done = 0; done < bytes;) {
    while (has_more(reader) &&
           (reader->chunk == NULL || reader->used == reader->chunk->frame.bytes)) {
      next_chunk(reader);
    }
    const int64_t part = min64(bytes - done, reader->chunk->frame.bytes - reader->used);
    if (part == 0 || reader->chunk->frame.kind == CHUNK_ABANDONED) {
      Rf_errorcall(R_NilValue, "The sender gave up on an object.");
    }
    memcpy((uint8_t *)out + done, reader->chunk->data + reader->used, (size_t)part);
    reader->used += part;
    done += part;
  }
}

static SEXP read_object(void *reader) { return unserialize_from(take, reader); }

static void skip_rest(void *data) {
  struct reader *reader = data;
  while (has_more(reader)) {
    next_chunk(reader);
  }
  free(reader->chunk);
}

static SEXP receive_object(struct queue *parts) {
  struct reader reader = {parts, NULL, 0};
  return R_ExecWithCleanup(read_object, &reader, skip_rest, &reader);
}

static struct secrets secrets_of(SEXP text) {
  struct secrets secrets;
  if (LENGTH(STRING_ELT(text, 0)) != sizeof secrets) {
    Rf_errorcall(R_NilValue, "The launcher did not pass TUTTI_TEAM_SECRET on to rank 0.");
  }
  memcpy(&secrets, CHAR(STRING_ELT(text, 0)), sizeof secrets);
  return secrets;
}

SEXP r_console_close(SEXP pointer) {
  struct console *console = R_ExternalPtrAddr(pointer);
  if (console != NULL) {
    door_close(&console->door);
    wire_close(&console->wire);
    for (int32_t rank = 0; rank < console->size; rank++) {
      queue_clear(&console->arriving[rank]);
    }
    R_ClearExternalPtr(pointer);
  }
  return R_NilValue;
}

SEXP r_console_is_open(SEXP pointer) {
  const struct console *console = R_ExternalPtrAddr(pointer);
  return Rf_ScalarLogical(console != NULL && console->owner == getpid());
}

/* The console's end, with the port that it listens on as its attribute. */
SEXP r_console_open(SEXP size) {
  const size_t bytes = sizeof(struct console) + (size_t)Rf_asInteger(size) * sizeof(struct queue);
  SEXP home = PROTECT(Rf_allocVector(RAWSXP, (R_xlen_t)bytes));
  struct console *console = memset(RAW(home), 0, bytes);
  SEXP pointer = PROTECT(R_MakeExternalPtr(console, R_NilValue, home));
  int32_t port = 0;
  console->size = Rf_asInteger(size);
  console->owner = getpid();
  console->wire.socket = -1;
  raise_status(door_open(&console->door, &port), NULL);
  Rf_setAttrib(pointer, Rf_install("port"), PROTECT(Rf_ScalarInteger(port)));
  UNPROTECT(3);
  return pointer;
}

SEXP r_console_admit(SEXP pointer, SEXP secret, SEXP seconds) {
  struct console *console = R_ExternalPtrAddr(pointer);
  const struct secrets secrets = secrets_of(secret);
  console->wire.socket = door_admit(&console->door, &secrets, Rf_asReal(seconds));
  if (console->wire.socket >= 0) {
    door_close(&console->door);
  }
  return Rf_ScalarLogical(console->wire.socket >= 0);
}

SEXP r_console_send(SEXP pointer, SEXP ranks, SEXP object) {
  return send_object(R_ExternalPtrAddr(pointer), ranks, object);
}

SEXP r_console_interrupt(SEXP pointer, SEXP ranks, SEXP through) {
  const int64_t command = (int64_t)Rf_asReal(through);
  send_to_ranks(R_ExternalPtrAddr(pointer), ranks,
                (struct frame){0, CHUNK_INTERRUPT, sizeof command}, &command);
  return R_NilValue;
}

static SEXP delivery(int32_t rank, const char *kind, SEXP content) {
  PROTECT(content);
  SEXP list = PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"rank", "kind", "content", ""}));
  SET_VECTOR_ELT(list, 0, Rf_ScalarInteger(rank));
  SET_VECTOR_ELT(list, 1, Rf_mkString(kind));
  SET_VECTOR_ELT(list, 2, content);
  UNPROTECT(2);
  return list;
}

static SEXP text_of(struct queue *parts) {
  SEXP text = Rf_allocVector(RAWSXP, parts->first->frame.bytes);
  memcpy(RAW(text), parts->first->data, (size_t)XLENGTH(text));
  return text;
}

/* list(rank, kind, content), or NULL if nothing is whole after `seconds` of silence. */
SEXP r_console_receive(SEXP pointer, SEXP seconds) {
  struct console *console = R_ExternalPtrAddr(pointer);
  struct chunk *chunk = NULL;
  for (;;) {
    queue_clear(&console->reading);
    if (!wire_read(&console->wire, &chunk) ||
        (chunk != NULL && (chunk->frame.rank < 0 || chunk->frame.rank >= console->size))) {
      free(chunk);
      return delivery(0, "lost", R_NilValue);
    }
    if (chunk == NULL) {
      if (poll(&(struct pollfd){console->wire.socket, POLLIN, 0}, 1,
               (int)(1000 * Rf_asReal(seconds))) <= 0) {
        return R_NilValue;
      }
      continue;
    }
    const struct frame frame = chunk->frame;
    if (frame.kind == CHUNK_STDOUT || frame.kind == CHUNK_STDERR) {
      queue_push(&console->reading, chunk);
      return delivery(frame.rank, frame.kind == CHUNK_STDOUT ? "stdout" : "stderr",
                      text_of(&console->reading));
    }
    queue_push(&console->arriving[frame.rank], chunk);
    if (frame.kind == CHUNK_LAST) {
      return delivery(frame.rank, "object", receive_object(&console->arriving[frame.rank]));
    }
    if (frame.kind == CHUNK_ABANDONED) {
      queue_clear(&console->arriving[frame.rank]);
    }
  }
}

SEXP r_team_join(SEXP host, SEXP port, SEXP secret) {
  struct wire wire = {.socket = -1};
  job_join_team(post_close);
  if (current_job()->world->rank == 0) {
    const struct secrets secrets = secrets_of(secret);
    raise_status(
        wire_connect(&wire, CHAR(STRING_ELT(host, 0)), CHAR(STRING_ELT(port, 0)), &secrets), NULL);
  }
  raise_status(post_open(wire), NULL);
  return R_NilValue;
}

SEXP r_team_send(SEXP object) { return send_object(NULL, R_NilValue, object); }
SEXP r_team_receive(void) { return receive_object(NULL); }

/* Also acts on an interrupt that is pending. */
SEXP r_team_set_command(SEXP command) {
  post_set_command((int64_t)Rf_asReal(command));
  R_CheckUserInterrupt();
  return R_NilValue;
}

SEXP r_is_forked(void) { return Rf_ScalarLogical(job_is_forked()); }
SEXP r_library_version(void) { return Rf_mkString(library_version()); }
