#ifndef TUTTI_PAGES_H
#define TUTTI_PAGES_H

#include <stdint.h>

/* Tells the kernel that new memory is about to be written in full. Page faults, not copying,
 * are most of the cost of a large result. */
void pages_expect_writes(void *start, int64_t bytes);

#endif
