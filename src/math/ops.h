/* The built-in ops, and the kernel that serves each on each type. */
#ifndef TUTTI_OPS_H
#define TUTTI_OPS_H

#include "math/kernel.h"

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
