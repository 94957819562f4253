#include "bridge/services/letter.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "bridge/values/unpack.h"

struct sender {
  chunk_writer *write;
  void *to;
  int64_t used;
  uint8_t buffer[CHUNK_BYTES];
};

static void put(struct sender *sender, const struct span *spans, int64_t bytes) {
  for (struct cursor from = {spans, 0}; bytes > 0;) {
    if (sender->used == CHUNK_BYTES) {
      sender->write(sender->to, CHUNK_PART, sender->buffer, CHUNK_BYTES);
      sender->used = 0;
    }
    const int64_t part = min64(bytes, CHUNK_BYTES - sender->used);
    cursor_read(&from, sender->buffer + sender->used, part);
    sender->used += part;
    bytes -= part;
  }
}

void letter_send(SEXP object, chunk_writer *write, void *to) {
  struct arena arena;
  struct call call;
  call_begin_locally(&call, &arena);
  const struct part part = pack_part(&call, object, 0);
  const int64_t sizes[] = {part.head_bytes, part.bulk_bytes};
  struct sender sender;
  sender.write = write;
  sender.to = to;
  sender.used = 0;
  put(&sender, (struct span[]){span_of(sizes, sizeof sizes), span_of(part.head, part.head_bytes)},
      (int64_t)sizeof sizes + part.head_bytes);
  put(&sender, part.source, part.bulk_bytes);
  write(to, CHUNK_LAST, sender.buffer, sender.used);
  call_end_locally(&call, R_NilValue);
}

struct reader {
  chunk_reader *read;
  void *from;
  struct chunk *chunk;
  int64_t used;
};

static bool next_chunk(struct reader *reader) {
  if (reader->chunk != NULL && reader->chunk->envelope.kind != CHUNK_PART) {
    return false;
  }
  free(reader->chunk);
  reader->chunk = NULL;
  reader->chunk = reader->read(reader->from);
  reader->used = 0;
  return true;
}

static void take(struct reader *reader, const struct span *spans, int64_t bytes) {
  for (struct cursor to = {spans, 0}; bytes > 0;) {
    if (reader->chunk == NULL || reader->used == reader->chunk->envelope.bytes) {
      require_sound(next_chunk(reader));
    }
    const int64_t part = min64(bytes, reader->chunk->envelope.bytes - reader->used);
    cursor_write(&to, reader->chunk->data + reader->used, part);
    reader->used += part;
    bytes -= part;
  }
}

static SEXP read_object(void *reader) {
  struct arena arena;
  struct call call;
  call_begin_locally(&call, &arena);
  int64_t sizes[2] = {0};
  take(reader, (struct span[]){span_of(sizes, sizeof sizes)}, sizeof sizes);
  require_sound(sizes[0] >= 0 && sizes[1] >= 0);
  struct part part = {call_memory(&call, sizes[0]), sizes[0], sizes[1], NULL, NULL};
  take(reader, (struct span[]){span_of(part.head, part.head_bytes)}, part.head_bytes);
  SEXP object = call_keep(&call, unpack_part(&call, &part));
  take(reader, part.sink, part.bulk_bytes);
  return call_end_locally(&call, object);
}

static void skip_rest(void *data) {
  struct reader *reader = data;
  while (next_chunk(reader)) {
  }
  free(reader->chunk);
}

SEXP letter_receive(chunk_reader *read, void *from) {
  struct reader reader = {read, from, NULL, 0};
  return R_ExecWithCleanup(read_object, &reader, skip_rest, &reader);
}

struct secrets secrets_of(SEXP text) {
  struct secrets secrets;
  if (LENGTH(STRING_ELT(text, 0)) != sizeof secrets) {
    Rf_errorcall(R_NilValue, "The launcher did not pass TUTTI_TEAM_SECRET on to rank 0.");
  }
  memcpy(&secrets, CHAR(STRING_ELT(text, 0)), sizeof secrets);
  return secrets;
}
