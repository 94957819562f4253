#include "node/writer.h"

#include <math.h>
#include <stdbool.h>

#include "base/numbers.h"

#if defined(__SSE2__) && !defined(__SANITIZE_THREAD__)
#include <emmintrin.h>

enum { TRY_OTHER_EVERY = 32 };

static void copy_bypassing_cache(uint8_t *out, const uint8_t *in, int64_t bytes) {
  const int64_t head = (int64_t)(-(uintptr_t)out & (CACHE_LINE - 1));
  const int64_t end = head + round_down(bytes - head, CACHE_LINE);
  memcpy(out, in, (size_t)head);
#pragma GCC unroll 4
  for (int64_t at = head; at < end; at += (int64_t)sizeof(__m128i)) {
    _mm_stream_si128((__m128i *)(out + at), _mm_loadu_si128((const __m128i *)(in + at)));
  }
  memcpy(out + end, in + end, (size_t)(bytes - end));
  /* A release store does not order these stores. */
  _mm_sfence();
}

void writer_copy(struct writer *writer, struct cursor *from, uint8_t *out, int64_t bytes) {
  const uint8_t *in = bytes >= 4 * KIB ? cursor_contiguous(from, bytes) : NULL;
  if (in == NULL) {
    cursor_read(from, out, bytes);
    return;
  }
  /* By a margin, as bypassing also slows the reader a little. */
  const bool prefers_bypass = writer->cached > 1.3 * writer->bypassing;
  const bool bypasses = prefers_bypass != (++writer->writes % TRY_OTHER_EVERY == 0);
  const double started = clock_seconds();
  if (bypasses) {
    copy_bypassing_cache(out, in, bytes);
  } else {
    memcpy(out, in, (size_t)bytes);
  }
  const double cost = (clock_seconds() - started) / (double)bytes;
  double *recent = bypasses ? &writer->bypassing : &writer->cached;
  /* Capped, as a page fault or a switch of process can land in any one copy. */
  *recent = *recent == 0 ? cost : 0.75 * *recent + 0.25 * fmin(cost, 2 * *recent);
}

#else

void writer_copy(struct writer *writer, struct cursor *from, uint8_t *out, int64_t bytes) {
  (void)writer;
  cursor_read(from, out, bytes);
}

#endif
