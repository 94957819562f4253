#include "core/split.h"

#include "base/numbers.h"
#include "control/poison.h"
#include "core/backlog.h"
#include "core/reduce.h"

static status release_unused(struct comm *comm, struct intent intent) {
  struct comm **parts = comm->splits.data;
  uint8_t *unused = (uint8_t *)(parts + comm->split_count + 1);
  for (int32_t i = 0; i < comm->split_count; i++) {
    unused[i] = parts[i] == NULL || parts[i]->released ||
                (parts[i]->holders == 1 && backlog_is_empty(parts[i]->twin));
  }
  struct run run =
      run_in_place((struct reduction){.op = OP_BAND}, TYPE_RAW, unused, comm->split_count);
  intent.flags = DIGEST_CONTINUES;
  TRY(comm_reduce_runs(comm, intent, &run, 1));
  TRY(round_confirm(comm));

  comm->split_count = 0;
  for (int64_t i = 0; i < run.count; i++) {
    if (!unused[i]) {
      parts[comm->split_count++] = parts[i];
    } else if (parts[i] != NULL) {
      TRY(comm_release(parts[i]));
      comm_drop(parts[i]);
    }
  }
  return STATUS_OK;
}

status comm_split(struct comm *comm, struct intent intent, const int32_t *ranks, int32_t count,
                  struct comm **part) {
  const int64_t bytes_each = sizeof(struct comm *) + 1;
  if (scratch_reserve(&comm->splits, (comm->split_count + 1) * bytes_each) != STATUS_OK) {
    return poison(STATUS_NO_MEMORY);
  }
  TRY(release_unused(comm, intent));
  *part = NULL;
  if (count > 0) {
    const uint64_t id = hash_word(hash_word(hash_text(comm->party.id, "split"), comm->round.number),
                                  (uint64_t)ranks[0]);
    TRY(comm_create_part(part, comm, id, ranks, count));
  }
  ((struct comm **)comm->splits.data)[comm->split_count++] = *part;
  return STATUS_OK;
}
