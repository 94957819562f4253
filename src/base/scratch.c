#include "base/scratch.h"

#include <stdlib.h>

#include "base/numbers.h"

status scratch_reserve(struct scratch *scratch, int64_t bytes) {
  if (bytes > scratch->bytes) {
    void *grown = realloc(scratch->data, (size_t)bytes);
    if (grown == NULL) {
      return OUT_OF_MEMORY();
    }
    scratch->data = grown;
    scratch->bytes = bytes;
  }
  return STATUS_OK;
}

status scratch_append(struct scratch *scratch, const void *data, int64_t bytes) {
  if (bytes > 0) {
    const int64_t needed = scratch->used + bytes;
    TRY(needed > scratch->bytes ? scratch_reserve(scratch, 2 * needed) : STATUS_OK);
    memcpy((uint8_t *)scratch->data + scratch->used, data, (size_t)bytes);
    scratch->used = needed;
  }
  return STATUS_OK;
}

void scratch_free(struct scratch *scratch) {
  free(scratch->data);
  *scratch = (struct scratch){0};
}

void scratch_trim(struct scratch *scratch) {
  if (scratch->bytes > 2 * MIB) {
    scratch_free(scratch);
  }
}
