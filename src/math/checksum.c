#include "math/checksum.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/numbers.h"

static inline void add_word(struct checksum *sums, const uint8_t *word) {
  sums->a += word[0] | (uint32_t)word[1] << 8 | (uint32_t)word[2] << 16 | (uint32_t)word[3] << 24;
  sums->b += sums->a;
  sums->c += sums->b;
  sums->d += sums->c;
}

void checksum_add(struct checksum *checksum, const void *data, int64_t bytes) {
  const uint8_t *start = data;
  struct checksum sums = *checksum;
  const int64_t whole = round_down(bytes, 4);
#pragma GCC unroll 4
  for (int64_t at = 0; at < whole; at += 4) {
    add_word(&sums, start + at);
  }
  if (whole < bytes) {
    uint8_t tail[4] = {0};
    add_word(&sums, memcpy(tail, start + whole, (size_t)(bytes - whole)));
  }
  sums.bytes += bytes;
  *checksum = sums;
}

struct checksum_text checksum_text(const struct checksum *sums) {
  struct checksum_text result;
  snprintf(result.text, sizeof result.text,
           "%" PRId64 "-%016" PRIx64 "%016" PRIx64 "%016" PRIx64 "%016" PRIx64, sums->bytes,
           sums->a, sums->b, sums->c, sums->d);
  return result;
}
