#include "protocol/cause.h"

#include <stdio.h>

_Static_assert((2 + MOST_GAPS) * sizeof(struct record) + MOST_GAPS * sizeof(struct need) +
                       REASON_TEXT_BYTES <=
                   1024,
               "A cause fits the smallest digest.");

struct cause cause_of(uint32_t flags, const char *reason) {
  struct cause cause = {.flags = flags};
  snprintf(cause.reason, sizeof cause.reason, "%s", reason);
  return cause;
}

void cause_write(const struct cause *cause, int32_t rank, struct digest *digest) {
  const int32_t length = (int32_t)strlen(cause->reason);
  digest->flags |= cause->flags;
  digest_add_record(digest, (struct record){rank, 0, cause->flags, 0}, NULL);
  if (length > 0) {
    digest_add_record(digest, (struct record){REMARK_REASON, length + 1, cause->flags, 0},
                      cause->reason);
  }
  for (int32_t i = 0; i < cause->gap_count; i++) {
    digest_add_record(digest,
                      (struct record){REMARK_GAP, sizeof(struct need), cause->flags, digest->depth},
                      &cause->gaps[i]);
  }
}

struct cause cause_read(const struct digest *verdict) {
  for (const struct record *record = digest_next_record(verdict, NULL); record != NULL;
       record = digest_next_record(verdict, record)) {
    if (record->rank == REMARK_REASON) {
      return cause_of((uint32_t)record->head_bytes, (const char *)(record + 1));
    }
  }
  return cause_of(DIGEST_FAILED, "");
}
