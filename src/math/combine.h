/* The loops that combine two arrays of accumulators by R's rules for NA. */
#ifndef TUTTI_COMBINE_H
#define TUTTI_COMBINE_H

#include "math/simd.h"

elementwise sum_i32, min_i32, max_i32, min_present_i32, max_present_i32;
elementwise sum_i64, min_i64, max_i64, min_present_i64, max_present_i64;
elementwise sum_f64, prod_f64, min_f64, max_f64, min_present_f64, max_present_f64;
elementwise prod_complex, add_counts;
elementwise all_i32, any_i32, and_i32, or_i32, xor_i32, and_u8, or_u8, xor_u8;

/* Copies `a`, with the single value at `b` in place of each missing one. */
elementwise replace_missing_i32, replace_missing_f64;

#endif
