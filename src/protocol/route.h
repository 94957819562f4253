/* What the stage inside a node tells the stage between nodes about one block of a transfer. */
#ifndef TUTTI_ROUTE_H
#define TUTTI_ROUTE_H

#include <stdatomic.h>

#include "math/plan.h"

enum { EVERYONE = -1 };

struct block {
  /* Set to the route's stamp if combining overflowed. Each use of a block has a new stamp, so
   * this never needs clearing, and ranks that write it at once write the same value. */
  _Atomic uint64_t overflow;
  uint8_t padding[56];
  uint8_t data[];
};

struct route {
  int64_t bytes;
  int32_t owner;           /* the node that has the data, or that ends up with its reduction */
  int32_t to;              /* the node that needs the owner's data, or EVERYONE */
  int64_t series;          /* how many blocks in a row have this owner; 0 where owners alternate */
  const struct plan *plan; /* not NULL: all nodes' blocks are first combined at the owner */
  int64_t offset;          /* of the block in the plan's stream */
  uint64_t stamp;
};

static inline void block_mark_overflow(struct block *block, const struct route *route) {
  atomic_store_explicit(&block->overflow, route->stamp, memory_order_relaxed);
}

static inline bool block_overflowed(const struct block *block, const struct route *route) {
  return atomic_load_explicit(&block->overflow, memory_order_relaxed) == route->stamp;
}

#endif
