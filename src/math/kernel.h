/* A kernel reduces in three steps: load values as accumulators, combine those, finish them. */
#ifndef TUTTI_KERNEL_H
#define TUTTI_KERNEL_H

#include "math/simd.h"
#include "math/types.h"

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

#endif
