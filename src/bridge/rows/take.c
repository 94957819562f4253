/* x[rows] for a plain vector. R's own takes a cache miss for each element in turn. */
#include "base/numbers.h"
#include "bridge/entry.h"
#include "bridge/values/values.h"

enum { CHUNK = 1024 };

#define GATHER(type, out)                                                                          \
  for (int64_t i = 0; i < count; i++) {                                                            \
    __builtin_prefetch((const type *)in + rows[min64(i + 32, count - 1)] - 1);                     \
    ((type *)(out))[i] = ((const type *)in)[rows[i] - 1];                                          \
  }

static void take_strings(SEXP result, int64_t start, const void *in, const int32_t *rows,
                         int64_t count) {
  SEXP strings[CHUNK];
  GATHER(SEXP, strings)
  for (int64_t i = 0; i < count; i++) {
    prefetch_string(strings, i, count);
    SET_STRING_ELT(result, start + i, strings[i]);
  }
}

/* `x` is an integer, logical, double or character vector, and has all those rows. */
SEXP r_take(SEXP x, SEXP indices) {
  const int64_t count = XLENGTH(indices);
  const int32_t *rows = INTEGER_RO(indices);
  const void *in = DATAPTR_RO(x);
  SEXP result = PROTECT(new_vector(TYPEOF(x), count));
  if (TYPEOF(x) == STRSXP) {
    for (int64_t start = 0; start < count; start += CHUNK) {
      take_strings(result, start, in, rows + start, min64(CHUNK, count - start));
    }
  } else if (TYPEOF(x) == REALSXP) {
    void *out = REAL(result);
    GATHER(uint64_t, out)
  } else {
    void *out = writable_bytes(result);
    GATHER(int32_t, out)
  }
  Rf_copyMostAttrib(x, result);
  UNPROTECT(1);
  return result;
}
