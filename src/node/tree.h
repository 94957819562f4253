/* A large reduction inside a node, block by block, in the order of groups.h. A group's first
 * rank loads its values into the group's block, and the others add theirs in turn. The first
 * rank then adds that total to the block of the group above. So each rank combines once, however
 * wide the node. */
#ifndef TUTTI_TREE_H
#define TUTTI_TREE_H

#include "node/ring.h"

struct tree {
  struct ring *ring;
  const struct plan *plan;
  int32_t to_node; /* or EVERYONE */
  int64_t block_bytes;
  uint64_t first_stamp;
  /* This rank adds to the block of `parent`, after `previous` has, and once `last_child` has
   * completed its own. */
  int32_t parent, previous, last_child;
  bool is_last;     /* its step completes the node's total */
  int64_t finished; /* bytes of the stream before the first block that overflowed */
};

struct tree tree_begin(struct ring *ring, const struct plan *plan, int32_t to_node);

/* Does what can be done without waiting; false if that was nothing. */
bool tree_advance(void *tree);

#endif
