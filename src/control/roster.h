/* Who is in the job, and where. */
#ifndef TUTTI_ROSTER_H
#define TUTTI_ROSTER_H

#include <mpi.h>
#include <stdint.h>

enum { NO_RANK = -1, HOST_NAME_BYTES = 68 };

struct roster {
  MPI_Comm mpi; /* MPI's world; split in two where a manager runs a team */
  int32_t rank, size;
  int32_t *node_of; /* by world rank; nodes count in the order of their lowest ranks */
  char (*hosts)[HOST_NAME_BYTES]; /* by node */
};

extern struct roster roster;

static inline const char *roster_host(int32_t rank) { return roster.hosts[roster.node_of[rank]]; }

/* Some ranks of the job that wait for each other. */
struct party {
  uint64_t id; /* the same on all of them */
  int32_t size;
  int32_t *world_ranks;
};

/* What a rank is waiting in. */
struct occasion {
  const struct party *party;
  uint64_t round;
  const char *call;
};

/* Writes one line to standard error, in one call so that ranks do not interleave. */
__attribute__((format(printf, 1, 2))) void report(const char *format, ...);

#endif
