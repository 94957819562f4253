#include "core/launcher.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/platform.h"

extern char **environ; /* NOLINT(readability-redundant-declaration): only glibc declares it */

#define OWNER_VARIABLE "TUTTI_RANK_OWNER"

/* In order of precedence, as one launcher may run inside another. The comment above a row names
 * the source that sets its variables or, for closed launchers, that reports them. Grid Engine
 * sets no variable for a task. */
static const struct launcher_kind {
  const char *name;
  const char *rank, *size, *local_size; /* variables; the sizes may be NULL */
  const char *in_script;                /* the value of `rank` that a batch script may have too */
} kinds[] = {
    /* ompi: orte/mca/schizo/ompi/schizo_ompi.c. For version 5, openpmix: pmdl_ompi.c */
    {"Open MPI's mpiexec", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", NULL, NULL},
    /* mvapich 2.3.7 and 3.0: src/pm/mpirun/mpispawn.c */
    {"MVAPICH's launcher", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", NULL, NULL},
    {"MVAPICH's launcher", "MVP_COMM_WORLD_RANK", "MVP_COMM_WORLD_SIZE", NULL, NULL},
    /* mpich: src/pm/hydra/proxy/pmip_cb.c, with -pmi-port and without. Intel MPI's is Hydra too. */
    {"Hydra's mpiexec", "PMI_ID", NULL, "MPI_LOCALNRANKS", NULL},
    {"Hydra's mpiexec", "MPI_LOCALRANKID", "PMI_SIZE", "MPI_LOCALNRANKS", NULL},
    /* flux-core: src/shell/task.c. src/broker/runat.c unsets them for scripts and shells. */
    {"Flux", "FLUX_TASK_RANK", "FLUX_JOB_SIZE", NULL, NULL},
    /* As PyTorch Lightning's lsf.py reads them. */
    {"LSF's jsrun", "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", NULL, NULL},
    /* slurm 21.08 to 26.05: src/common/env.c */
    {"srun", "SLURM_STEP_ID", "SLURM_STEP_NUM_TASKS", NULL, NULL},
    /* Argonne's user guides for Aurora; for ALPS, programs that read it. */
    {"Cray's PALS", "PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_SIZE", NULL},
    {"Cray's aprun", "ALPS_APP_PE", NULL, NULL, NULL},
    {"a PMI launcher", "PMI_RANK", "PMI_SIZE", NULL, NULL},
    /* openpmix: src/server/pmix_server.c */
    {"a PMIx launcher", "PMIX_RANK", NULL, NULL, NULL},
    /* torque and openpbs: src/resmom/start_exec.c */
    {"pbsdsh", "PBS_VNODENUM", NULL, NULL, "0"},
    {"pbsdsh", "PBS_NODENUM", NULL, NULL, "0"},
    /* As Open MPI's module for LSF reads it. */
    {"LSF's blaunch", "LSF_PM_TASKID", NULL, NULL, "1"},
};

static const struct launcher_kind *const kinds_end = kinds + sizeof kinds / sizeof *kinds;

static bool sets(const char *entry, const char *variable) {
  return strncmp(entry, variable, strlen(variable)) == 0 && entry[strlen(variable)] == '=';
}

/* Together these variables tell one rank of one job from any other. */
static uint64_t hash_entry(const char *entry) {
  bool counts = sets(entry, "PMIX_NAMESPACE") || sets(entry, "PMI_FD") || sets(entry, "PMI_PORT") ||
                sets(entry, "SLURM_PROCID") || sets(entry, "FLUX_JOB_ID") ||
                sets(entry, "PALS_APID");
  for (const struct launcher_kind *kind = kinds; kind < kinds_end; kind++) {
    counts |= sets(entry, kind->rank);
  }
  return counts ? hash_text(0, entry) : 0;
}

static uint64_t own_identity(void) {
  uint64_t hash = 0;
  for (char **entry = environ; *entry != NULL; entry++) {
    hash += hash_entry(*entry);
  }
  return hash;
}

/* Shells and other wrappers may stand between a launcher and its rank, but no R process does. */
static bool descends_from_rank(uint64_t own) {
  for (long process = getppid();
       process > 1 && platform_hash_environment(process, hash_entry) == own;) {
    bool is_r = false;
    process = platform_parent_of(process, &is_r);
    if (is_r) {
      return true;
    }
  }
  return false;
}

/* Whether this process is the rank, and not a child of it. A mark in the environment tells
 * children, even after their parent has ended. Those that began before the mark are found by
 * ancestry. */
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

static int64_t number_in(const char *variable) {
  const char *text = variable == NULL ? NULL : getenv(variable);
  return text == NULL ? 0 : strtoll(text, NULL, 10);
}

/* `srun --pty` gives its first task a terminal, and a shell there puts each command in a process
 * group of its own. Steps that the shell starts inherit the variable, but not the terminal. */
static bool is_typed_in_step(void) {
  const int terminal =
      getenv("SLURM_PTY_PORT") == NULL ? -1 : open("/dev/tty", O_RDONLY | O_CLOEXEC);
  return terminal >= 0 && close(terminal) == 0 && getpgrp() != getsid(0);
}

/* sbatch passes on the variables of the step that calls it, so only the daemon's title can tell. */
static bool is_batch_script(void) {
  char title[64];
  bool is_r = false;
  for (long process = getppid(); process > 1; process = platform_parent_of(process, &is_r)) {
    platform_title_of(process, title, sizeof title);
    if (strncmp(title, "slurmstepd: [", strlen("slurmstepd: [")) == 0) {
      return strstr(title, ".batch") != NULL;
    }
  }
  return getenv("SLURM_PTY_PORT") != NULL && number_in("SLURM_NTASKS") == 1;
}

/* Whether Slurm has started just one process here; another launcher may still have started more.
 * Slurm's own steps, such as salloc's shell, have ids that are negative as 32 bits. */
static bool is_slurm_shell(void) {
  return getenv("SLURM_STEP_ID") != NULL &&
         ((int32_t)number_in("SLURM_STEP_ID") < 0 || number_in("SLURM_STEP_NUM_TASKS") == 1 ||
          is_typed_in_step() || is_batch_script());
}

/* Slurm's plugins for MPI set the variables of other launchers. */
static bool is_set_by_slurm(const struct launcher_kind *kind) {
  const char *space = getenv("PMIX_NAMESPACE");
  if (strcmp(kind->rank, "PMIX_RANK") == 0) {
    return space != NULL && strncmp(space, "slurm.", strlen("slurm.")) == 0;
  }
  const bool is_pmi = strcmp(kind->rank, "PMI_RANK") == 0 || strcmp(kind->rank, "PALS_RANKID") == 0;
  return is_pmi ? getenv("PMI_JOBID") != NULL : strcmp(kind->rank, "SLURM_STEP_ID") == 0;
}

struct launcher launcher_detect(void) {
  const char *alone = getenv("TUTTI_ALONE");
  if (alone != NULL && strcasecmp(alone, "true") == 0) {
    return (struct launcher){"none (TUTTI_ALONE)", 1, .inherited = true};
  }
  const bool is_shell = is_slurm_shell();
  for (const struct launcher_kind *kind = kinds; kind < kinds_end; kind++) {
    const char *rank = getenv(kind->rank);
    if (rank == NULL || (kind->in_script != NULL && strcmp(rank, kind->in_script) == 0) ||
        (is_shell && is_set_by_slurm(kind))) {
      continue;
    }
    if (!claim_rank()) {
      return (struct launcher){"none (a child of a rank)", 1, .inherited = true};
    }
    const int32_t size = (int32_t)clamp64(number_in(kind->size), 0, INT32_MAX);
    const bool has_others =
        size > 0 ? size > 1 : number_in(kind->rank) > 0 || number_in(kind->local_size) > 1;
    return (struct launcher){kind->name, size, has_others, false};
  }
  return (struct launcher){"none", 1, .inherited = false};
}
