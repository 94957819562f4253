/* A node's shared memory. Functions return 0 or an errno value. */
#ifndef TUTTI_REGION_H
#define TUTTI_REGION_H

#include <stdbool.h>
#include <stdint.h>

#include "base/span.h"

struct region {
  uint8_t *start;
  int64_t bytes;
};

/* Zeroed memory for a node of one rank. */
int region_private(struct region *region, int64_t bytes);

/* Reserves all of the space, so that a full /dev/shm is an error here and no SIGBUS later. */
int region_create(uint64_t name, int64_t bytes);

/* Takes no page faults, so it is faster than writing through a mapping. */
int region_write(uint64_t name, const struct span *content, int64_t bytes);

/* With `copy_on_write`, this rank's writes stay its own. */
int region_map(struct region *region, uint64_t name, int64_t bytes, bool copy_on_write);

void region_unlink(uint64_t name);
void region_unmap(struct region *region);

#endif
