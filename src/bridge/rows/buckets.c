/* Work on rows whose buckets are known. Buckets count from 1. */
#include <math.h>

#include "base/numbers.h"
#include "bridge/entry.h"
#include "bridge/values/values.h"
#include "math/types.h"

/* Where each bucket starts, indexed by its number. Buckets lie in `order`, or by number for
 * NULL. */
static int32_t *starts_of(SEXP sizes, SEXP order) {
  int32_t *starts = (int32_t *)R_alloc(XLENGTH(sizes) + 1, sizeof *starts);
  const int32_t *size = INTEGER_RO(sizes);
  const int32_t *buckets = order == R_NilValue ? NULL : INTEGER_RO(order);
  for (int32_t i = 0, start = 0, count = LENGTH(sizes); i < count; i++) {
    const int32_t bucket = buckets == NULL ? i + 1 : buckets[i];
    starts[bucket] = start;
    start += size[bucket - 1];
  }
  return starts;
}

#define SCATTER(type)                                                                              \
  void *out = writable_bytes(result);                                                              \
  for (int64_t row = 0; row < rows; row++) {                                                       \
    ((type *)out)[next[bucket[row]]++] = ((const type *)in)[row];                                  \
  }

/* The elements of an integer, logical, double or character vector, bucket after bucket. */
SEXP r_sort_by_bucket(SEXP x, SEXP buckets, SEXP sizes, SEXP order) {
  const int64_t rows = XLENGTH(buckets);
  const int32_t *bucket = INTEGER_RO(buckets);
  int32_t *next = starts_of(sizes, order);
  if (XLENGTH(x) != rows) {
    stop_bad_argument("`x` has a column with another number of rows than the others.");
  }
  const void *in = DATAPTR_RO(x);
  SEXP result = PROTECT(new_vector(TYPEOF(x), rows));
  if (TYPEOF(x) == STRSXP) {
    for (int64_t row = 0; row < rows; row++) {
      prefetch_string(in, row, rows);
      SET_STRING_ELT(result, next[bucket[row]]++, ((const SEXP *)in)[row]);
    }
  } else if (TYPEOF(x) == REALSXP) {
    SCATTER(uint64_t)
  } else {
    SCATTER(int32_t)
  }
  Rf_copyMostAttrib(x, result);
  UNPROTECT(1);
  return result;
}

/* which(wanted[buckets]), which has `count` elements. */
SEXP r_which_in_buckets(SEXP buckets, SEXP wanted, SEXP count) {
  const int32_t *bucket = INTEGER_RO(buckets);
  const int32_t *is_wanted = LOGICAL_RO(wanted);
  const int64_t total = Rf_asInteger(count);
  SEXP result = Rf_allocVector(INTSXP, total);
  int32_t *rows = INTEGER(result);
  for (int64_t row = 0, found = 0; found < total; row++) {
    rows[found] = (int32_t)row + 1;
    found += is_wanted[bucket[row] - 1];
  }
  return result;
}

/* Moves the values below the pivot to the front, with no branch, and counts them. */
static int64_t split_at(double *values, int64_t count, double pivot) {
  int64_t below = 0;
  for (int64_t i = 0; i < count; i++) {
    const double value = values[i];
    values[i] = values[below];
    values[below] = value;
    below += value < pivot;
  }
  return below;
}

/* The value that sorts to `place`. The smaller ones end up before it. */
static double select_value(double *values, int64_t count, int64_t place) {
  for (uint64_t draw = 0; count > 1;) {
    draw = hash_word(draw, (uint64_t)count);
    const double pivot = values[(draw >> 32) * (uint64_t)count >> 32];
    int64_t below = split_at(values, count, pivot);
    if (below == 0) {
      below = split_at(values, count, nextafter(pivot, INFINITY));
      if (place < below || pivot == INFINITY) {
        return pivot;
      }
    }
    count = place < below ? below : count - below;
    values += place < below ? 0 : below;
    place -= place < below ? 0 : below;
  }
  return values[0];
}

static double median_of(double *values, int64_t count) {
  bool has_missing = count == 0;
  for (int64_t i = 0; i < count; i++) {
    has_missing |= isnan(values[i]) != 0;
  }
  const double upper = has_missing ? NA_F64 : select_value(values, count, count / 2);
  if (has_missing || count % 2 == 1) {
    return upper;
  }
  double lower = values[0];
  for (int64_t i = 1; i < count / 2; i++) {
    lower = values[i] > lower ? values[i] : lower;
  }
  return (double)(((long double)lower + upper) / 2);
}

/* `x` has segments of doubles, each of one bucket. Gives each bucket's median. */
SEXP r_bucket_medians(SEXP x, SEXP segment_lengths, SEXP segment_buckets, SEXP sizes) {
  int32_t *next = starts_of(sizes, R_NilValue);
  const int32_t *lengths = INTEGER_RO(segment_lengths);
  const int32_t *buckets = INTEGER_RO(segment_buckets);
  const double *in = REAL_RO(x);
  double *values = REAL(PROTECT(new_vector(REALSXP, XLENGTH(x))));
  for (R_xlen_t segment = 0; segment < XLENGTH(segment_lengths); in += lengths[segment++]) {
    memcpy(values + next[buckets[segment]], in, (size_t)lengths[segment] * sizeof *in);
    next[buckets[segment]] += lengths[segment];
  }
  SEXP result = Rf_allocVector(REALSXP, XLENGTH(sizes));
  for (R_xlen_t i = 0; i < XLENGTH(sizes); values += INTEGER_RO(sizes)[i++]) {
    REAL(result)[i] = median_of(values, INTEGER_RO(sizes)[i]);
  }
  UNPROTECT(1);
  return result;
}
