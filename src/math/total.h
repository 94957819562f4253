/* One value from a whole vector of this rank's. */
#ifndef TUTTI_TOTAL_H
#define TUTTI_TOTAL_H

#include "math/exact.h"
#include "math/plan.h"

/* Each adds `count` values, and leaves the sum carried. `type` is logical, integer or double. */
void total_of_values(struct exact_sum *sum, const void *values, value_type type, int64_t count);

/* Of the squared distances from `center`, each rounded. */
void total_of_squares(struct exact_sum *sum, const void *values, value_type type, int64_t count,
                      double center);

/* Takes NA and NaN back out. */
void total_drop_missing(struct exact_sum *sum);

/* Combines all elements of a plan's one vector, in any order. It must have some, and accumulators
 * of at most 8 bytes. */
void total_by_kernel(const struct plan *plan, void *accumulator);

#endif
