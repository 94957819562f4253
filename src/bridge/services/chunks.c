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
struct letter {
  SEXP chunk, function;
  PROTECT_INDEX index;
  int64_t used, left;
  struct envelope envelope;
};

/* One vector serves all full chunks, as the function does not keep it. */
static void put(struct letter *letter, const struct span *spans, int64_t bytes) {
  for (struct cursor from = {spans, 0}; bytes > 0;) {
    if (letter->used == CHUNK_BYTES) {
      Rf_eval(PROTECT(Rf_lang2(letter->function, letter->chunk)), R_BaseEnv);
      UNPROTECT(1);
      letter->used = ENVELOPE_BYTES;
      if (ENVELOPE_BYTES + letter->left <= CHUNK_BYTES) {
        REPROTECT(letter->chunk = new_chunk(letter->envelope, letter->left), letter->index);
      }
    }
    const int64_t part = min64(bytes, CHUNK_BYTES - letter->used);
    cursor_read(&from, RAW(letter->chunk) + letter->used, part);
    letter->used += part;
    letter->left -= part;
    bytes -= part;
  }
}

/* Passes `write` all chunks but the last, which it returns; none if the object cannot be packed. */
SEXP r_pack_chunks(SEXP object, SEXP fields, SEXP write) {
  struct arena arena;
  struct call call;
  call_begin_locally(&call, &arena);
  const struct part part = pack_part(&call, object, 0);
  const int64_t sizes[] = {part.head_bytes, part.bulk_bytes};
  const int64_t head_bytes = (int64_t)sizeof sizes + part.head_bytes;
  struct letter letter = {.function = write,
                          .used = ENVELOPE_BYTES,
                          .left = head_bytes + part.bulk_bytes,
                          .envelope = envelope_from(fields)};
  PROTECT_WITH_INDEX(letter.chunk = new_chunk(letter.envelope, letter.left), &letter.index);
  put(&letter, (struct span[]){span_of(sizes, sizeof sizes), span_of(part.head, part.head_bytes)},
      head_bytes);
  put(&letter, part.source, part.bulk_bytes);
  UNPROTECT(1);
  return call_end_locally(&call, letter.chunk);
}

static void take(struct letter *letter, const struct span *spans, int64_t bytes) {
  for (struct cursor to = {spans, 0}; bytes > 0;) {
    if (letter->used == XLENGTH(letter->chunk)) {
      require_sound(((const struct envelope *)RAW(letter->chunk))->has_more);
      REPROTECT(letter->chunk = Rf_eval(PROTECT(Rf_lang1(letter->function)), R_BaseEnv),
                letter->index);
      UNPROTECT(1);
      letter->used = ENVELOPE_BYTES;
    }
    const int64_t part = min64(bytes, XLENGTH(letter->chunk) - letter->used);
    cursor_write(&to, RAW(letter->chunk) + letter->used, part);
    letter->used += part;
    bytes -= part;
  }
}

/* `read` gives the chunks after the first. All must have passed r_envelope(). */
SEXP r_unpack_chunks(SEXP chunk, SEXP read) {
  struct arena arena;
  struct call call;
  struct letter letter = {chunk, read, .used = ENVELOPE_BYTES};
  call_begin_locally(&call, &arena);
  PROTECT_WITH_INDEX(chunk, &letter.index);
  int64_t sizes[2] = {0};
  take(&letter, (struct span[]){span_of(sizes, sizeof sizes)}, sizeof sizes);
  require_sound(sizes[0] >= 0 && sizes[1] >= 0);
  struct part part = {call_memory(&call, sizes[0]), sizes[0], sizes[1], NULL, NULL};
  take(&letter, (struct span[]){span_of(part.head, part.head_bytes)}, part.head_bytes);
  SEXP object = call_keep(&call, unpack_part(&call, &part));
  take(&letter, part.sink, part.bulk_bytes);
  UNPROTECT(1);
  return call_end_locally(&call, object);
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
