/* The first thing that a job's ranks do together: check their settings, and fill in the roster. */
#ifndef TUTTI_CENSUS_H
#define TUTTI_CENSUS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

/* The real machine that this rank runs on, whatever TUTTI_NODES says. */
struct machine {
  int32_t ranks;
  int32_t cores, own_cores; /* usable by any of those ranks, and by this one */
};

/* Collective over MPI's world. */
status census_of_world(struct machine *machine);

/* For a job of one rank. A child of a rank inherits TUTTI_NODES, which is not meant for it. */
status census_of_one(struct machine *machine, bool inherited);

/* How many cores this process may run on, at most its CPU quota. Does not start the job. */
int32_t census_own_cores(void);

#endif
