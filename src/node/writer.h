/* Copies a rank's bytes into shared blocks. Where the readers share this core's cache, ordinary
 * stores are fastest. Where they are on another die or socket, stores that bypass the cache take
 * half the time. A virtual machine hides which it is, so the writer keeps timing both. */
#ifndef TUTTI_WRITER_H
#define TUTTI_WRITER_H

#include "base/span.h"

struct writer {
  double cached, bypassing; /* recent seconds per byte; 0 before the first try */
  uint32_t writes;
};

void writer_copy(struct writer *writer, struct cursor *from, uint8_t *out, int64_t bytes);

#endif
