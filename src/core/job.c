#include "core/job.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/platform.h"
#include "control/mpi_call.h"
#include "control/notice.h"
#include "control/poison.h"
#include "control/watchdog.h"
#include "core/adopt.h"
#include "core/backlog.h"
#include "core/create.h"
#include "core/lifetime.h"
#include "core/p2p.h"
#include "core/settle.h"

static struct job job;
static enum { UNSTARTED, RUNNING, BROKEN, FINISHED } state;
static bool is_loaded, is_fork;
static void (*leave_team)(void);
static bool (*dismiss_team)(void);
static status start_failure;
static char start_detail[STATUS_DETAIL_BYTES];

static bool mpi_has_started(void) {
  int started = 0;
  MPI_Initialized(&started);
  return started;
}

static bool mpi_has_ended(void) {
  int ended = 0;
  MPI_Finalized(&ended);
  return ended;
}

static void abort_job(int code) {
  fflush(NULL);
  /* Open MPI 5 drops output that it has not yet forwarded, such as the reason for the abort. */
  poll(NULL, 0, 300);
  mpi_lock();
  MPI_Abort(MPI_COMM_WORLD, code);
}

static void end_own_team(int exit_status) {
  bool (*dismiss)(void) = dismiss_team;
  dismiss_team = NULL;
  if (dismiss != NULL && !dismiss()) {
    report("the manager has ended while ranks of its team are busy, which ends the job.");
    abort_job(exit_status);
  }
}

static status say_farewell(void) {
  end_own_team(0);
  poison_if_interrupted();
  if (state != RUNNING || poison_cause() != NULL) {
    return STATUS_OK;
  }
  state = FINISHED;
  TRY(settle_for_good(job.world));
  if (leave_team != NULL) {
    leave_team();
  }
  return job.uses_mpi ? notices_close() : STATUS_OK;
}

static void abort_if_poisoned(void) {
  if (poison_cause() != NULL) {
    report("rank %d is out of step after %s, and ends the job.", roster.rank, poison_cause());
    abort_job(1);
  }
}

/* MPI_Finalize deletes MPI_COMM_SELF's attributes first, whichever package calls it. */
static int on_mpi_finalize(MPI_Comm comm, int key, void *value, void *extra) {
  (void)comm, (void)key, (void)value, (void)extra;
  say_farewell();
  abort_if_poisoned();
  return MPI_SUCCESS;
}

static status meet_ranks(MPI_Comm mpi) {
  roster.mpi = mpi;
  MPI_TRY(MPI_Comm_rank, mpi, &roster.rank);
  MPI_TRY(MPI_Comm_size, mpi, &roster.size);
  TRY(mpi == MPI_COMM_WORLD ? library_check_size(job.launcher, roster.size) : STATUS_OK);
  TRY(census_of_world(&job.machine));
  return notices_open();
}

/* Where the kernel denies copies between processes, Open MPI would still try one for every large
 * message, and log each failure. */
static void avoid_denied_copies(void) {
  if (platform_denies_direct_copy()) {
    setenv("OMPI_MCA_btl_vader_single_copy_mechanism", "none", 0);
    setenv("OMPI_MCA_smsc", "^cma", 0);
  }
}

static status start_with_mpi(void) {
  int provided = 0;
  if (!mpi_has_started()) {
    TRY(library_check_before_start(job.launcher));
    avoid_denied_copies();
    MPI_TRY(MPI_Init_thread, NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    job.owns_mpi = true;
  }
  MPI_TRY(MPI_Query_thread, &provided);
  /* A lower level would not do: other packages may call MPI while our threads do, and with
   * MPI_THREAD_SERIALIZED, Open MPI on UCX lets only one thread use its worker. */
  job.allows_threads = provided == MPI_THREAD_MULTIPLE;
  backlog_allow_threads(job.allows_threads);
  TRY(meet_ranks(MPI_COMM_WORLD));
  int key = 0;
  MPI_TRY(MPI_Comm_create_keyval, MPI_COMM_NULL_COPY_FN, on_mpi_finalize, &key, NULL);
  return MPI_CALL(MPI_Comm_set_attr, MPI_COMM_SELF, key, NULL);
}

static status create_world_and_self(void) {
  MPI_Comm mpi = MPI_COMM_NULL;
  TRY(job.uses_mpi ? MPI_CALL(MPI_Comm_dup, roster.mpi, &mpi) : STATUS_OK);
  struct party all = {hash_text(0, "world"), roster.size,
                      calloc((size_t)roster.size, sizeof(int32_t))};
  if (all.world_ranks == NULL) {
    return OUT_OF_MEMORY();
  }
  for (int32_t rank = 0; rank < all.size; rank++) {
    all.world_ranks[rank] = rank;
  }
  const status created = comm_create(&job.world, mpi, all);
  free(all.world_ranks);
  TRY(created);
  TRY(comm_expose(job.world->within));
  TRY(comm_expose(job.world->between));
  TRY(p2p_open(job.world));
  return comm_create(&job.self, MPI_COMM_NULL,
                     (struct party){hash_text(0, "self"), 1, &roster.rank});
}

static status start(void) {
  job.uses_mpi = job.launcher.size != 1 || job_is_team() || (mpi_has_started() && !mpi_has_ended());
  if (job.uses_mpi && is_fork) {
    return FAIL(STATUS_UNUSABLE, "A forked process cannot start the job; its parent must.");
  }
  if (job.uses_mpi && mpi_has_ended()) {
    return FAIL(STATUS_UNUSABLE, "Another package has finalized MPI, which cannot start twice.");
  }
  TRY(job.uses_mpi ? watched(start_with_mpi, "Starting MPI")
                   : census_of_one(&job.machine, job.launcher.inherited));
  return create_world_and_self();
}

status job_get(const struct job **result) {
  if (state == UNSTARTED) {
    start_failure = start();
    state = start_failure == STATUS_OK ? RUNNING : BROKEN;
    snprintf(start_detail, sizeof start_detail, "%s", status_detail());
  }
  *result = &job;
  return state == BROKEN ? FAIL(start_failure, "%s", start_detail) : STATUS_OK;
}

status job_check_usable(const struct comm *comm) {
  if (comm == job.self) {
    return STATUS_OK;
  }
  if (is_fork) {
    return FAIL(STATUS_UNUSABLE, "A forked process, such as a worker of mclapply(), is not a rank "
                                 "of the job. It can use comm_self() only.");
  }
  if (state == FINISHED) {
    return FAIL(STATUS_UNUSABLE, "The job has been finalized.");
  }
  if (poison_cause() != NULL) {
    return FAIL(STATUS_UNUSABLE, "This rank is out of step with the others after %s.",
                poison_cause());
  }
  return STATUS_OK;
}

status job_set_manager_apart(void) {
  MPI_Comm side = MPI_COMM_NULL;
  TRY(settle_for_good(job.world));
  TRY(notices_close());
  /* Relatives go with their parents, which are older and so further down the list. */
  while (comm_first() != NULL) {
    struct comm *oldest = comm_first();
    while (oldest->next != NULL) {
      oldest = oldest->next;
    }
    TRY(comm_release(oldest));
  }
  settle_anew();
  MPI_TRY(MPI_Comm_split, MPI_COMM_WORLD, roster.rank == 0, 0, &side);
  TRY(meet_ranks(side));
  return create_world_and_self();
}

void job_manage_team(bool (*dismiss)(void)) { dismiss_team = dismiss; }
void job_join_team(void (*leave)(void)) { leave_team = leave; }
bool job_is_team(void) { return leave_team != NULL; }

int32_t job_launched_size(void) { return job.launcher.size; }

bool job_is_forked(void) { return is_fork; }

bool job_owns_mpi(void) { return job.owns_mpi; }

int job_fortran_handle(struct comm *comm) {
  if (!mpi_has_started() || mpi_has_ended() || comm_expose(comm) != STATUS_OK) {
    return -1;
  }
  if (comm->size == 1) {
    return MPI_Comm_c2f(comm == job.world && job.uses_mpi ? roster.mpi : MPI_COMM_SELF);
  }
  return MPI_Comm_c2f(comm == job.world ? roster.mpi : comm->for_others);
}

status job_adopt(int handle, struct comm **comm) {
  TRY(job_check_usable(job.world));
  if (!mpi_has_started() || mpi_has_ended()) {
    return FAIL(STATUS_BAD_ARGUMENT, "MPI is not running, so no handle names a communicator.");
  }
  TRY(settle());
  return comm_adopt(handle, comm);
}

status job_finish(void) {
  if (is_fork) {
    return STATUS_OK;
  }
  /* Ranks that start MPI wait for all others to, so even a rank that never used tutti must. */
  if (state == UNSTARTED && job.launcher.size != 1 && library_speaks_to_launcher() &&
      !mpi_has_started()) {
    const struct job *started = NULL;
    job_get(&started);
  }
  TRY(say_farewell());
  if (job.uses_mpi && mpi_has_started() && !mpi_has_ended()) {
    abort_if_poisoned();
    if (job.owns_mpi) {
      MPI_Finalize();
    }
  }
  return STATUS_OK;
}

static void at_exit(int exit_status) {
  wait_set_host(NULL);
  if (is_fork) {
    return;
  }
  /* A team's rank that ends unasked would leave the console waiting for its answer. */
  if (job_is_team() && state == RUNNING) {
    leave_team();
    exit_status = exit_status == 0 ? 1 : exit_status;
  }
  /* A manager finalizes whatever its status. After an abort, srun would report a status of its
   * own. */
  const bool is_orderly = exit_status == 0 || dismiss_team != NULL;
  end_own_team(exit_status);
  if (is_orderly) {
    if (job_finish() != STATUS_OK) {
      abort_if_poisoned();
    }
  } else if (state == RUNNING && (roster.size > 1 || job_is_team())) {
    report("rank %d (%s) ended with status %d, which ends the job.", roster.rank,
           roster_host(roster.rank), exit_status);
    abort_job(exit_status);
  }
}

static void in_fork(void) {
  is_fork = true;
  wait_set_chore(NULL);
}

void job_on_load(void) {
  if (is_loaded) {
    return;
  }
  is_loaded = true;
  job.launcher = launcher_detect();
  settle_on_load();
  pthread_atfork(NULL, NULL, in_fork);
  platform_on_exit(at_exit);
}
