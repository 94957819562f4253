/* The local halves of the global summaries. An exact sum goes to R as a vector of 64-bit counts,
 * which allreduce() can add up. */
#include "base/total.h"
#include "bridge/entry.h"
#include "bridge/values.h"

static void total_of_complex(struct exact_sum *parts, const complex_pair *values, int64_t count,
                             bool na_rm) {
  /* A value with one missing part is removed whole, so the stretches between those are added. */
  for (int64_t start = 0, end = 0; start < count; start = ++end) {
    while (end < count && !(na_rm && type_is_missing(values, TYPE_COMPLEX, end))) {
      end++;
    }
    total_of_doubles(&parts[0], &values[start].re, end - start, 2);
    total_of_doubles(&parts[1], &values[start].im, end - start, 2);
  }
}

/* Two sums, for the real and imaginary parts. With a `center`, `x` must be double. */
SEXP r_exact_total(SEXP x, SEXP na_rm, SEXP center) {
  struct exact_sum parts[2] = {0};
  if (center != R_NilValue) {
    total_of_squares(parts, REAL_RO(x), XLENGTH(x), Rf_asReal(center));
  } else if (TYPEOF(x) == REALSXP) {
    total_of_doubles(parts, REAL_RO(x), XLENGTH(x), 1);
  } else if (TYPEOF(x) == CPLXSXP) {
    total_of_complex(parts, DATAPTR_RO(x), XLENGTH(x), Rf_asLogical(na_rm));
  } else if (x != R_NilValue) {
    total_of_integers(parts, DATAPTR_RO(x), XLENGTH(x));
  }
  if (Rf_asLogical(na_rm)) {
    total_drop_missing(parts);
  }
  SEXP counts = PROTECT(Rf_allocVector(REALSXP, sizeof parts / (sizeof(double))));
  memcpy(REAL(counts), parts, sizeof parts);
  Rf_setAttrib(counts, R_ClassSymbol, PROTECT(Rf_mkString("integer64")));
  UNPROTECT(2);
  return counts;
}

/* c(real part, imaginary part, terms, missing terms). The parts are divided by the number of terms
 * less `lost`, unless that is NULL. */
SEXP r_exact_value(SEXP counts, SEXP lost) {
  struct exact_sum parts[2];
  memcpy(parts, REAL_RO(counts), sizeof parts);
  const int64_t divisor = lost == R_NilValue ? 1 : parts->terms - Rf_asInteger(lost);
  SEXP value = Rf_allocVector(REALSXP, 4);
  REAL(value)[0] = exact_quotient(&parts[0], divisor > 0 ? divisor : 0);
  REAL(value)[1] = exact_quotient(&parts[1], divisor > 0 ? divisor : 0);
  REAL(value)[2] = (double)parts->terms;
  REAL(value)[3] = (double)parts->nans;
  return value;
}
