/* Sums of doubles in fixed point, so that they are rounded once and no order changes a bit. */
#ifndef TUTTI_EXACT_H
#define TUTTI_EXACT_H

#include "math/kernel.h"

/* The limbs cover the whole range of doubles, with room for 2^63 terms. A limb uses 40 of its 64
 * bits, so it can take 2^23 additions before a carry. Two sums are added field by field. */
enum { EXACT_LIMB_BITS = 40, EXACT_LIMBS = 59, EXACT_ADDS_PER_CARRY = 1 << 22 };

struct exact_sum {
  int64_t limbs[EXACT_LIMBS]; /* limb i counts units of 2^(40 i - 1074) */
  int64_t terms, nas, nans, positive_infinities, negative_infinities;
};

/* Adds `x` without counting it in `terms`. */
void exact_add(struct exact_sum *sum, double x);

/* Adds a total of mantissas that share a sign and an exponent. */
void exact_add_scaled(struct exact_sum *sum, uint64_t mantissa, int32_t biased_exponent,
                      bool negative);
void exact_carry(struct exact_sum *sum);

/* The sum over `divisor`, rounded to the nearest double, ties to even. */
double exact_quotient(const struct exact_sum *sum, int64_t divisor);

extern const struct kernel exact_sum_f64, exact_mean_f64, exact_sum_complex, exact_mean_complex;

#endif
