/* Fletcher-4, as in ZFS: four running sums of 32-bit words. It is part of the stored format. */
#ifndef TUTTI_CHECKSUM_H
#define TUTTI_CHECKSUM_H

#include <stdint.h>

struct checksum {
  uint64_t a, b, c, d;
  int64_t bytes;
};

struct checksum_text {
  char text[96];
};

/* Data that ends inside a word is padded with zeros. */
void checksum_add(struct checksum *checksum, const void *data, int64_t bytes);
struct checksum_text checksum_text(const struct checksum *checksum);

#endif
