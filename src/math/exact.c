#include "math/exact.h"

#include <math.h>

#include "math/combine.h"

__extension__ typedef unsigned __int128 uint128;

#define LIMB_MASK ((INT64_C(1) << EXACT_LIMB_BITS) - 1)
enum { MANTISSA_BITS = 52, LOWEST_EXPONENT = -1074, SPECIAL_EXPONENT = 0x7FF };

void exact_add(struct exact_sum *sum, double x) {
  const uint64_t bits = bits_of(x);
  const int32_t biased = (int32_t)(bits >> MANTISSA_BITS) & SPECIAL_EXPONENT;
  if (biased == SPECIAL_EXPONENT) {
    sum->nas += is_na_f64(x);
    sum->nans += isnan(x) != 0;
    sum->positive_infinities += x > 0;
    sum->negative_infinities += x < 0;
    return;
  }
  const uint64_t hidden_bit = UINT64_C(1) << MANTISSA_BITS;
  exact_add_scaled(sum, (bits & (hidden_bit - 1)) | (biased > 0 ? hidden_bit : 0), biased,
                   bits >> 63);
}

void exact_add_scaled(struct exact_sum *sum, uint64_t mantissa, int32_t biased_exponent,
                      bool negative) {
  const int32_t position = biased_exponent - (biased_exponent > 0);
  const uint128 shifted = (uint128)mantissa << (position % EXACT_LIMB_BITS);
  const int64_t sign = negative ? -1 : 1;
  int64_t *limb = &sum->limbs[position / EXACT_LIMB_BITS];
  limb[0] += sign * (int64_t)(shifted & LIMB_MASK);
  limb[1] += sign * (int64_t)((shifted >> EXACT_LIMB_BITS) & LIMB_MASK);
  limb[2] += sign * (int64_t)(shifted >> (2 * EXACT_LIMB_BITS));
}

/* Leaves every limb in [0, 2^40) but the last, which keeps the sign. */
void exact_carry(struct exact_sum *sum) {
  for (int32_t i = 0; i < EXACT_LIMBS - 1; i++) {
    const int64_t kept = sum->limbs[i] & LIMB_MASK;
    sum->limbs[i + 1] += (sum->limbs[i] - kept) / (LIMB_MASK + 1);
    sum->limbs[i] = kept;
  }
}

/* Rounds (value + a fraction, if `inexact`) * 2^exponent, where value has bits to spare. */
static double round_to_double(uint128 value, bool inexact, int32_t exponent) {
  int32_t dropped = exponent < LOWEST_EXPONENT ? LOWEST_EXPONENT - exponent : 1;
  while (value >> dropped >> (MANTISSA_BITS + 1) != 0) {
    dropped++;
  }
  const uint128 half = (uint128)1 << (dropped - 1);
  const uint128 rest = value & (2 * half - 1);
  const uint64_t kept = (uint64_t)(value >> dropped);
  const bool up = rest > half || (rest == half && (inexact || kept % 2 == 1));
  return ldexp((double)(kept + up), exponent + dropped);
}

/* Long division from the top, through one limb below the last, until 56 bits are known. */
static double divide_magnitude(const struct exact_sum *sum, uint64_t divisor) {
  uint128 quotient = 0;
  uint128 remainder = 0;
  int32_t next = EXACT_LIMBS - 1;
  while (next >= 0 && sum->limbs[next] == 0) {
    next--;
  }
  for (; next >= -1 && quotient >> (MANTISSA_BITS + 3) == 0; next--) {
    remainder = (remainder << EXACT_LIMB_BITS) + (next >= 0 ? (uint64_t)sum->limbs[next] : 0);
    quotient = (quotient << EXACT_LIMB_BITS) + remainder / divisor;
    remainder %= divisor;
  }
  bool inexact = remainder != 0;
  for (int32_t i = 0; i <= next; i++) {
    inexact |= sum->limbs[i] != 0;
  }
  return round_to_double(quotient, inexact, (next + 1) * EXACT_LIMB_BITS + LOWEST_EXPONENT);
}

double exact_quotient(const struct exact_sum *sum, int64_t divisor) {
  if (sum->nas > 0) {
    return NA_F64;
  }
  if (divisor == 0 || sum->nans > 0 || (sum->positive_infinities && sum->negative_infinities)) {
    return NAN;
  }
  if (sum->positive_infinities || sum->negative_infinities) {
    return sum->positive_infinities ? INFINITY : -INFINITY;
  }
  struct exact_sum magnitude = *sum;
  exact_carry(&magnitude);
  if (magnitude.limbs[EXACT_LIMBS - 1] >= 0) {
    return divide_magnitude(&magnitude, (uint64_t)divisor);
  }
  for (int32_t i = 0; i < EXACT_LIMBS; i++) {
    magnitude.limbs[i] = -magnitude.limbs[i];
  }
  exact_carry(&magnitude);
  return -divide_magnitude(&magnitude, (uint64_t)divisor);
}

static void load_real(void *accumulators, const void *values, int64_t count, int32_t rank) {
  struct exact_sum *sums = accumulators;
  (void)rank;
  for (int64_t i = 0; i < count; i++) {
    sums[i] = (struct exact_sum){.terms = 1};
    exact_add(&sums[i], ((const double *)values)[i]);
  }
}

static void finish_sum(void *values, const void *accumulators, int64_t count, int32_t ranks) {
  (void)ranks;
  for (int64_t i = 0; i < count; i++) {
    ((double *)values)[i] = exact_quotient((const struct exact_sum *)accumulators + i, 1);
  }
}

static void finish_mean(void *values, const void *accumulators, int64_t count, int32_t ranks) {
  const struct exact_sum *sums = accumulators;
  (void)ranks;
  for (int64_t i = 0; i < count; i++) {
    ((double *)values)[i] = exact_quotient(&sums[i], sums[i].terms);
  }
}

/* A complex value is two real ones. */
#define AS_TWO_REALS(name, real)                                                                   \
  static void name(void *out, const void *in, int64_t count, int32_t ranks) {                      \
    real(out, in, 2 * count, ranks);                                                               \
  }

AS_TWO_REALS(load_complex, load_real)
AS_TWO_REALS(finish_complex_sum, finish_sum)
AS_TWO_REALS(finish_complex_mean, finish_mean)

#define EXACT_KERNEL(type, reals, load, finish)                                                    \
  { type, type, (reals) * sizeof(struct exact_sum), load, add_counts, finish, NULL, false }

const struct kernel exact_sum_f64 = EXACT_KERNEL(TYPE_DOUBLE, 1, load_real, finish_sum);
const struct kernel exact_mean_f64 = EXACT_KERNEL(TYPE_DOUBLE, 1, load_real, finish_mean);
const struct kernel exact_sum_complex =
    EXACT_KERNEL(TYPE_COMPLEX, 2, load_complex, finish_complex_sum);
const struct kernel exact_mean_complex =
    EXACT_KERNEL(TYPE_COMPLEX, 2, load_complex, finish_complex_mean);
