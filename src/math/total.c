#include "math/total.h"

#include <float.h>
#include <math.h>
#include <stdalign.h>

#include "base/numbers.h"

enum { CHUNK = 512, MANTISSA_BITS = DBL_MANT_DIG - 1 };

/* Sums doubles exactly with integer additions. An anchor is 1.5 times a large power of two.
 * Adding it to a value rounds the value to a multiple of the anchor's last bit, and that
 * multiple can be read from the mantissa. What was rounded off is added to a second, smaller
 * anchor.
 *
 * `b` holds the two anchors, and `out` gets the total of the multiples for each. True if a value
 * is too large for the first anchor, or has bits too small for the second. */
LOOP_BODY bool anchor_values_loop(void *out, const void *a, const void *b, int64_t bytes) {
  const double high = ((const double *)b)[0];
  const double low = ((const double *)b)[1];
  uint64_t high_total = 0;
  uint64_t low_total = 0;
  uint64_t misfit = 0;
#pragma omp simd reduction(+ : high_total, low_total) reduction(| : misfit)
  for (int64_t i = 0; i < bytes / (int64_t)sizeof(double); i++) {
    /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): it loses track of `bytes`. */
    const double x = ((const double *)a)[i];
    const double first = x + high;
    const double rest = x - (first - high);
    const double second = rest + low;
    high_total += bits_of(first) - bits_of(high);
    low_total += bits_of(second) - bits_of(low);
    misfit |= (bits_of(first) ^ bits_of(high)) >> MANTISSA_BITS;
    misfit |= bits_of(rest - (second - low)) << 1;
  }
  ((uint64_t *)out)[0] = high_total;
  ((uint64_t *)out)[1] = low_total;
  return misfit != 0;
}

static elementwise anchor_values;
DISPATCHED(anchor_values)

static bool add_anchored(struct exact_sum *sum, const double anchors[2], const double *values,
                         int64_t count) {
  int64_t totals[2];
  if (anchors[1] == 0 || anchor_values(totals, values, anchors, count * (int64_t)sizeof(double))) {
    return false;
  }
  for (int32_t i = 0; i < 2; i++) {
    exact_add_scaled(sum, (uint64_t)max64(totals[i], -totals[i]),
                     (int32_t)(bits_of(anchors[i]) >> MANTISSA_BITS), totals[i] < 0);
  }
  return true;
}

/* The anchors of one chunk usually serve the next. */
static void add_chunk(struct exact_sum *sum, double anchors[2], const double *values,
                      int64_t count) {
  if (add_anchored(sum, anchors, values, count)) {
    return;
  }
  double present[CHUNK];
  double largest = 0x1p-500;
  int64_t nas = 0;
  int64_t nans = 0;
  for (int64_t i = 0; i < count; i++) {
    nas += is_na_f64(values[i]);
    nans += values[i] != values[i];
    present[i] = pick(values[i] == values[i], values[i], 0);
    largest = fabs(present[i]) > largest ? fabs(present[i]) : largest;
  }
  sum->nas += nas;
  sum->nans += nans;
  const bool can_anchor = largest < 0x1p1000 && FLT_EVAL_METHOD == 0;
  anchors[0] = can_anchor ? ldexp(1.5, ilogb(largest) + 4) : 0;
  anchors[1] = anchors[0] * 0x1p-51;
  if (!add_anchored(sum, anchors, present, count)) {
    for (int64_t i = 0; i < count; i++) {
      exact_add(sum, present[i]);
    }
  }
}

static void add_all(struct exact_sum *sum, const uint8_t *values, value_type type, int64_t count,
                    const double *center) {
  double anchors[2] = {0};
  double chunk[CHUNK];
  for (int64_t done = 0; done < count; done += CHUNK) {
    const int64_t filled = min64(CHUNK, count - done);
    const double *next = (const double *)(values + done * type_size(type));
    if (center != NULL) {
      type_convert(chunk, TYPE_DOUBLE, next, type, filled);
#pragma omp simd
      for (int64_t i = 0; i < filled; i++) {
        chunk[i] = (chunk[i] - *center) * (chunk[i] - *center);
      }
    }
    add_chunk(sum, anchors, center != NULL ? chunk : next, filled);
    if ((done + CHUNK) % EXACT_ADDS_PER_CARRY == 0) {
      exact_carry(sum);
    }
  }
}

static void add_integers(struct exact_sum *sum, const int32_t *values, int64_t count) {
  /* Any sum of this many integers is exact as a double. */
  const int64_t most = INT64_C(1) << 21;
  for (int64_t done = 0; done < count; done += most) {
    const int64_t end = min64(done + most, count);
    int64_t total = 0;
    int32_t missing = 0;
#pragma omp simd reduction(+ : total, missing)
    for (int64_t i = done; i < end; i++) {
      total += values[i];
      missing += values[i] == NA_I32;
    }
    exact_add(sum, (double)(total - (int64_t)missing * NA_I32));
    sum->nas += missing;
    sum->nans += missing;
  }
}

void total_of_values(struct exact_sum *sum, const void *values, value_type type, int64_t count) {
  if (type == TYPE_DOUBLE) {
    add_all(sum, values, type, count, NULL);
  } else {
    add_integers(sum, values, count);
  }
  exact_carry(sum);
  sum->terms += count;
}

void total_of_squares(struct exact_sum *sum, const void *values, value_type type, int64_t count,
                      double center) {
  add_all(sum, values, type, count, &center);
  exact_carry(sum);
  sum->terms += count;
}

void total_drop_missing(struct exact_sum *sum) {
  sum->terms -= sum->nans;
  sum->nans = sum->nas = 0;
}

void total_by_kernel(const struct plan *plan, void *accumulator) {
  const struct kernel *kernel = plan->vectors->kernel;
  alignas(CACHE_LINE) uint8_t totals[4 * KIB];
  alignas(CACHE_LINE) uint8_t spare[4 * KIB];
  const int64_t width = min64(sizeof totals, plan->bytes);
  plan_load(plan, 0, width, totals);
  for (int64_t from = width; from < plan->bytes; from += width) {
    const int64_t to = min64(from + width, plan->bytes);
    kernel->combine(totals, totals, plan_view(plan, from, to, spare), to - from);
  }
  for (int64_t left = width / kernel->size; left > 1; left -= left / 2) {
    kernel->combine(totals, totals, totals + (left - left / 2) * kernel->size,
                    left / 2 * kernel->size);
  }
  memcpy(accumulator, totals, (size_t)kernel->size);
}
