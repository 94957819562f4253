#include "base/total.h"

#include "base/numbers.h"

enum { MANTISSA_BITS = 52, BINS = 4096, SPECIAL = 0x7FF, WORTH_BINS = 2048 };

#define HIDDEN_BIT (UINT64_C(1) << MANTISSA_BITS)

static void empty_bin(struct exact_sum *sum, uint64_t bin, uint64_t total) {
  exact_add_scaled(sum, total, (int32_t)(bin & SPECIAL), bin > SPECIAL);
}

/* Radford Neal's large superaccumulator: mantissas are added up in a bin for each sign and
 * exponent, which takes no shifting, and a bin joins the sum only as it fills. */
LOOP_BODY void add_by_bins(struct exact_sum *sum, const double *values, int64_t count,
                           int64_t stride, bool squares, double center) {
  uint64_t bins[BINS] = {0};
  for (int64_t i = 0; i < count; i++) {
    const double x = squares ? (values[i] - center) * (values[i] - center) : values[i * stride];
    const uint64_t bin = bits_of(x) >> MANTISSA_BITS;
    if (__builtin_expect((bin & SPECIAL) == SPECIAL, 0)) {
      exact_add(sum, x);
      continue;
    }
    const uint64_t hidden = (uint64_t)((bin & SPECIAL) != 0) << MANTISSA_BITS;
    bins[bin] += (bits_of(x) & (HIDDEN_BIT - 1)) | hidden;
    if (__builtin_expect((int64_t)bins[bin] < 0, 0)) {
      empty_bin(sum, bin, bins[bin]);
      bins[bin] = 0;
    }
  }
  for (uint64_t bin = 0; bin < BINS; bin++) {
    if (bins[bin] != 0) {
      empty_bin(sum, bin, bins[bin]);
    }
  }
}

LOOP_BODY void add_all(struct exact_sum *sum, const double *values, int64_t count, int64_t stride,
                       bool squares, double center) {
  for (int64_t done = 0; done < count; done += EXACT_ADDS_PER_CARRY) {
    const int64_t part = min64(EXACT_ADDS_PER_CARRY, count - done);
    const double *next = values + done * stride;
    for (int64_t i = 0; part < WORTH_BINS && i < part; i++) {
      exact_add(sum, squares ? (next[i] - center) * (next[i] - center) : next[i * stride]);
    }
    if (part >= WORTH_BINS) {
      add_by_bins(sum, next, part, stride, squares, center);
    }
    exact_carry(sum);
  }
  sum->terms += count;
}

void total_of_doubles(struct exact_sum *sum, const double *values, int64_t count, int64_t stride) {
  add_all(sum, values, count, stride, false, 0);
}

void total_of_squares(struct exact_sum *sum, const double *values, int64_t count, double center) {
  add_all(sum, values, count, 1, true, center);
}

void total_of_integers(struct exact_sum *sum, const int32_t *values, int64_t count) {
  /* So few that their sum is exact as a double. */
  const int64_t batch = INT64_C(1) << 21;
  for (int64_t done = 0; done < count; done += batch) {
    const int64_t end = min64(done + batch, count);
    int64_t total = 0;
    int32_t missing = 0;
#pragma omp simd reduction(+ : total, missing)
    for (int64_t i = done; i < end; i++) {
      total += values[i];
      missing += values[i] == NA_I32;
    }
    exact_add(sum, (double)(total - (int64_t)missing * NA_I32));
    exact_carry(sum);
    sum->nas += missing;
    sum->nans += missing;
  }
  sum->terms += count;
}

void total_drop_missing(struct exact_sum *sum) {
  sum->terms -= sum->nans;
  sum->nans = sum->nas = 0;
}
