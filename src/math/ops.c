#include "math/ops.h"

#include <math.h>

#include "math/accumulators.h"
#include "math/combine.h"
#include "math/exact.h"

static void divide_real(void *values, const void *sums, int64_t count, int32_t contributors) {
#pragma omp simd
  for (int64_t i = 0; i < count; i++) {
    ((double *)values)[i] = ((const double *)sums)[i] / contributors;
  }
}

static void divide_complex(void *values, const void *sums, int64_t count, int32_t contributors) {
  divide_real(values, sums, 2 * count, contributors);
}

/* A kernel whose accumulator is the value itself, with the given identity. */
#define KERNEL(type, c_type, combine, skips_missing, ...)                                          \
  &(const struct kernel) {                                                                         \
    type, type, sizeof(c_type), NULL, combine, NULL, &(const c_type){__VA_ARGS__}, skips_missing   \
  }
#define SIMPLE(type, c_type, combine, ...) KERNEL(type, c_type, combine, false, __VA_ARGS__)
#define LGL(combine, identity) SIMPLE(TYPE_LOGICAL, int32_t, combine, identity)
#define I32(combine, identity) SIMPLE(TYPE_INTEGER, int32_t, combine, identity)
#define I64(combine, identity) SIMPLE(TYPE_INT64, int64_t, combine, identity)
#define F64(combine, identity) SIMPLE(TYPE_DOUBLE, double, combine, identity)
#define CPX(combine, identity) SIMPLE(TYPE_COMPLEX, complex_pair, combine, identity, 0)
#define RAW(combine, identity) SIMPLE(TYPE_RAW, uint8_t, combine, identity)

static const struct kernel mean_f64 = {TYPE_DOUBLE, TYPE_DOUBLE, 8,
                                       NULL,        sum_f64,     .finish = divide_real};
static const struct kernel mean_complex = {TYPE_COMPLEX, TYPE_COMPLEX, 16,
                                           NULL,         sum_f64,      .finish = divide_complex};

/* The kernels of one op on one type. Where one is NULL, `usual` is taken. `first_exact` is a
 * quicker exact kernel, which is tried first and gives way to `exact` if it overflows. */
struct variants {
  const struct kernel *usual, *na_rm, *wide, *exact, *first_exact;
};

static const struct variants table[TYPE_COUNT][OP_COUNT] = {
    [TYPE_LOGICAL][OP_ALL] = {.usual = LGL(all_i32, 1)},
    [TYPE_LOGICAL][OP_ANY] = {.usual = LGL(any_i32, 0)},

    [TYPE_INTEGER][OP_SUM] = {.usual = I32(sum_i32, 0), .wide = F64(sum_f64, 0)},
    [TYPE_INTEGER][OP_MIN] = {I32(min_i32, INT32_MAX),
                              .na_rm =
                                  KERNEL(TYPE_INTEGER, int32_t, min_present_i32, true, NA_I32)},
    [TYPE_INTEGER][OP_MAX] = {I32(max_i32, -INT32_MAX),
                              .na_rm =
                                  KERNEL(TYPE_INTEGER, int32_t, max_present_i32, true, NA_I32)},
    [TYPE_INTEGER][OP_BAND] = {.usual = I32(and_i32, -1)},
    [TYPE_INTEGER][OP_BOR] = {.usual = I32(or_i32, 0)},
    [TYPE_INTEGER][OP_BXOR] = {.usual = I32(xor_i32, 0)},

    [TYPE_DOUBLE][OP_SUM] = {F64(sum_f64, 0), .wide = &wide_sum, .exact = &exact_sum_f64,
                             .first_exact = &paired_sum_f64},
    [TYPE_DOUBLE][OP_PROD] = {F64(prod_f64, 1), .wide = &wide_prod_f64},
    [TYPE_DOUBLE][OP_MIN] = {F64(min_f64, INFINITY),
                             .na_rm = KERNEL(TYPE_DOUBLE, double, min_present_f64, true, NAN)},
    [TYPE_DOUBLE][OP_MAX] = {F64(max_f64, -INFINITY),
                             .na_rm = KERNEL(TYPE_DOUBLE, double, max_present_f64, true, NAN)},
    [TYPE_DOUBLE][OP_MEAN] = {&mean_f64, &counted_mean_f64, &wide_mean, &exact_mean_f64},
    [TYPE_DOUBLE][OP_RANK_MIN] = {.usual = &rank_min_f64},
    [TYPE_DOUBLE][OP_RANK_MAX] = {.usual = &rank_max_f64},

    [TYPE_COMPLEX][OP_SUM] = {CPX(sum_f64, 0), .wide = &wide_sum, .exact = &exact_sum_complex},
    [TYPE_COMPLEX][OP_PROD] = {CPX(prod_complex, 1), .wide = &wide_prod_complex},
    [TYPE_COMPLEX][OP_MEAN] = {&mean_complex, &counted_mean_complex, &wide_mean,
                               &exact_mean_complex},

    [TYPE_RAW][OP_BAND] = {.usual = RAW(and_u8, UINT8_MAX)},
    [TYPE_RAW][OP_BOR] = {.usual = RAW(or_u8, 0)},
    [TYPE_RAW][OP_BXOR] = {.usual = RAW(xor_u8, 0)},

    [TYPE_INT64][OP_SUM] = {I64(sum_i64, 0), .wide = &wide_sum_i64},
    [TYPE_INT64][OP_PROD] = {I64(prod_i64, 1), .wide = &wide_prod_i64},
    [TYPE_INT64][OP_MEAN] = {.usual = &mean_i64},
    [TYPE_INT64][OP_MIN] = {I64(min_i64, INT64_MAX),
                            .na_rm = KERNEL(TYPE_INT64, int64_t, min_present_i64, true, NA_I64)},
    [TYPE_INT64][OP_MAX] = {I64(max_i64, -INT64_MAX),
                            .na_rm = KERNEL(TYPE_INT64, int64_t, max_present_i64, true, NA_I64)},
    [TYPE_INT64][OP_RANK_MIN] = {.usual = &rank_min_i64},
    [TYPE_INT64][OP_RANK_MAX] = {.usual = &rank_max_i64},
};

static bool is_bitwise(reduce_op op) { return op == OP_BAND || op == OP_BOR || op == OP_BXOR; }

/* The row of the table that serves a type. */
static value_type working_type(reduce_op op, value_type type) {
  if (type == TYPE_COMPLEX || type == TYPE_RAW) {
    return type;
  }
  if (op == OP_ALL || op == OP_ANY) {
    return TYPE_LOGICAL;
  }
  if (type == TYPE_LOGICAL || (type == TYPE_DOUBLE && is_bitwise(op))) {
    type = TYPE_INTEGER;
  }
  return table[type][op].usual != NULL ? type : TYPE_DOUBLE;
}

const struct kernel *kernel_for(struct reduction reduction, value_type type) {
  const struct variants *variants = &table[working_type(reduction.op, type)][reduction.op];
  if (reduction.exact && variants->exact != NULL) {
    return reduction.wide || variants->first_exact == NULL ? variants->exact
                                                           : variants->first_exact;
  }
  if (reduction.wide && variants->wide != NULL) {
    return variants->wide;
  }
  return reduction.na_rm && variants->na_rm != NULL ? variants->na_rm : variants->usual;
}

value_type result_type(reduce_op op, value_type type) {
  const value_type output = table[working_type(op, type)][op].usual->output;
  return type == TYPE_FLOAT && output == TYPE_DOUBLE ? TYPE_FLOAT : output;
}
