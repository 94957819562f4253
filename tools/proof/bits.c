/* Prints a hash of what each kernel makes of seeded values, to compare between processors. */
#include <inttypes.h>
#include <math.h>
#include <stdalign.h>
#include <stdio.h>

#include "base/numbers.h"
#include "math/total.h"

enum { COUNT = 1003, RANKS = 3, LARGEST_ACCUMULATOR = 1024 };

static uint64_t draw(void) {
  static uint64_t drawn;
  return hash_word(7, ++drawn);
}

static double draw_double(void) {
  const double specials[] = {NA_F64, NAN, INFINITY, -INFINITY, 0, -0.0, 4e-324, 1e300};
  const uint64_t choice = draw() % 100;
  return choice < 8 ? specials[choice] : (double)(int32_t)(draw() >> 32) / 3e7;
}

static void fill(void *values, value_type type) {
  static double doubles[2 * COUNT];
  for (int32_t i = 0; i < 2 * COUNT; i++) {
    doubles[i] = draw_double();
  }
  if (type == TYPE_RAW || type == TYPE_COMPLEX) {
    memcpy(values, doubles, (size_t)(COUNT * type_size(type)));
  } else {
    type_convert(values, type, doubles, TYPE_DOUBLE, COUNT);
  }
}

/* Processors give a NaN different signs, which R does not show. It does tell NA from NaN. */
static uint64_t hash_double(uint64_t hash, double x) {
  return hash_word(hash, isnan(x) ? 1 + is_na_f64(x) : bits_of(x));
}

static uint64_t hash_values(const void *values, value_type type) {
  static double doubles[2 * COUNT];
  if (type == TYPE_FLOAT) {
    type_convert(doubles, TYPE_DOUBLE, values, type, COUNT);
  } else if (type == TYPE_DOUBLE || type == TYPE_COMPLEX) {
    memcpy(doubles, values, (size_t)(COUNT * type_size(type)));
  } else {
    return hash_bytes(0, values, COUNT * type_size(type));
  }
  uint64_t hash = 0;
  for (int32_t i = 0; i < (type == TYPE_COMPLEX ? 2 * COUNT : COUNT); i++) {
    hash = hash_double(hash, doubles[i]);
  }
  return hash;
}

static uint64_t hash_reduction(const struct kernel *kernel) {
  static alignas(64) uint8_t values[16 * COUNT];
  static alignas(64) uint8_t total[LARGEST_ACCUMULATOR * COUNT];
  static alignas(64) uint8_t own[LARGEST_ACCUMULATOR * COUNT];
  bool has_overflowed = false;
  for (int32_t rank = 0; rank < RANKS; rank++) {
    fill(values, kernel->input);
    if (kernel->load != NULL) {
      kernel->load(rank == 0 ? total : own, values, COUNT, rank);
    } else {
      memcpy(rank == 0 ? total : own, values, (size_t)(COUNT * kernel->size));
    }
    has_overflowed |= rank > 0 && kernel->combine(total, total, own, COUNT * kernel->size);
  }
  if (kernel->finish != NULL) {
    kernel->finish(values, total, COUNT, RANKS);
  }
  return hash_word(hash_values(kernel->finish != NULL ? values : total, kernel->output),
                   has_overflowed);
}

int main(void) {
  /* The wide kernels are left out: like base R's sum(), they use the processor's long double. */
  for (int32_t flags = 0; flags < 4; flags++) {
    for (reduce_op op = 0; op < OP_COUNT; op++) {
      for (value_type type = 0; type < TYPE_COUNT; type++) {
        const struct kernel *kernel =
            kernel_for((struct reduction){op, flags & 1, flags & 2}, type);
        if (kernel != NULL) {
          printf("op %d type %d flags %d: %" PRIx64 "\n", op, type, flags, hash_reduction(kernel));
        }
      }
    }
  }
  static double values[COUNT];
  for (int32_t i = 0; i < COUNT; i++) {
    values[i] = (double)(int32_t)(draw() >> 32) / 3e7;
  }
  struct exact_sum sums[2] = {0};
  total_of_values(&sums[0], values, TYPE_DOUBLE, COUNT);
  total_of_squares(&sums[1], values, TYPE_DOUBLE, COUNT, 0.1);
  printf("totals: %" PRIx64 "\n", hash_bytes(0, sums, sizeof sums));
  return 0;
}
