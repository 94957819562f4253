/* The console's end of the wire to a team. */
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bridge/entry.h"
#include "bridge/frame/raise.h"
#include "bridge/services/letter.h"

struct console {
  struct door door;
  struct wire wire;
  pid_t owner;
  int32_t size;
  struct queue reading;
  struct queue arriving[]; /* by rank: the parts of an object that is not yet whole */
};

struct addressees {
  struct console *console;
  SEXP ranks;
};

/* Rank 0 always reads, so this is soon done. A lost team shows when the console next reads. */
static void send_to_ranks(void *to, chunk_kind kind, const void *data, int64_t bytes) {
  struct console *console = ((const struct addressees *)to)->console;
  SEXP ranks = ((const struct addressees *)to)->ranks;
  for (R_xlen_t i = 0; i < XLENGTH(ranks); i++) {
    struct chunk *chunk = chunk_new((struct envelope){INTEGER_ELT(ranks, i), kind, bytes}, data);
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
  letter_send(object, send_to_ranks, &(struct addressees){R_ExternalPtrAddr(pointer), ranks});
  return R_NilValue;
}

SEXP r_console_interrupt(SEXP pointer, SEXP ranks, SEXP through) {
  const int64_t command = (int64_t)Rf_asReal(through);
  send_to_ranks(&(struct addressees){R_ExternalPtrAddr(pointer), ranks}, CHUNK_INTERRUPT, &command,
                sizeof command);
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

static struct chunk *next_arrived(void *queue) { return queue_pop(queue); }

static SEXP text_of(struct queue *parts) {
  SEXP text = Rf_allocVector(RAWSXP, parts->first->envelope.bytes);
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
        (chunk != NULL && (chunk->envelope.rank < 0 || chunk->envelope.rank >= console->size))) {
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
    const struct envelope envelope = chunk->envelope;
    if (envelope.kind == CHUNK_STDOUT || envelope.kind == CHUNK_STDERR) {
      queue_push(&console->reading, chunk);
      return delivery(envelope.rank, envelope.kind == CHUNK_STDOUT ? "stdout" : "stderr",
                      text_of(&console->reading));
    }
    queue_push(&console->arriving[envelope.rank], chunk);
    if (envelope.kind == CHUNK_LAST) {
      return delivery(envelope.rank, "object",
                      letter_receive(next_arrived, &console->arriving[envelope.rank]));
    }
  }
}
