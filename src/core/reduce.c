#include "core/reduce.h"

#include "base/meter.h"
#include "core/transfer.h"

/* A round saves steps, but repeats the combining on every rank or leader that merges digests. */
static int64_t most_folded(const struct comm *comm) {
  const struct topology *topology = &comm->topology;
  if (topology->nodes > 1) {
    return topology->nodes == 2 ? comm->round->capacity : comm->round->capacity / 2;
  }
  return comm->size > GROUP ? comm->round->capacity
                            : min64(comm->round->capacity, 32 * KIB / comm->size);
}

void reduce_post(struct comm *comm, struct intent intent, const struct plan *plan) {
  const bool folds = plan->bytes <= most_folded(comm);
  meter.bytes += plan->bytes;
  intent.flags |= folds ? DIGEST_FOLDED : DIGEST_CONTINUES;
  struct digest *own = round_open(comm, intent);
  if (folds) {
    own->bytes = (uint32_t)plan->bytes;
    plan_load(plan, 0, plan->bytes, own->body);
  }
  round_post(comm, folds ? plan : NULL);
}

status reduce_await(struct comm *comm, const struct plan *plan, int32_t root, int64_t *finished) {
  TRY(round_await(comm));
  const struct digest *verdict = comm->round->verdict;
  if (verdict->flags & DIGEST_FOLDED) {
    *finished = verdict->flags & DIGEST_OVERFLOW ? 0 : plan->bytes;
    plan_finish(plan, 0, *finished, verdict->body);
    return STATUS_OK;
  }
  if (root == EVERYONE || comm->topology.nodes == 1) {
    return transfer_reduce(comm, plan, EVERYONE, finished);
  }
  TRY(transfer_reduce(comm, plan, root, finished));
  /* Only the root's node knows how far it got. */
  struct digest *own = round_open(comm, (struct intent){0});
  if (comm->rank == root) {
    digest_add_record(own, (struct record){root, .bulk_bytes = *finished}, NULL);
  }
  TRY(round_run(comm, NULL));
  *finished = digest_next_record(comm->round->verdict, NULL)->bulk_bytes;
  return STATUS_OK;
}

status comm_reduce(struct comm *comm, struct intent intent, const struct plan *plan, int32_t root,
                   int64_t *finished) {
  reduce_post(comm, intent, plan);
  return reduce_await(comm, plan, root, finished);
}

status comm_reduce_vectors(struct comm *comm, struct intent intent, struct vector *vectors,
                           int64_t count) {
  struct plan plan = {vectors, count, .rank = comm->rank};
  int64_t finished = 0;
  plan_lay_out(&plan);
  return comm_reduce(comm, intent, &plan, EVERYONE, &finished);
}
