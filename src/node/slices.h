/* A large reduction inside a node. Each block is cut into chunks that fit an inbox, and each
 * chunk into one slice per rank. Every rank posts the others' slices, reduces its own over all
 * ranks in rank order, and drains the whole block; so its work does not grow with the node. */
#ifndef TUTTI_SLICES_H
#define TUTTI_SLICES_H

#include "node/ring.h"

struct slices {
  struct ring *ring;
  const struct plan *plan;
  int32_t to_node; /* or EVERYONE */
  int64_t block_bytes, chunk_bytes, chunks_per_block;
  uint64_t first_stamp;
  int64_t finished; /* bytes of the stream before the first block that overflowed */
};

struct slices slices_begin(struct ring *ring, const struct plan *plan, int32_t to_node);

/* Does what can be done without waiting; false if that was nothing. */
bool slices_advance(void *slices);

#endif
