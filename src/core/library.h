/* The MPI library that tutti was built with, and whether it can join the launcher's job. */
#ifndef TUTTI_LIBRARY_H
#define TUTTI_LIBRARY_H

#include "base/status.h"
#include "core/launcher.h"

/* The first line of its version, or "none". */
const char *library_version(void);

/* Fails if the package was built without MPI. */
status library_check_present(void);

/* Whether the launcher offers the start-up protocol that this library is known to speak. */
bool library_speaks_to_launcher(void);

/* Fails where starting MPI would end the process with a message that names no cure. */
status library_check_before_start(struct launcher launcher);

/* Fails where MPI has made a job of one rank, and the launcher may have started more. */
status library_check_size(struct launcher launcher, int32_t mpi_size);

#endif
