#include "core/census.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/pages.h"
#include "base/platform.h"
#include "control/mpi_call.h"
#include "control/wait.h"
#include "core/node_memory.h"

struct settings {
  int32_t label; /* the first rank with this rank's node label */
  uint64_t labels_hash;
  bool shared_memory;
};

static const char *label_of(const char *labels, int32_t rank, size_t *length) {
  for (; rank > 0; rank--) {
    labels = strchr(labels, ',') + 1;
  }
  labels += strspn(labels, " ");
  *length = strcspn(labels, ", ");
  return labels;
}

static status read_labels(struct settings *settings) {
  const char *labels = getenv("TUTTI_NODES");
  if (labels == NULL || *labels == '\0') {
    return STATUS_OK;
  }
  int32_t count = 0;
  bool well_formed = true;
  for (const char *rest = labels; rest != NULL; count++) {
    size_t length = 0;
    const char *end = label_of(rest, 0, &length);
    end += length + strspn(end + length, " ");
    well_formed &= length > 0 && (*end == ',' || *end == '\0');
    rest = *end == ',' ? end + 1 : NULL;
  }
  if (!well_formed || count != roster.size) {
    return FAIL(STATUS_BAD_ARGUMENT,
                "TUTTI_NODES must have one label for each of the job's %d rank%s, with commas "
                "between them, not \"%.200s\".",
                roster.size, roster.size == 1 ? "" : "s", labels);
  }
  size_t own_length = 0;
  size_t length = 0;
  const char *own = label_of(labels, roster.rank, &own_length);
  for (const char *other = label_of(labels, 0, &length);
       length != own_length || strncmp(other, own, length) != 0; settings->label++) {
    other = label_of(other, 1, &length);
  }
  settings->labels_hash = hash_text(0, labels);
  return STATUS_OK;
}

static status read_settings(struct settings *settings, bool use_labels) {
  const char *shared = getenv("TUTTI_SHARED_MEMORY");
  settings->shared_memory = shared == NULL || *shared == '\0' || strcasecmp(shared, "true") == 0;
  if (!settings->shared_memory && strcasecmp(shared, "false") != 0) {
    return FAIL(STATUS_BAD_ARGUMENT, "TUTTI_SHARED_MEMORY must be true or false, not \"%.200s\".",
                shared);
  }
  const char *alone = getenv("TUTTI_ALONE");
  if (alone != NULL && *alone != '\0' && strcasecmp(alone, "true") != 0 &&
      strcasecmp(alone, "false") != 0) {
    return FAIL(STATUS_BAD_ARGUMENT, "TUTTI_ALONE must be true or false, not \"%.200s\".", alone);
  }
  struct wait_limits limits;
  TRY(wait_read_limits(&limits));
  return use_labels ? read_labels(settings) : STATUS_OK;
}

/* A bad setting on one rank is the same error on all. */
static status agree_on_settings(struct settings *settings) {
  const bool valid = read_settings(settings, true) == STATUS_OK;
  /* Signed, as some MPI libraries compare unsigned integers as if they were. */
  const int64_t hash = (int64_t)(settings->labels_hash >> 1);
  int64_t lowest[] = {valid ? roster.size : roster.rank, settings->shared_memory, hash, -hash};
  MPI_TRY(MPI_Allreduce, MPI_IN_PLACE, lowest, 4, MPI_INT64_T, MPI_MIN, roster.mpi);
  if (lowest[0] < roster.size) {
    char detail[STATUS_DETAIL_BYTES];
    snprintf(detail, sizeof detail, "%s", status_detail());
    MPI_TRY(MPI_Bcast, detail, sizeof detail, MPI_CHAR, (int)lowest[0], roster.mpi);
    return FAIL(STATUS_BAD_ARGUMENT, "%s", detail);
  }
  settings->shared_memory = lowest[1];
  return lowest[2] == -lowest[3]
             ? STATUS_OK
             : FAIL(STATUS_BAD_ARGUMENT, "TUTTI_NODES must be the same on every rank.");
}

static int32_t count_usable(const uint8_t cores[CORE_SET_BYTES]) {
  int32_t count = 0;
  for (int32_t i = 0; i < CORE_SET_BYTES; i++) {
    count += __builtin_popcount(cores[i]);
  }
  return (int32_t)min64(count, platform_core_quota());
}

int32_t census_own_cores(void) {
  uint8_t allowed[CORE_SET_BYTES] = {0};
  platform_allowed_cores(allowed);
  return count_usable(allowed);
}

static status count_cores(struct machine *machine, MPI_Comm neighbours) {
  uint8_t allowed[CORE_SET_BYTES] = {0};
  platform_allowed_cores(allowed);
  machine->own_cores = count_usable(allowed);
  if (machine->ranks > 1) {
    MPI_TRY(MPI_Allreduce, MPI_IN_PLACE, allowed, sizeof allowed, MPI_BYTE, MPI_BOR, neighbours);
  }
  machine->cores = count_usable(allowed);
  wait_set_crowding((double)machine->ranks / machine->cores);
  return STATUS_OK;
}

static status enrol(int32_t leader) {
  if ((roster.node_of = calloc((size_t)roster.size, sizeof *roster.node_of)) == NULL) {
    return OUT_OF_MEMORY();
  }
  if (roster.size > 1) {
    MPI_TRY(MPI_Allgather, &leader, 1, MPI_INT32_T, roster.node_of, 1, MPI_INT32_T, roster.mpi);
  }
  int32_t nodes = 1;
  for (int32_t rank = 1; rank < roster.size; rank++) {
    const int32_t lowest = roster.node_of[rank];
    roster.node_of[rank] = lowest == rank ? nodes++ : roster.node_of[lowest];
  }
  if ((roster.hosts = calloc((size_t)nodes, sizeof *roster.hosts)) == NULL) {
    return OUT_OF_MEMORY();
  }
  if (roster.rank == leader) {
    gethostname(roster.hosts[roster.node_of[leader]], HOST_NAME_BYTES - 1);
  }
  return roster.size == 1 ? STATUS_OK
                          : MPI_CALL(MPI_Allreduce, MPI_IN_PLACE, roster.hosts,
                                     nodes * HOST_NAME_BYTES, MPI_BYTE, MPI_BOR, roster.mpi);
}

static status find_leader(struct machine *machine, int32_t label, int32_t *leader) {
  MPI_Comm neighbours = MPI_COMM_NULL;
  MPI_Comm labelled = MPI_COMM_NULL;
  MPI_TRY(MPI_Comm_split_type, roster.mpi, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &neighbours);
  MPI_TRY(MPI_Comm_size, neighbours, &machine->ranks);
  TRY(count_cores(machine, neighbours));
  MPI_TRY(MPI_Comm_split, neighbours, label, 0, &labelled);
  MPI_TRY(MPI_Allreduce, &roster.rank, leader, 1, MPI_INT32_T, MPI_MIN, labelled);
  MPI_TRY(MPI_Comm_free, &labelled);
  return MPI_CALL(MPI_Comm_free, &neighbours);
}

status census_of_world(struct machine *machine) {
  struct settings settings = {0};
  int32_t leader = 0;
  TRY(agree_on_settings(&settings));
  TRY(find_leader(machine, settings.label, &leader));
  if (roster.size > 1) {
    pages_keep_some_freed();
  }
  if (machine->ranks < roster.size) {
    pages_fault_lazily();
  }
  TRY(enrol(leader));

  uint64_t secret = (uint64_t)getpid();
  (void)!getentropy(&secret, sizeof secret);
  MPI_TRY(MPI_Bcast, &secret, 1, MPI_UINT64_T, 0, roster.mpi);
  node_memory_configure(settings.shared_memory, secret);
  return STATUS_OK;
}

status census_of_one(struct machine *machine, bool inherited) {
  struct settings settings = {0};
  roster.size = machine->ranks = 1;
  TRY(read_settings(&settings, !inherited));
  node_memory_configure(settings.shared_memory, 0);
  TRY(count_cores(machine, MPI_COMM_NULL));
  return enrol(0);
}
