/* Which bucket each row belongs to: by the order of its keys, or by a hash of them. Buckets count
 * from 1. Text is as comparable_text() gives it. */
#include <math.h>

#include "base/numbers.h"
#include "bridge/entry.h"
#include "bridge/values/values.h"
#include "math/types.h"

enum { CHUNK = 256 };

#define LAST UINT64_MAX

struct key {
  SEXPTYPE type;
  uint64_t flip; /* all ones for a decreasing key */
  const void *of_rows, *of_splitters;
};

struct ordering {
  struct key *keys;
  int32_t count;
  const double *places; /* of the splitters in the pooled rows, to break ties; or NULL */
  double before;        /* how many rows the lower ranks have */
};

/* A number that sorts as order(method = "radix") sorts the value; for a string, its first 8
 * bytes. */
static inline uint64_t word_at(SEXPTYPE type, uint64_t flip, const void *values, int64_t row) {
  if (type == REALSXP) {
    const double x = ((const double *)values)[row];
    const uint64_t bits = bits_of(x + 0.0);
    return isnan(x) ? LAST : bits ^ ((uint64_t)((int64_t)bits >> 63) | UINT64_C(1) << 63) ^ flip;
  }
  if (type != STRSXP) {
    const int32_t x = ((const int32_t *)values)[row];
    return x == NA_I32 ? LAST : (uint64_t)((int64_t)x - NA_I32) ^ flip;
  }
  SEXP string = ((const SEXP *)values)[row];
  const uint8_t *text = (const uint8_t *)CHAR(string);
  uint64_t word = 0;
  for (int32_t shift = 56; shift >= 0 && *text != 0; shift -= 8) {
    word |= (uint64_t)*text++ << shift;
  }
  return string == NA_STRING ? LAST : word ^ flip;
}

/* Reading a string's bytes takes branches that cannot be predicted, and most keys repeat. */
enum { KNOWN_BITS = 10 };
struct known_word {
  SEXP string;
  uint64_t word;
};

static inline uint64_t word_of_row(const struct key *key, int64_t row, struct known_word *table) {
  if (key->type != STRSXP) {
    return word_at(key->type, key->flip, key->of_rows, row);
  }
  SEXP string = ((const SEXP *)key->of_rows)[row];
  struct known_word *known = &table[hash_address(string, KNOWN_BITS)];
  if (known->string != string) {
    *known = (struct known_word){string, word_at(STRSXP, key->flip, key->of_rows, row)};
  }
  return known->word;
}

static int compare_key(const struct key *key, int64_t row, int64_t splitter) {
  if (key->type != STRSXP) {
    const uint64_t a = word_at(key->type, key->flip, key->of_rows, row);
    const uint64_t b = word_at(key->type, key->flip, key->of_splitters, splitter);
    return (a > b) - (a < b);
  }
  SEXP a = ((const SEXP *)key->of_rows)[row];
  SEXP b = ((const SEXP *)key->of_splitters)[splitter];
  if (a == b || a == NA_STRING || b == NA_STRING) {
    return (a == NA_STRING) - (b == NA_STRING);
  }
  return key->flip ? strcmp(CHAR(b), CHAR(a)) : strcmp(CHAR(a), CHAR(b));
}

static bool comes_after(const struct ordering *ordering, int64_t row, int64_t splitter) {
  for (const struct key *key = ordering->keys; key < ordering->keys + ordering->count; key++) {
    const int sign = compare_key(key, row, splitter);
    if (sign != 0) {
      return sign > 0;
    }
  }
  return ordering->places != NULL &&
         ordering->before + (double)row + 1 > ordering->places[splitter];
}

static int64_t splitters_before(const struct ordering *ordering, int64_t row, int64_t low,
                                int64_t high) {
  while (low < high) {
    const int64_t middle = (low + high) / 2;
    const bool is_after = comes_after(ordering, row, middle);
    low = is_after ? middle + 1 : low;
    high = is_after ? high : middle;
  }
  return low;
}

static struct ordering ordering_of(SEXP keys, SEXP splitters, SEXP decreasing, SEXP before) {
  struct ordering ordering = {(struct key *)R_alloc(XLENGTH(keys), sizeof(struct key)),
                              LENGTH(keys), NULL, 0};
  for (int32_t i = 0; i < ordering.count; i++) {
    ordering.keys[i] =
        (struct key){TYPEOF(VECTOR_ELT(keys, i)), LOGICAL_ELT(decreasing, i) ? LAST : 0,
                     DATAPTR_RO(VECTOR_ELT(keys, i)), DATAPTR_RO(VECTOR_ELT(splitters, i))};
  }
  if (before != R_NilValue) {
    ordering.places = REAL_RO(VECTOR_ELT(splitters, ordering.count));
    ordering.before = Rf_asReal(before);
  }
  return ordering;
}

/* Bucket i ends with splitter i. `rows` is NULL for all. Unless `before` is NULL, the splitters
 * have their places as one more column. */
SEXP r_bucket_by_order(SEXP keys, SEXP rows, SEXP splitters, SEXP decreasing, SEXP before) {
  const struct ordering ordering = ordering_of(keys, splitters, decreasing, before);
  const struct key first = ordering.keys[0];
  const int64_t count = XLENGTH(VECTOR_ELT(splitters, 0));
  const int64_t padded = INT64_C(1) << (64 - __builtin_clzll((uint64_t)count | 1));
  uint64_t *words = (uint64_t *)R_alloc(padded, sizeof *words);
  for (int64_t i = 0; i < padded; i++) {
    words[i] = i < count ? word_at(first.type, first.flip, first.of_splitters, i) : LAST;
  }
  const int32_t *chosen = rows == R_NilValue ? NULL : INTEGER_RO(rows);
  const int64_t length = XLENGTH(rows == R_NilValue ? VECTOR_ELT(keys, 0) : rows);
  SEXP result = new_vector(INTSXP, length);
  int32_t *buckets = INTEGER(result);
  struct known_word known[1 << KNOWN_BITS] = {0};
  for (int64_t i = 0; i < length; i++) {
    const int64_t row = chosen == NULL ? i : chosen[i] - 1;
    if (first.type == STRSXP && chosen == NULL) {
      prefetch_string(first.of_rows, row, length);
    }
    const uint64_t word = word_of_row(&first, row, known);
    int64_t low = 0;
    /* No branch depends on the data, as none could be predicted. */
    for (int64_t step = padded / 2; step > 0; step /= 2) {
      low += step & -(int64_t)(words[low + step - 1] < word);
    }
    buckets[i] =
        1 + (int32_t)(words[low] == word ? splitters_before(&ordering, row, low, count) : low);
  }
  return result;
}

static uint64_t hash_number(double x) { return isnan(x) ? 0 : hash_word(1, bits_of(x + 0.0)); }

/* Text that spells a number goes with that number, as merge() would pair them. */
static uint64_t hash_string(SEXP string) {
  const char *text = CHAR(string);
  char *end = NULL;
  if (*text == '-' || (*text >= '0' && *text <= '9')) {
    const double number = R_strtod(text, &end);
    if (*end == '\0') {
      return hash_number(number);
    }
  }
  return string == NA_STRING ? 0 : hash_bytes(0, text, LENGTH(string));
}

static void add_hashes(uint64_t *hashes, SEXP key, int64_t start, int64_t count) {
  const void *values = DATAPTR_RO(key);
  const int64_t length = XLENGTH(key);
  double numbers[CHUNK];
  if (TYPEOF(key) == STRSXP) {
    for (int64_t i = 0; i < count; i++) {
      prefetch_string(values, start + i, length);
      hashes[i] += hash_string(((const SEXP *)values)[start + i]);
    }
    return;
  }
  const value_type type = TYPEOF(key) != REALSXP          ? TYPE_INTEGER
                          : Rf_inherits(key, "integer64") ? TYPE_INT64
                                                          : TYPE_DOUBLE;
  type_convert(numbers, TYPE_DOUBLE, (const uint8_t *)values + start * type_size(type), type,
               count);
  for (int64_t i = 0; i < count; i++) {
    hashes[i] += hash_number(numbers[i]);
  }
}

/* The keys' hashes are added, so that the order of the keys does not matter. */
SEXP r_bucket_by_hash(SEXP keys, SEXP bucket_count) {
  const int64_t length = XLENGTH(VECTOR_ELT(keys, 0));
  const uint64_t count = (uint64_t)Rf_asInteger(bucket_count);
  SEXP result = PROTECT(new_vector(INTSXP, length));
  int32_t *buckets = INTEGER(result);
  for (int64_t start = 0; start < length; start += CHUNK) {
    uint64_t hashes[CHUNK] = {0};
    const int64_t filled = min64(CHUNK, length - start);
    for (R_xlen_t i = 0; i < XLENGTH(keys); i++) {
      add_hashes(hashes, VECTOR_ELT(keys, i), start, filled);
    }
    for (int64_t i = 0; i < filled; i++) {
      buckets[start + i] = 1 + (int32_t)((hash_word(hashes[i], 0) >> 32) * count >> 32);
    }
  }
  UNPROTECT(1);
  return result;
}
