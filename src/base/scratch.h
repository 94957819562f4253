/* Memory that grows on demand and is kept for the next use. */
#ifndef TUTTI_SCRATCH_H
#define TUTTI_SCRATCH_H

#include <stdint.h>

#include "base/status.h"

struct scratch {
  void *data;
  int64_t bytes;
  int64_t used; /* by scratch_append() */
};

/* Both keep the contents. */
status scratch_reserve(struct scratch *scratch, int64_t bytes);
status scratch_append(struct scratch *scratch, const void *data, int64_t bytes);

/* Gives the memory back if there is much of it. */
void scratch_trim(struct scratch *scratch);
void scratch_free(struct scratch *scratch);

#endif
