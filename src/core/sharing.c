#include "core/sharing.h"

#include <stdio.h>

#include "base/numbers.h"
#include "core/round.h"

static bool is_enabled = true;
static uint64_t job_secret;

void sharing_configure(bool enabled, uint64_t secret) {
  is_enabled = enabled;
  job_secret = secret;
}

/* Tells all ranks of the first failure, if any. */
static status vote(struct comm *comm, int error, bool *succeeded) {
  struct digest *own = round_open(comm, (struct intent){0});
  if (error != 0) {
    digest_add_record(own, (struct record){comm->rank, .head_bytes = error}, NULL);
  }
  TRY(round_run(comm, NULL));
  const struct record *failure = digest_next_record(comm->round.verdict, NULL);
  *succeeded = failure == NULL;
  if (failure != NULL) {
    snprintf(comm->why_plain, sizeof comm->why_plain,
             "rank %d (%s) could not get shared memory in /dev/shm: %s", failure->rank,
             roster.members[comm->party.world_ranks[failure->rank]].host,
             strerror((int)failure->head_bytes));
  }
  return STATUS_OK;
}

status sharing_open(struct comm *comm, struct region *region, int64_t bytes, bool *opened) {
  *opened = false;
  if (!is_enabled) {
    snprintf(comm->why_plain, sizeof comm->why_plain, "TUTTI_SHARED_MEMORY is false");
    return STATUS_OK;
  }
  const bool alone = comm->topology.local_size == 1;
  const bool creates = !alone && comm_is_leader(comm);
  const uint64_t name =
      hash_word(hash_word(hash_word(job_secret, comm->party.id), comm->round.number),
                (uint64_t)comm->topology.node);
  const int error = creates ? region_create(name, bytes) : 0;
  status outcome = vote(comm, error, opened);
  if (outcome == STATUS_OK && *opened) {
    outcome =
        vote(comm, alone ? region_private(region, bytes) : region_map(region, name, bytes, false),
             opened);
  }
  /* From here on the memory goes with its last user, however that process ends. */
  if (creates && error == 0) {
    region_unlink(name);
  }
  if (!*opened) {
    region_unmap(region);
  }
  return outcome;
}
