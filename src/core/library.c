#include "core/library.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ALONE_CURE "If this process is meant to run by itself, set TUTTI_ALONE=true."

bool library_speaks_to_launcher(void) {
#if defined(NO_MPI)
  return false;
#elif defined(OPEN_MPI)
  return getenv("PMIX_NAMESPACE") != NULL;
#else
  return getenv("PMI_FD") != NULL || getenv("PMI_PORT") != NULL;
#endif
}

const char *library_version(void) {
  static char version[MPI_MAX_LIBRARY_VERSION_STRING] = "none";
  int length = 0;
  MPI_Get_library_version(version, &length);
  version[strcspn(version, ",\n")] = '\0';
  for (char *tab = strchr(version, '\t'); tab != NULL; tab = strchr(tab, '\t')) {
    *tab = ' ';
  }
  return version;
}

static status wrong_launcher(struct launcher launcher) {
#ifdef OPEN_MPI
  const char *protocol = "pmix";
#else
  const char *protocol = "pmi2";
#endif
  char count[32] = "several";
  if (launcher.size > 0) {
    snprintf(count, sizeof count, "%d", launcher.size);
  }
  return FAIL(STATUS_UNUSABLE,
              "%s %s %s processes, but in a way that tutti's MPI library (%s) cannot join, so "
              "each would run alone.\nUse the mpiexec of that library, or `srun --mpi=%s`; or "
              "reinstall tutti with MPICC set to the mpicc of this launcher's MPI.\n" ALONE_CURE,
              launcher.name, launcher.has_others ? "started" : "may have started", count,
              library_version(), protocol);
}

status library_check_present(void) {
#ifdef NO_MPI
  return FAIL(STATUS_UNUSABLE,
              "tutti was installed without MPI, so it runs only as a job of one rank.\nInstall an "
              "MPI with its headers, such as Debian's libopenmpi-dev, and then install tutti again "
              "from source.");
#else
  return STATUS_OK;
#endif
}

status library_check_before_start(struct launcher launcher) {
  if (library_check_present() != STATUS_OK) {
    char cause[STATUS_DETAIL_BYTES];
    snprintf(cause, sizeof cause, "%s", status_detail());
    return FAIL(STATUS_UNUSABLE, "%s\n" ALONE_CURE, cause);
  }
#ifdef OPEN_MPI
  /* Open MPI before 5 can be built for Slurm's PMI-2, for Flux and for ALPS as well. */
  const bool may_join =
      OMPI_MAJOR_VERSION < 5 && (getenv("PMI_JOBID") != NULL || getenv("FLUX_JOB_ID") != NULL ||
                                 getenv("ALPS_APP_ID") != NULL);
  if (!library_speaks_to_launcher() && !may_join) {
    return wrong_launcher(launcher);
  }
#endif
  (void)launcher;
  return STATUS_OK;
}

status library_check_size(struct launcher launcher, int32_t mpi_size) {
  const bool is_in_doubt = launcher.size == 0 && !library_speaks_to_launcher();
  return mpi_size == 1 && (launcher.has_others || is_in_doubt) ? wrong_launcher(launcher)
                                                               : STATUS_OK;
}
