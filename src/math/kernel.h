/* A kernel reduces in three steps: load values as accumulators, combine those, finish them. */
#ifndef TUTTI_KERNEL_H
#define TUTTI_KERNEL_H

#include "math/simd.h"
#include "math/types.h"

typedef enum {
  OP_SUM,
  OP_PROD,
  OP_MIN,
  OP_MAX,
  OP_MEAN,
  OP_ALL,
  OP_ANY,
  OP_BAND,
  OP_BOR,
  OP_BXOR,
  OP_RANK_MIN,
  OP_RANK_MAX,
  OP_COUNT
} reduce_op;

struct kernel {
  value_type input, output;
  int64_t size; /* of one accumulator; a power of two */
  /* NULL where the accumulator is the input as it stands. */
  void (*load)(void *accumulators, const void *values, int64_t count, int32_t rank);
  elementwise *combine;
  /* NULL where the output is the accumulator as it stands. */
  void (*finish)(void *values, const void *accumulators, int64_t count, int32_t contributors);
  const void *identity; /* the accumulator of no values; NULL for all zero bytes */
  bool skips_missing;   /* its combine() ignores NA, so it is used only under na.rm */
};

struct reduction {
  reduce_op op;
  bool na_rm;
  bool exact;
  bool wide; /* a second attempt, in accumulators that do not overflow */
};

/* NULL where the op is not defined for the type. */
const struct kernel *kernel_for(struct reduction reduction, value_type type);

/* The type that base R gives the result, if nothing overflows. */
value_type result_type(reduce_op op, value_type type);

#endif
