/* Shared memory for short chunks between a console and the ranks on its host, which spares a small
 * call the threads of a socket. Each rank has a slot for a command and one for its answer. */
#ifndef TUTTI_SLOTS_H
#define TUTTI_SLOTS_H

#include "node/region.h"

struct slots {
  struct region region;
  int bell; /* a FIFO, readable once an answer is put, so that the console can sleep */
  int32_t ranks;
  int32_t own;  /* a rank; or `ranks` for the console, which creates the region */
  int32_t next; /* the rank to look at first */
};

/* False if there is no such memory. */
bool slots_open(struct slots *slots, uint64_t name, const char *bell);
void slots_close(struct slots *slots);

/* False if the chunk is too long, or the rank has not opened the slots. The slot must be empty. */
bool slots_put(struct slots *slots, int32_t rank, const void *chunk, int64_t bytes);

/* The size of the next chunk, or 0. */
int64_t slots_peek(struct slots *slots);
void slots_take(struct slots *slots, void *chunk);

#endif
