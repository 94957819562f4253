/* A plan lays the vectors of one reduction end to end as a stream of accumulators, so that the
 * stages move and combine ranges of bytes and know nothing of types. */
#ifndef TUTTI_PLAN_H
#define TUTTI_PLAN_H

#include "math/ops.h"

/* One vector of a reduction. */
struct vector {
  const struct kernel *kernel;
  int64_t count;
  const void *source; /* NULL where this rank has nothing */
  value_type source_type;
  int32_t contributors; /* how many ranks have a source */
  void *result;         /* receives elements [keep_from, keep_to) */
  value_type result_type;
  int64_t keep_from, keep_to;
  int64_t offset; /* in the stream; set by plan_lay_out() */
};

struct plan {
  struct vector *vectors;
  int64_t vector_count;
  int32_t rank;
  bool na_rm;
  bool is_empty; /* load as if no vector had a source */
  int64_t bytes; /* of the stream */
  int64_t grain; /* ranges start at multiples of this */
};

/* A vector whose results replace its values. The op must keep their type, and not be a mean. */
struct vector vector_in_place(struct reduction reduction, value_type type, void *values,
                              int64_t count);

void plan_lay_out(struct plan *plan);

/* In each of these, the buffers hold bytes [from, to) of the stream. */
void plan_load(const struct plan *plan, int64_t from, int64_t to, uint8_t *out);
bool plan_combine(const struct plan *plan, int64_t from, int64_t to, uint8_t *out, const uint8_t *a,
                  const uint8_t *b);
void plan_finish(const struct plan *plan, int64_t from, int64_t to, const uint8_t *in);

/* This rank's accumulators: the source itself where that serves, or else loaded into `spare`. */
const uint8_t *plan_view(const struct plan *plan, int64_t from, int64_t to, uint8_t *spare);

/* How many elements of a vector lie in the first `bytes` of the stream. */
int64_t vector_elements_before(const struct vector *vector, int64_t bytes);

/* Leaves out a vector's first `count` elements. The plan must be laid out again. */
void vector_skip(struct vector *vector, int64_t count);

#endif
