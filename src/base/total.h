/* The exact sum of a whole vector, at about the speed of a rounded one. */
#ifndef TUTTI_TOTAL_H
#define TUTTI_TOTAL_H

#include "base/exact.h"

/* Each adds `count` values that lie `stride` apart, and leaves the sum carried. */
void total_of_doubles(struct exact_sum *sum, const double *values, int64_t count, int64_t stride);
void total_of_integers(struct exact_sum *sum, const int32_t *values, int64_t count);

/* Of the squared distances from `center`, each rounded. */
void total_of_squares(struct exact_sum *sum, const double *values, int64_t count, double center);

/* Takes NA and NaN back out. */
void total_drop_missing(struct exact_sum *sum);

#endif
