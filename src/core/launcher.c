#include "core/launcher.h"

#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"

#define OWNER_VARIABLE "TUTTI_RANK_OWNER"

/* In order of precedence: mpiexec may itself start its ranks through srun. */
static const struct kind {
  const char *name, *rank_variable, *size_variable;
} kinds[] = {
    {"Open MPI's mpiexec", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"Hydra's mpiexec", "MPI_LOCALRANKID", "PMI_SIZE"},
    {"srun", "SLURM_STEP_ID", "SLURM_STEP_NUM_TASKS"},
    {"a PMI launcher", "PMI_RANK", "PMI_SIZE"},
    {"a PMIx launcher", "PMIX_RANK", "PMIX_SIZE"},
};

/* Together these tell one rank of one job from any other. */
static const char *const identity[] = {
    "OMPI_COMM_WORLD_RANK", "PMIX_NAMESPACE", "PMIX_RANK", "PMI_RANK", "PMI_FD",
    "SLURM_STEP_ID",        "SLURM_PROCID"};

static uint64_t hash_entry(const char *entry) {
  for (size_t i = 0; i < sizeof identity / sizeof *identity; i++) {
    const size_t length = strlen(identity[i]);
    if (strncmp(entry, identity[i], length) == 0 && entry[length] == '=') {
      return hash_text(0, entry);
    }
  }
  return 0;
}

static uint64_t own_identity(void) {
  uint64_t hash = 0;
  for (char **entry = environ; *entry != NULL; entry++) {
    hash += hash_entry(*entry);
  }
  return hash;
}

static FILE *open_proc(long process, const char *name) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%ld/%s", process, name);
  return fopen(path, "re");
}

static uint64_t identity_of(long process) {
  uint64_t hash = 0;
  FILE *file = open_proc(process, "environ");
  if (file != NULL) {
    char *entry = NULL;
    size_t room = 0;
    while (getdelim(&entry, &room, '\0', file) > 0) {
      hash += hash_entry(entry);
    }
    free(entry);
    fclose(file);
  }
  return hash;
}

/* The parent of a process, or 0; `is_r` is about the process itself. */
static long parent_of(long process, bool *is_r) {
  char line[256] = "";
  FILE *file = open_proc(process, "stat");
  if (file == NULL) {
    return 0;
  }
  const char *name_end = fgets(line, sizeof line, file) != NULL ? strrchr(line, ')') : NULL;
  fclose(file);
  /* The shell script that starts R has R's name too, but no R session is loaded in it. */
  char path[64];
  char program[4096] = "";
  snprintf(path, sizeof path, "/proc/%ld/exe", process);
  const ssize_t length = readlink(path, program, sizeof program - 1);
  *is_r = length >= 2 && strcmp(program + length - 2, "/R") == 0;
  return name_end == NULL ? 0 : strtol(name_end + sizeof ") S", NULL, 10);
}

/* Shells and other wrappers may stand between a launcher and its rank, but no R process does. */
static bool descends_from_rank(uint64_t own) {
  for (long process = getppid(); process > 1 && identity_of(process) == own;) {
    bool is_r = false;
    process = parent_of(process, &is_r);
    if (is_r) {
      return true;
    }
  }
  return false;
}

/* The mark reaches children that outlive their parents; ancestry, those started before the mark. */
static bool claim_rank(void) {
  const uint64_t own = own_identity();
  char mark[64];
  snprintf(mark, sizeof mark, "%016" PRIx64 ":%ld", own, (long)getpid());
  const char *found = getenv(OWNER_VARIABLE);
  if (found != NULL && strncmp(found, mark, 16) == 0) {
    return strcmp(found, mark) == 0;
  }
  return !descends_from_rank(own) && setenv(OWNER_VARIABLE, mark, 1) == 0;
}

struct launcher launcher_detect(void) {
  for (const struct kind *kind = kinds; kind < kinds + sizeof kinds / sizeof *kinds; kind++) {
    const char *rank = getenv(kind->rank_variable);
    /* Slurm numbers its own steps, such as salloc's shell, from the top of the unsigned range. */
    if (rank == NULL || strtoll(rank, NULL, 10) > INT32_MAX) {
      continue;
    }
    if (!claim_rank()) {
      return (struct launcher){"none (a child of a rank)", 1, true};
    }
    const char *size = getenv(kind->size_variable);
    return (struct launcher){kind->name, size == NULL ? 0 : (int32_t)strtol(size, NULL, 10), false};
  }
  return (struct launcher){"none", 1, false};
}

bool launcher_suits_library(void) {
#ifdef OPEN_MPI
  return getenv("PMIX_NAMESPACE") != NULL;
#else
  return getenv("PMI_FD") != NULL || getenv("PMI_PORT") != NULL;
#endif
}

const char *library_version(void) {
  static char version[MPI_MAX_LIBRARY_VERSION_STRING];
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
  return FAIL(STATUS_UNUSABLE,
              "%s started %d processes, but in a way that tutti's MPI library (%s) cannot join, so "
              "each would run alone.\nUse the mpiexec of that library, or `srun --mpi=%s`; or "
              "reinstall tutti with MPICC set to the mpicc of this launcher's MPI.",
              launcher.name, launcher.size, library_version(), protocol);
}

status launcher_check_before_start(struct launcher launcher) {
#ifdef OPEN_MPI
  /* Open MPI before 5 can be built for Slurm's PMI-2 as well. */
  const bool maybe_pmi = OMPI_MAJOR_VERSION < 5 && getenv("PMI_JOBID") != NULL;
  if (!launcher_suits_library() && !maybe_pmi) {
    return wrong_launcher(launcher);
  }
#endif
  (void)launcher;
  return STATUS_OK;
}

status launcher_check_size(struct launcher launcher, int32_t mpi_size) {
  return launcher.size > 1 && mpi_size == 1 ? wrong_launcher(launcher) : STATUS_OK;
}
