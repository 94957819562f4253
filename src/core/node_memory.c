#include "core/node_memory.h"

#include <stdio.h>

#include "base/numbers.h"
#include "core/round.h"

static bool is_enabled = true;
static uint64_t job_secret;

void node_memory_configure(bool enabled, uint64_t secret) {
  is_enabled = enabled;
  job_secret = secret;
}

/* Tells all ranks of the first failure, if any. */
static status vote(struct comm *comm, int error, char *why_not, bool *succeeded) {
  struct digest *own = round_open(comm, (struct intent){0});
  if (error != 0) {
    digest_add_record(own, (struct record){comm->rank, .head_bytes = error}, NULL);
  }
  TRY(round_run(comm, NULL));
  const struct record *failure = digest_next_record(comm->round->verdict, NULL);
  *succeeded = failure == NULL;
  if (failure != NULL) {
    snprintf(why_not, REASON_BYTES, "rank %d (%s) could not get shared memory in /dev/shm: %s",
             failure->rank, roster_host(comm->party.world_ranks[failure->rank]),
             strerror((int)failure->head_bytes));
  }
  return STATUS_OK;
}

static int map(const struct comm *comm, uint64_t name, int64_t bytes, struct region *region,
               struct region *view) {
  if (comm->topology.local_size == 1) {
    return region_private(view != NULL ? view : region, bytes);
  }
  const int error = region_map(region, name, bytes, false);
  return error != 0 || view == NULL ? error : region_map(view, name, bytes, true);
}

status node_memory_open(struct comm *comm, int64_t bytes, struct region *region,
                        struct region *view, const struct span *content,
                        char why_not[REASON_BYTES]) {
  if (!is_enabled) {
    snprintf(why_not, REASON_BYTES, "TUTTI_SHARED_MEMORY is false");
    return STATUS_OK;
  }
  const bool creates = comm->topology.local_size > 1 && comm_is_leader(comm);
  const uint64_t name =
      hash_word(hash_word(hash_word(job_secret, comm->party.id), comm->round->number),
                (uint64_t)comm->topology.node);
  const int error = creates ? region_create(name, bytes) : 0;
  bool opened = false;
  status outcome = vote(comm, error, why_not, &opened);
  if (outcome == STATUS_OK && opened) {
    const int unwritten = content == NULL ? 0 : region_write(name, content, bytes);
    outcome = vote(comm, unwritten != 0 ? unwritten : map(comm, name, bytes, region, view), why_not,
                   &opened);
  }
  /* From here on the memory goes with its last user, however that process ends. */
  if (creates && error == 0) {
    region_unlink(name);
  }
  if (!opened) {
    region_unmap(region);
  }
  if (!opened && view != NULL) {
    region_unmap(view);
  }
  return outcome;
}

status node_memory_for_rounds(struct comm *comm) {
  struct region region = {0};
  TRY(node_memory_open(comm, round_board_bytes(comm), &region, NULL, NULL, comm->why_plain));
  comm->is_open = true;
  comm->tuned &= region.start != NULL;
  if (region.start != NULL) {
    round_use_board(comm, region);
  }
  return STATUS_OK;
}
