#include "base/pages.h"

#include <malloc.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/numbers.h"

static bool is_lazy;

void pages_fault_lazily(void) { is_lazy = true; }

void pages_keep_some_freed(void) {
#ifdef M_TOP_PAD
  const char *tunables = getenv("GLIBC_TUNABLES");
  if (getenv("MALLOC_TOP_PAD_") == NULL && getenv("MALLOC_TRIM_THRESHOLD_") == NULL &&
      getenv("MALLOC_MMAP_THRESHOLD_") == NULL &&
      (tunables == NULL || strstr(tunables, "glibc.malloc") == NULL)) {
    mallopt(M_MMAP_THRESHOLD, 32 * MIB);
    mallopt(M_TOP_PAD, 128 * MIB);
  }
#endif
}

#if defined(MADV_HUGEPAGE) && defined(MADV_POPULATE_WRITE)

#define HUGE_PAGE (2 * MIB)

static int64_t gap_to(const uint8_t *address, int64_t unit) {
  return (int64_t)(-(uintptr_t)address & (uintptr_t)(unit - 1));
}

/* One call maps a range faster than a fault for each page does. */
static void populate(uint8_t *start, int64_t bytes) {
  if (!is_lazy && bytes > 0) {
    madvise(start, (size_t)bytes, MADV_POPULATE_WRITE);
  }
}

void pages_prepare(void *start, int64_t bytes) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  uint8_t *first = (uint8_t *)start + gap_to(start, page);
  const int64_t whole = round_down(bytes - gap_to(start, page), page);
  /* Memory that the heap has used before is mapped already. */
  unsigned char resident = 0;
  if (mincore(first + whole - page, 1, &resident) != 0 || (resident & 1)) {
    return;
  }
  const int64_t head = min64(gap_to(first, HUGE_PAGE), whole);
  const int64_t huge = round_down(whole - head, HUGE_PAGE);
  /* Huge pages fault as they are reached, so each is still in cache when it is written. */
  if (huge > 0) {
    madvise(first + head, (size_t)huge, MADV_HUGEPAGE);
  }
  populate(first, head);
  populate(first + head + huge, whole - head - huge);
}

#else

void pages_prepare(void *start, int64_t bytes) {
  (void)start;
  (void)bytes;
}

#endif
