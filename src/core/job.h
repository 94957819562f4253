/* The life of a job: it starts on first use, and ends with the process. */
#ifndef TUTTI_JOB_H
#define TUTTI_JOB_H

#include "core/census.h"
#include "core/comm.h"
#include "core/library.h"

struct job {
  struct launcher launcher;
  struct machine machine;
  struct comm *world, *self;
  bool uses_mpi, owns_mpi;
  bool allows_threads; /* whether MPI runs at MPI_THREAD_MULTIPLE */
};

/* Starts nothing: notes the launcher, and asks to be told of forks and of the exit. */
void job_on_load(void);

/* Starts the job if this is the first use. A failure to start is repeated on every later use. */
status job_get(const struct job **job);

/* Whether this process may make a collective call on the communicator. */
status job_check_usable(const struct comm *comm);

/* Collective. Frees every communicator; rank 0 goes on as a job of one rank, and the others as a
 * job of their own. */
status job_set_manager_apart(void);

/* `dismiss` runs before MPI ends. Unless it returns true, the job is aborted. */
void job_manage_team(bool (*dismiss)(void));

/* Makes this process a rank of a team. `leave` runs before MPI ends. */
void job_join_team(void (*leave)(void));
bool job_is_team(void);

/* As the launcher says, without starting the job; 0 if it does not say. */
int32_t job_launched_size(void);

bool job_is_forked(void);
bool job_owns_mpi(void);

/* MPI's integer for a communicator of the same ranks; -1 while MPI is not running. */
int job_fortran_handle(struct comm *comm);

/* Collective over the communicator that the integer names. The caller holds the result. */
status job_adopt(int handle, struct comm **comm);

/* Waits for all ranks to do the same. Harmless twice. */
status job_finish(void);

#endif
