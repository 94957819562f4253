#include "math/accumulators.h"

#include <float.h>
#include <math.h>
#include <stdalign.h>

#include "math/combine.h"

/* Each expression gives one element from `x`, or from `x` and `y`. */
#define MAP(name, to_type, from_type, parameter, ...)                                              \
  static void name(void *out, const void *in, int64_t count, int32_t parameter) {                  \
    (void)(parameter);                                                                             \
    for (int64_t i = 0; i < count; i++) {                                                          \
      const from_type x = ((const from_type *)in)[i];                                              \
      ((to_type *)out)[i] = (__VA_ARGS__);                                                         \
    }                                                                                              \
  }
#define LOAD(name, accumulator, input, ...) MAP(name, accumulator, input, rank, __VA_ARGS__)
#define FINISH(name, output, accumulator, ...) MAP(name, output, accumulator, ranks, __VA_ARGS__)
#define COMBINE(name, type, ...)                                                                   \
  static bool name(void *out, const void *a, const void *b, int64_t bytes) {                       \
    for (int64_t i = 0; i < bytes / (int64_t)sizeof(type); i++) {                                  \
      const type x = ((const type *)a)[i];                                                         \
      const type y = ((const type *)b)[i];                                                         \
      ((type *)out)[i] = (__VA_ARGS__);                                                            \
    }                                                                                              \
    return false;                                                                                  \
  }

/* Counted means. All fields are doubles, so the plain sum combines them. */

typedef struct {
  double sum, count;
} counted;

typedef struct {
  double re, im, count, padding;
} counted_complex;

LOAD(load_counted, counted, double, (counted){pick(x == x, x, 0), pick(x == x, 1, 0)})
FINISH(finish_counted, double, counted, x.sum / x.count)
LOAD(load_counted_complex, counted_complex, complex_pair, (counted_complex){x.re, x.im, 1, 0})
FINISH(finish_counted_complex, complex_pair, counted_complex,
       (complex_pair){x.re / x.count, x.im / x.count})

const struct kernel counted_mean_f64 = {
    TYPE_DOUBLE, TYPE_DOUBLE, sizeof(counted), load_counted, sum_f64, finish_counted, NULL, true};
const struct kernel counted_mean_complex = {
    TYPE_COMPLEX,         TYPE_COMPLEX, sizeof(counted_complex),
    load_counted_complex, sum_f64,      .finish = finish_counted_complex};

/* The rank that holds an extreme. The lowest key wins, and then the lowest rank. NA has the
 * lowest key of all, so any NA makes the result NA. `nobody`, for no value, has the highest. */

typedef struct {
  int64_t key, rank;
} ranked;

static const ranked ranked_na = {INT64_MIN, -1};
static const ranked nobody = {INT64_MAX, INT32_MAX};

/* An integer that sorts as the double does, with both zeros equal. */
static int64_t sort_key(double x) {
  const int64_t magnitude = (int64_t)bits_of(fabs(x));
  return x < 0 ? -magnitude : magnitude;
}

LOAD(load_lowest_f64, ranked, double, isnan(x) ? ranked_na : (ranked){sort_key(x), rank})
LOAD(load_highest_f64, ranked, double, isnan(x) ? ranked_na : (ranked){-sort_key(x), rank})
LOAD(load_lowest_i64, ranked, int64_t, x == NA_I64 ? ranked_na : (ranked){x, rank})
LOAD(load_highest_i64, ranked, int64_t, x == NA_I64 ? ranked_na : (ranked){-x, rank})
COMBINE(lower_ranked, ranked, y.key < x.key || (y.key == x.key && y.rank < x.rank) ? y : x)
FINISH(finish_ranked, int32_t, ranked,
       x.rank < 0 || x.rank == nobody.rank ? NA_I32 : (int32_t)x.rank)

#define RANKED_KERNEL(input, load)                                                                 \
  { input, TYPE_INTEGER, sizeof(ranked), load, lower_ranked, finish_ranked, .identity = &nobody }

const struct kernel rank_min_f64 = RANKED_KERNEL(TYPE_DOUBLE, load_lowest_f64);
const struct kernel rank_max_f64 = RANKED_KERNEL(TYPE_DOUBLE, load_highest_f64);
const struct kernel rank_min_i64 = RANKED_KERNEL(TYPE_INT64, load_lowest_i64);
const struct kernel rank_max_i64 = RANKED_KERNEL(TYPE_INT64, load_highest_i64);

/* Wide accumulators. NA is a flag, because a long double need not keep a NaN's payload. */

typedef struct {
  alignas(16) long double re;
  alignas(16) long double im;
  alignas(16) int64_t count;
  alignas(16) bool re_na;
  bool im_na;
} wide;

static const wide wide_one = {1, 0, 0, false, false};

static complex_pair narrow(wide x, int64_t divisor) {
  return (complex_pair){x.re_na ? NA_F64 : (double)(x.re / (long double)divisor),
                        x.im_na ? NA_F64 : (double)(x.im / (long double)divisor)};
}

static wide wide_times(wide x, wide y) {
  const bool na = x.re_na || x.im_na || y.re_na || y.im_na;
  return (wide){x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re, 0, na, na};
}

LOAD(load_wide, wide, complex_pair, (wide){x.re, x.im, 1, is_na_f64(x.re), is_na_f64(x.im)})
COMBINE(add_wide, wide,
        (wide){x.re + y.re, x.im + y.im, x.count + y.count, x.re_na || y.re_na, x.im_na || y.im_na})
COMBINE(times_wide_real, wide, (wide){x.re * y.re, 0, 0, x.re_na || y.re_na, false})
COMBINE(times_wide_complex, wide, wide_times(x, y))
FINISH(finish_wide, complex_pair, wide, narrow(x, 1))
FINISH(finish_wide_mean, complex_pair, wide, narrow(x, x.count))

#define WIDE_KERNEL(combine, finish, identity)                                                     \
  { TYPE_COMPLEX, TYPE_COMPLEX, sizeof(wide), load_wide, combine, finish, identity, false }

const struct kernel wide_sum = WIDE_KERNEL(add_wide, finish_wide, NULL);
const struct kernel wide_mean = WIDE_KERNEL(add_wide, finish_wide_mean, NULL);
const struct kernel wide_prod_f64 = WIDE_KERNEL(times_wide_real, finish_wide, &wide_one);
const struct kernel wide_prod_complex = WIDE_KERNEL(times_wide_complex, finish_wide, &wide_one);

/* A 64-bit sum as two halves that each have room for 2^31 terms; NA_I64 in `high` marks NA. */

typedef struct {
  int64_t high, low;
} halves;

#define HALF (INT64_C(1) << 32)

static int64_t join_halves(halves x) {
  int64_t total = 0;
  if (x.high == NA_I64) {
    return NA_I64;
  }
  const int64_t high = x.high + x.low / HALF;
  const bool overflow = __builtin_mul_overflow(high, HALF, &total);
  total = overflow ? NA_I64 : total + x.low % HALF;
  if (total == NA_I64) {
    type_note_lost_value();
  }
  return total;
}

static halves halves_of(int64_t x) {
  return x == NA_I64 ? (halves){NA_I64, 0}
                     : (halves){(x - (x & (HALF - 1))) / HALF, x & (HALF - 1)};
}

LOAD(load_halves, halves, int64_t, halves_of(x))
FINISH(finish_halves, int64_t, halves, join_halves(x))

const struct kernel wide_sum_i64 = {TYPE_INT64,  TYPE_INT64, sizeof(halves),
                                    load_halves, sum_i64,    .finish = finish_halves};

/* A mean of 64-bit integers, rounded toward zero as bit64 does. */

typedef struct {
  halves sum;
  int64_t count, padding;
} counted_halves;

static int64_t divide_halves(counted_halves x) {
  if (x.sum.high == NA_I64 || x.count == 0) {
    return NA_I64;
  }
  const int64_t high = x.sum.high + x.sum.low / HALF;
  const int64_t high_rest = (high % x.count + x.count) % x.count;
  const int64_t low = high_rest * HALF + x.sum.low % HALF;
  const int64_t below = (high - high_rest) / x.count * HALF + low / x.count;
  return below + (below < 0 && low % x.count != 0);
}

LOAD(load_counted_halves, counted_halves, int64_t, (counted_halves){halves_of(x), 1, 0})
FINISH(finish_counted_halves, int64_t, counted_halves, divide_halves(x))

const struct kernel mean_i64 = {TYPE_INT64,          TYPE_INT64, sizeof(counted_halves),
                                load_counted_halves, sum_i64,    .finish = finish_counted_halves};

/* A 64-bit product. An overflow is only noted, as a later factor of zero makes the result 0. */

typedef struct {
  int64_t value, is_lost;
} product;

static product times_i64(product x, product y) {
  product result = {NA_I64, false};
  if (x.value != NA_I64 && y.value != NA_I64) {
    const bool overflow =
        __builtin_mul_overflow(x.value, y.value, &result.value) || result.value == NA_I64;
    result.is_lost = overflow || (result.value != 0 && (x.is_lost || y.is_lost));
    result.value = result.is_lost ? 1 : result.value;
  }
  return result;
}

LOAD(load_product, product, int64_t, (product){x, false})
COMBINE(times_product, product, times_i64(x, y))
FINISH(finish_product, int64_t, product, x.is_lost ? type_note_lost_value(), NA_I64 : x.value)

const struct kernel wide_prod_i64 = {TYPE_INT64,           TYPE_INT64,    sizeof(product),
                                     load_product,         times_product, finish_product,
                                     &(product){1, false}, false};

bool prod_i64(void *out, const void *a, const void *b, int64_t bytes) {
  bool is_lost = false;
  for (int64_t i = 0; i < bytes / (int64_t)sizeof(int64_t); i++) {
    const product result = times_i64((product){((const int64_t *)a)[i], false},
                                     (product){((const int64_t *)b)[i], false});
    ((int64_t *)out)[i] = result.value;
    is_lost |= result.is_lost;
  }
  return is_lost;
}

/* Exact sums that fit two doubles. Combining overflows if a third would be needed. */

LOOP_BODY bool add_paired_loop(void *out, const void *a, const void *b, int64_t bytes) {
  const double *x = a;
  const double *y = b;
  uint64_t lost = FLT_EVAL_METHOD != 0;
#pragma omp simd reduction(| : lost)
  for (int64_t i = 0; i < bytes / (int64_t)sizeof(paired); i++) {
    const paired highs = two_sum(x[2 * i], y[2 * i]);
    const paired lows = two_sum(x[2 * i + 1], y[2 * i + 1]);
    const paired errors = two_sum(highs.low, lows.high);
    ((double *)out)[2 * i] = highs.high;
    ((double *)out)[2 * i + 1] = errors.high;
    lost |= (bits_of(lows.low) | bits_of(errors.low)) << 1;
  }
  return lost != 0;
}

static elementwise add_paired;
DISPATCHED(add_paired)

LOAD(load_paired, paired, double, (paired){x, 0})
FINISH(finish_paired, double, paired, x.high + x.low + 0.0)

const struct kernel paired_sum_f64 = {TYPE_DOUBLE, TYPE_DOUBLE, sizeof(paired),
                                      load_paired, add_paired,  .finish = finish_paired};
