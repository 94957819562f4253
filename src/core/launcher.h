/* What started this process, as far as its environment and its ancestors tell. */
#ifndef TUTTI_LAUNCHER_H
#define TUTTI_LAUNCHER_H

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

struct launcher {
  const char *name;
  int32_t size;   /* how many ranks it started; 0 if it does not say */
  bool inherited; /* the launcher started an ancestor, so this process is no rank */
};

/* Also marks the environment, so that this process's children know that they are no ranks. */
struct launcher launcher_detect(void);

/* Whether the launcher offers the start-up protocol that this MPI library is known to speak. */
bool launcher_suits_library(void);

/* Fails where starting MPI would end the process with a message that names no cure. */
status launcher_check_before_start(struct launcher launcher);

/* Fails where the launcher and the library disagree on the job's size. */
status launcher_check_size(struct launcher launcher, int32_t mpi_size);

/* The first line of the MPI library's version. */
const char *library_version(void);

#endif
