/* Kernels whose accumulators hold more than one value of the input's type. */
#ifndef TUTTI_ACCUMULATORS_H
#define TUTTI_ACCUMULATORS_H

#include "math/kernel.h"

/* Means that count the values present. */
extern const struct kernel counted_mean_f64, counted_mean_complex;

/* The lowest rank that holds the extreme. */
extern const struct kernel rank_min_f64, rank_max_f64, rank_min_i64, rank_max_i64;

/* Long double, as base R accumulates. Sums and means serve real and complex values alike. */
extern const struct kernel wide_sum, wide_mean, wide_prod_f64, wide_prod_complex;

/* 64-bit integers, as in bit64. prod_i64() reports an overflow. */
extern const struct kernel wide_sum_i64, wide_prod_i64, mean_i64;
elementwise prod_i64;

/* An exact sum as two doubles. It overflows where those cannot hold it, or it is not finite. */
extern const struct kernel paired_sum_f64;

#endif
