#ifndef TUTTI_PAGES_H
#define TUTTI_PAGES_H

#include <stdint.h>

/* Tells the kernel that new memory is about to be written in full. Page faults, not copying,
 * are most of the cost of a large result. */
void pages_expect_writes(void *start, int64_t bytes);

/* Across a network, faults are better taken during the transfer, while the link is busy, than
 * before it. */
void pages_fault_lazily(void);

#endif
