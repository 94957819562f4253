/* Who is in the job, and where. */
#ifndef TUTTI_ROSTER_H
#define TUTTI_ROSTER_H

#include <stdint.h>

enum { HOST_NAME_BYTES = 68 };

struct member {
  int32_t node; /* the lowest world rank on the same node */
  char host[HOST_NAME_BYTES];
};

struct roster {
  int32_t rank, size;
  struct member *members; /* by world rank */
};

extern struct roster roster;

/* Some ranks of the job that wait for each other. */
struct party {
  uint64_t id; /* the same on all of them */
  int32_t size;
  int32_t *world_ranks;
};

/* Writes one line to standard error, in one piece so that ranks do not interleave. */
__attribute__((format(printf, 1, 2))) void report(const char *format, ...);

#endif
