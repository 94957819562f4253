/* An R object as chunks between a console and a rank: two sizes, the packed head, and the bulk. */
#include "base/numbers.h"
#include "bridge/entry.h"
#include "bridge/values/unpack.h"
#include "team/envelope.h"

static const int64_t ENVELOPE_BYTES = sizeof(struct envelope);

/* A chunk with room for `bytes` after its envelope, or a full one if that is too many. */
static SEXP new_chunk(struct envelope envelope, int64_t bytes) {
  SEXP chunk = Rf_allocVector(RAWSXP, min64(ENVELOPE_BYTES + bytes, CHUNK_BYTES));
  envelope.has_more = ENVELOPE_BYTES + bytes > CHUNK_BYTES;
  memcpy(RAW(chunk), &envelope, sizeof envelope);
  return chunk;
}

/* From list(key, kind, rank, command, after). */
static struct envelope envelope_from(SEXP fields) {
  struct envelope envelope = {.rank = Rf_asInteger(VECTOR_ELT(fields, 2)),
                              .command = (int64_t)Rf_asReal(VECTOR_ELT(fields, 3)),
                              .after = (int64_t)Rf_asReal(VECTOR_ELT(fields, 4))};
  memcpy(envelope.key, RAW(VECTOR_ELT(fields, 0)), KEY_BYTES);
  strncpy(envelope.kind, CHAR(STRING_ELT(VECTOR_ELT(fields, 1), 0)), KIND_BYTES - 1);
  return envelope;
}

/* The chunk under way, and the R function that takes or gives the ones around it. */
struct chunker {
  SEXP chunk, function;
  PROTECT_INDEX index;
  int64_t used, left;
  struct envelope envelope;
};

/* One vector serves all full chunks, as the function does not keep it. */
static void put(struct chunker *chunker, const struct span *spans, int64_t bytes) {
  for (struct cursor from = {spans, 0}; bytes > 0;) {
    if (chunker->used == CHUNK_BYTES) {
      Rf_eval(PROTECT(Rf_lang2(chunker->function, chunker->chunk)), R_BaseEnv);
      UNPROTECT(1);
      chunker->used = ENVELOPE_BYTES;
      if (ENVELOPE_BYTES + chunker->left <= CHUNK_BYTES) {
        REPROTECT(chunker->chunk = new_chunk(chunker->envelope, chunker->left), chunker->index);
      }
    }
    const int64_t taken = min64(bytes, CHUNK_BYTES - chunker->used);
    cursor_read(&from, RAW(chunker->chunk) + chunker->used, taken);
    chunker->used += taken;
    chunker->left -= taken;
    bytes -= taken;
  }
}

/* Calls `write` with each chunk but the last, and returns the last. If packing fails, nothing
 * has been written. */
SEXP r_pack_chunks(SEXP object, SEXP fields, SEXP write) {
  struct arena_room room;
  struct arena arena;
  arena_open(&arena, &room, NULL);
  const struct message message = pack_message(&arena, object, 0);
  const int64_t sizes[] = {message.head_bytes, message.bulk_bytes};
  const int64_t head_bytes = (int64_t)sizeof sizes + message.head_bytes;
  struct chunker chunker = {.function = write,
                            .used = ENVELOPE_BYTES,
                            .left = head_bytes + message.bulk_bytes,
                            .envelope = envelope_from(fields)};
  PROTECT_WITH_INDEX(chunker.chunk = new_chunk(chunker.envelope, chunker.left), &chunker.index);
  put(&chunker,
      (struct span[]){span_of(sizes, sizeof sizes), span_of(message.head, message.head_bytes)},
      head_bytes);
  put(&chunker, message.source, message.bulk_bytes);
  UNPROTECT(1);
  return arena_close(&arena, chunker.chunk);
}

static void take(struct chunker *chunker, const struct span *spans, int64_t bytes) {
  for (struct cursor to = {spans, 0}; bytes > 0;) {
    if (chunker->used == XLENGTH(chunker->chunk)) {
      require_sound(((const struct envelope *)RAW(chunker->chunk))->has_more);
      REPROTECT(chunker->chunk = Rf_eval(PROTECT(Rf_lang1(chunker->function)), R_BaseEnv),
                chunker->index);
      UNPROTECT(1);
      chunker->used = ENVELOPE_BYTES;
    }
    const int64_t taken = min64(bytes, XLENGTH(chunker->chunk) - chunker->used);
    cursor_write(&to, RAW(chunker->chunk) + chunker->used, taken);
    chunker->used += taken;
    bytes -= taken;
  }
}

/* `read` gives the chunks after the first. All must have passed r_envelope(). */
SEXP r_unpack_chunks(SEXP chunk, SEXP read) {
  struct arena_room room;
  struct arena arena;
  struct chunker chunker = {chunk, read, .used = ENVELOPE_BYTES};
  arena_open(&arena, &room, NULL);
  PROTECT_WITH_INDEX(chunk, &chunker.index);
  int64_t sizes[2] = {0};
  take(&chunker, (struct span[]){span_of(sizes, sizeof sizes)}, sizeof sizes);
  require_sound(sizes[0] >= 0 && sizes[1] >= 0);
  struct message message = {arena_memory(&arena, sizes[0]), sizes[0], sizes[1], NULL, NULL};
  take(&chunker, (struct span[]){span_of(message.head, message.head_bytes)}, message.head_bytes);
  SEXP object = arena_keep(&arena, unpack_message(&arena, &message));
  take(&chunker, message.sink, message.bulk_bytes);
  UNPROTECT(1);
  return arena_close(&arena, object);
}

/* Takes the same time wherever the keys differ. */
static bool has_key(const struct envelope *envelope, const uint8_t *key) {
  volatile uint8_t difference = 0;
  for (int32_t i = 0; i < KEY_BYTES; i++) {
    difference |= envelope->key[i] ^ key[i];
  }
  return difference == 0;
}

/* The fields of a chunk's envelope; NULL for anything that does not open with the key. */
SEXP r_envelope(SEXP chunk, SEXP key) {
  static SEXP model;
  if (TYPEOF(chunk) != RAWSXP || XLENGTH(chunk) < ENVELOPE_BYTES) {
    return R_NilValue;
  }
  struct envelope envelope;
  memcpy(&envelope, RAW(chunk), sizeof envelope);
  if (!has_key(&envelope, RAW(key))) {
    return R_NilValue;
  }
  if (model == NULL) {
    R_PreserveObject(model = Rf_mkNamed(VECSXP, (const char *[]){"kind", "rank", "command", "after",
                                                                 "has_more", ""}));
  }
  envelope.kind[KIND_BYTES - 1] = '\0';
  SEXP fields = PROTECT(Rf_shallow_duplicate(model));
  SET_VECTOR_ELT(fields, 0, Rf_mkString(envelope.kind));
  SET_VECTOR_ELT(fields, 1, Rf_ScalarInteger(envelope.rank));
  SET_VECTOR_ELT(fields, 2, Rf_ScalarReal((double)envelope.command));
  SET_VECTOR_ELT(fields, 3, Rf_ScalarReal((double)envelope.after));
  SET_VECTOR_ELT(fields, 4, Rf_ScalarLogical(envelope.has_more));
  UNPROTECT(1);
  return fields;
}

/* The most bytes of a chunk, and those of its envelope. */
SEXP r_chunk_sizes(void) {
  SEXP sizes = Rf_mkNamed(INTSXP, (const char *[]){"most", "envelope", ""});
  INTEGER(sizes)[0] = CHUNK_BYTES;
  INTEGER(sizes)[1] = (int)ENVELOPE_BYTES;
  return sizes;
}
