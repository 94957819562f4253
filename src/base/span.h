/* Scattered memory, read or written as one stream of bytes. */
#ifndef TUTTI_SPAN_H
#define TUTTI_SPAN_H

#include <stdint.h>

/* `bytes` in segments of `segment` bytes that start `stride` apart, such as some rows of a matrix.
 */
struct span {
  uint8_t *start;
  int64_t bytes, segment, stride;
};

static inline struct span span_of(const void *start, int64_t bytes) {
  return (struct span){(uint8_t *)start, bytes, bytes, bytes};
}

/* A position in an array of spans. With no spans, what is written is dropped. */
struct cursor {
  const struct span *span;
  int64_t offset;
};

/* Each advances its cursors by `bytes`. */
void cursor_read(struct cursor *from, void *out, int64_t bytes);
void cursor_write(struct cursor *to, const void *in, int64_t bytes);
void cursor_copy(struct cursor *to, struct cursor *from, int64_t bytes);

/* If the next `bytes` are contiguous, steps past them and returns their start; otherwise NULL. */
uint8_t *cursor_contiguous(struct cursor *cursor, int64_t bytes);

#endif
