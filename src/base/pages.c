#include "base/pages.h"

#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/platform.h"

static bool is_lazy;

void pages_fault_lazily(void) { is_lazy = true; }

void pages_keep_some_freed(void) {
  const char *tunables = getenv("GLIBC_TUNABLES");
  if (getenv("MALLOC_TOP_PAD_") == NULL && getenv("MALLOC_TRIM_THRESHOLD_") == NULL &&
      getenv("MALLOC_MMAP_THRESHOLD_") == NULL &&
      (tunables == NULL || strstr(tunables, "glibc.malloc") == NULL)) {
    platform_keep_freed_memory(32 * MIB, 128 * MIB);
  }
}

#define HUGE_PAGE (2 * MIB)

static int64_t gap_to(const uint8_t *address, int64_t unit) {
  return (int64_t)(-(uintptr_t)address & (uintptr_t)(unit - 1));
}

/* One call maps a range faster than a fault for each page does. */
static void populate(uint8_t *start, int64_t bytes) {
  if (!is_lazy && bytes > 0) {
    platform_map_pages(start, bytes);
  }
}

void pages_prepare(void *start, int64_t bytes) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  uint8_t *first = (uint8_t *)start + gap_to(start, page);
  const int64_t whole = round_down(bytes - gap_to(start, page), page);
  /* Memory that the heap has used before is mapped already. */
  if (platform_is_mapped(first + whole - page)) {
    return;
  }
  const int64_t head = min64(gap_to(first, HUGE_PAGE), whole);
  const int64_t huge = round_down(whole - head, HUGE_PAGE);
  /* Huge pages fault as they are reached, so each is still in cache when it is written. */
  if (huge > 0) {
    platform_use_huge_pages(first + head, huge);
  }
  populate(first, head);
  populate(first + head + huge, whole - head - huge);
}
