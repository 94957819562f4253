/* A leader's blocks in flight between nodes. Blocks start and finish in order, and their hops
 * overlap in between. */
#ifndef TUTTI_RELAY_H
#define TUTTI_RELAY_H

#include "network/link.h"
#include "protocol/route.h"

struct relay;

/* For at most `depth` blocks at a time. NULL without memory; free() releases it. */
struct relay *relay_new(struct link link, int32_t depth, int64_t block_bytes);

void relay_begin(struct relay *relay, int64_t blocks);
int64_t relay_started(const struct relay *relay);

/* The block and its route must stay untouched until the block has finished. */
status relay_start(struct relay *relay, struct block *block, const struct route *route);

/* Does what can be done without waiting, and counts the blocks that have finished. */
status relay_advance(struct relay *relay, int64_t *finished, bool *moved);

#endif
