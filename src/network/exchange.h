/* Merges one digest per peer so that every peer has the same verdict. Going up the tree, a peer
 * swaps digests with one peer of each sibling range, and merges them in order. */
#ifndef TUTTI_EXCHANGE_H
#define TUTTI_EXCHANGE_H

#include "network/link.h"
#include "protocol/digest.h"

struct exchange {
  struct link link;
  uint8_t *buffers; /* exchange_buffer_bytes() of them */
  struct peers levels[MOST_LEVELS];
  int32_t level;    /* how many remain */
  int32_t requests; /* in flight */
  MPI_Request request[3 * RADIX];
};

int64_t exchange_buffer_bytes(int64_t capacity);
void exchange_begin(struct exchange *exchange);

/* Merges into `digest` without waiting. */
status exchange_advance(struct exchange *exchange, struct digest *digest,
                        const struct merger *merger, bool *done);

#endif
