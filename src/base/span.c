#include "base/span.h"

#include <stdbool.h>

#include "base/numbers.h"

/* Takes the next contiguous bytes, at most `limit` of them. */
static int64_t take(struct cursor *cursor, int64_t limit, uint8_t **start) {
  while (cursor->offset == cursor->span->bytes) {
    *cursor = (struct cursor){cursor->span + 1, 0};
  }
  const struct span *span = cursor->span;
  const int64_t segment = cursor->offset < span->segment ? 0 : cursor->offset / span->segment;
  const int64_t within = cursor->offset - segment * span->segment;
  const int64_t bytes = min64(limit, span->segment - within);
  *start = span->start + segment * span->stride + within;
  cursor->offset += bytes;
  return bytes;
}

static inline void copy(uint8_t *scattered, uint8_t *flat, int64_t bytes, bool to_flat) {
  memcpy(to_flat ? flat : scattered, to_flat ? scattered : flat, (size_t)bytes);
}

static inline void copy_flat(struct cursor *cursor, uint8_t *flat, int64_t bytes, bool to_flat) {
  const uint8_t *end = flat + bytes;
  while (flat < end) {
    uint8_t *start = NULL;
    const int64_t taken = take(cursor, end - flat, &start);
    const struct span span = *cursor->span;
    copy(start, flat, taken, to_flat);
    flat += taken;
    /* Further whole segments are a stride apart, which spares take() a division for each. */
    while (taken == span.segment && end - flat >= taken && cursor->offset < span.bytes) {
      start += span.stride;
      if (taken == 8) {
        copy(start, flat, 8, to_flat);
      } else {
        copy(start, flat, taken, to_flat);
      }
      flat += taken;
      cursor->offset += taken;
    }
  }
}

void cursor_read(struct cursor *from, void *out, int64_t bytes) {
  copy_flat(from, out, bytes, true);
}

void cursor_write(struct cursor *to, const void *in, int64_t bytes) {
  if (to->span != NULL) {
    copy_flat(to, (uint8_t *)in, bytes, false);
  }
}

void cursor_copy(struct cursor *to, struct cursor *from, int64_t bytes) {
  while (bytes > 0) {
    uint8_t *start = NULL;
    const int64_t taken = take(from, bytes, &start);
    cursor_write(to, start, taken);
    bytes -= taken;
  }
}

uint8_t *cursor_contiguous(struct cursor *cursor, int64_t bytes) {
  struct cursor ahead = *cursor;
  uint8_t *start = NULL;
  if (cursor->span == NULL || take(&ahead, bytes, &start) < bytes) {
    return NULL;
  }
  *cursor = ahead;
  return start;
}
