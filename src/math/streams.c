#include "math/streams.h"

#include <stdbool.h>

/* The generator is two recurrences of order 3, so a step is a matrix for each (L'Ecuyer 1999,
 * "Good parameters and implementations for combined multiple recursive random number generators").
 */
struct matrix {
  uint64_t at[3][3];
};

enum { RECURRENCES = 2, LOG_STREAM_LENGTH = 127, BITS = 64 };

static const uint64_t moduli[RECURRENCES] = {4294967087, 4294944443};
static const struct matrix one_step[RECURRENCES] = {
    {{{0, 1, 0}, {0, 0, 1}, {4294967087 - 810728, 1403580, 0}}},
    {{{0, 1, 0}, {0, 0, 1}, {4294944443 - 1370589, 0, 527612}}}};

static uint64_t dot(const uint64_t row[3], uint64_t a, uint64_t b, uint64_t c, uint64_t modulus) {
  return (row[0] * a % modulus + row[1] * b % modulus + row[2] * c % modulus) % modulus;
}

static struct matrix squared(struct matrix m, uint64_t modulus) {
  struct matrix square;
  for (int32_t i = 0; i < 9; i++) {
    square.at[i / 3][i % 3] =
        dot(m.at[i / 3], m.at[0][i % 3], m.at[1][i % 3], m.at[2][i % 3], modulus);
  }
  return square;
}

/* The matrices that skip 1, 2, 4 and so on streams. */
static const struct matrix *skips_for(int32_t recurrence) {
  static struct matrix skips[RECURRENCES][BITS];
  static bool is_known[RECURRENCES];
  struct matrix power = one_step[recurrence];
  for (int32_t bit = -LOG_STREAM_LENGTH; !is_known[recurrence] && bit < BITS; bit++) {
    skips[recurrence][bit < 0 ? 0 : bit] = power;
    power = squared(power, moduli[recurrence]);
  }
  is_known[recurrence] = true;
  return skips[recurrence];
}

void streams_skip(uint32_t state[6], uint64_t count) {
  for (int32_t recurrence = 0; recurrence < RECURRENCES; recurrence++, state += 3) {
    const struct matrix *skips = skips_for(recurrence);
    for (uint64_t bits = count; bits != 0; bits &= bits - 1) {
      const uint32_t old[3] = {state[0], state[1], state[2]};
      for (int32_t i = 0; i < 3; i++) {
        state[i] = (uint32_t)dot(skips[__builtin_ctzll(bits)].at[i], old[0], old[1], old[2],
                                 moduli[recurrence]);
      }
    }
  }
}
