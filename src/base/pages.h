#ifndef TUTTI_PAGES_H
#define TUTTI_PAGES_H

#include <stdint.h>

void pages_prepare(void *start, int64_t bytes);

/* Tells the kernel that new memory is about to be written in full. Page faults, not copying,
 * are most of the cost of a large result. */
static inline void pages_expect_writes(void *start, int64_t bytes) {
  if (bytes >= 120 * INT64_C(1024)) {
    pages_prepare(start, bytes);
  }
}

/* From now on, maps no pages in advance. Across a network, page faults are better taken during a
 * transfer, while the rank waits for the link anyway. */
void pages_fault_lazily(void);

/* Makes malloc keep some freed memory for the next results, unless the user has tuned it. By
 * default it often returns that memory to the kernel, and each result then costs page faults. */
void pages_keep_some_freed(void);

#endif
