test_that("another MPI's mpiexec is an error that names the cure", {
  other <- Sys.getenv("TUTTI_OTHER_MPIEXEC")
  skip_if(!nzchar(other), "TUTTI_OTHER_MPIEXEC does not name another MPI's mpiexec")
  wrong <- job(2, launcher = c(other, "-n", 2), cat("total", allreduce(1)))
  expect_failure_of(wrong, "would run alone.\nUse the mpiexec of that library")
  expect_no_match(wrong$output, "total")
})

test_that("configure says what it tried and what to install", {
  configure <- file.path(dirname(Sys.getenv("TUTTI_TOOLS")), "configure")
  skip_if_not(file.exists(configure), "TUTTI_TOOLS does not name a checkout's tools folder")
  broken <- tempfile()
  writeLines(c("#!/bin/sh", "echo cc -lno_such_mpi"), broken)
  Sys.chmod(broken)
  expect_failure_of(
    run(configure, c(MPICC = "no-mpicc"), wd = tempdir()),
    "no-mpicc -show: did not run.*libopenmpi-dev"
  )
  expect_failure_of(run(configure, c(MPICC = broken), wd = tempdir()), "did not build.*set MPICC")
})

# What a process says of itself, given only a launcher's variables.
report_under <- function(variables) {
  job(1, launcher = NULL, env = variables, cat("total", allreduce(1), mpi_info()$launcher))
}

test_that("every sign of several ranks that MPI cannot join is refused, with a way out", {
  skip_on_cran()
  mpiexec(2)
  signs <- list(
    `Open MPI's mpiexec started 2` = c(OMPI_COMM_WORLD_RANK = 0, OMPI_COMM_WORLD_SIZE = 2),
    `MVAPICH's launcher started 2` = c(
      MV2_COMM_WORLD_RANK = 0,
      MV2_COMM_WORLD_SIZE = 2,
      PMI_ID = 0
    ),
    `MVAPICH's launcher started 3` = c(MVP_COMM_WORLD_RANK = 1, MVP_COMM_WORLD_SIZE = 3),
    `Hydra's mpiexec started several` = c(PMI_ID = 0, MPI_LOCALRANKID = 0, MPI_LOCALNRANKS = 2),
    `Hydra's mpiexec started 4` = c(MPI_LOCALRANKID = 0, PMI_SIZE = 4),
    `Flux started 2` = c(FLUX_TASK_RANK = 0, FLUX_JOB_SIZE = 2),
    `jsrun started 6` = c(JSM_NAMESPACE_RANK = 0, JSM_NAMESPACE_SIZE = 6),
    `srun started 2` = c(SLURM_STEP_ID = 0, SLURM_STEP_NUM_TASKS = 2),
    `PALS started several` = c(PALS_RANKID = 0, PALS_LOCAL_SIZE = 2),
    `PALS may have started` = c(PALS_RANKID = 0),
    `aprun started several` = c(ALPS_APP_PE = 3),
    `PMI launcher started 2` = c(PMI_RANK = 1, PMI_SIZE = 2),
    `PMI launcher started 3` = c(
      PMI_RANK = 0,
      PMI_SIZE = 3,
      SLURM_STEP_ID = 0,
      SLURM_STEP_NUM_TASKS = 1
    ),
    `PMIx launcher started several` = c(PMIX_RANK = 1),
    `pbsdsh started several` = c(PBS_VNODENUM = 1),
    `pbsdsh started` = c(PBS_NODENUM = 2),
    `blaunch started several` = c(LSF_PM_TASKID = 2)
  )
  for (name in names(signs)) {
    refused <- report_under(vapply(signs[[name]], format, ""))
    expect_failure_of(refused, paste0(name, ".*TUTTI_ALONE=true"))
    expect_no_match(refused$output, "total")
  }
  forced <- report_under(c(PALS_RANKID = "1", TUTTI_ALONE = "true"))
  expect_identical(forced$output, "total 1 none (TUTTI_ALONE)")
  expect_failure_of(report_under(c(TUTTI_ALONE = "yes")), "must be true or false")
})

test_that("a script or shell inside an allocation is one rank", {
  stale <- c(PMIX_RANK = "0", PMIX_NAMESPACE = "slurm.pmix.7.0", SLURM_STEP_NUM_TASKS = "2")
  shells <- list(
    c(SLURM_STEP_ID = "-5", SLURM_NTASKS = "4"),
    c(SLURM_STEP_ID = "-5", stale),
    c(SLURM_STEP_ID = "-6", SLURM_STEP_NUM_TASKS = "1"),
    c(SLURM_STEP_ID = "4294967290", SLURM_STEP_NUM_TASKS = "1"),
    c(PBS_VNODENUM = "0", PBS_NODENUM = "0", PBS_TASKNUM = "1", PBS_NP = "8"),
    c(LSF_PM_TASKID = "1", LSB_DJOB_NUMPROC = "8"),
    c(SGE_TASK_ID = "3", NSLOTS = "8", PE = "mpi")
  )
  for (shell in shells) {
    expect_identical(
      report_under(shell)[c("status", "output")],
      list(status = 0L, output = "total 1 none")
    )
  }
})

test_that("a launcher that tells no size gives one job", {
  launcher <- mpiexec(2)
  library <- mpi_info()$library
  launcher <- if (startsWith(library, "MPICH")) {
    c(launcher, "-pmi-port")
  } else {
    c(launcher, "env", "-u", "OMPI_COMM_WORLD_RANK", "-u", "OMPI_COMM_WORLD_SIZE")
  }
  expect_identical(numbers_from(job(2, launcher = launcher, cat_root(allreduce(1)))), 2)
  left <- job(
    2,
    launcher = launcher,
    if (paste0(Sys.getenv("PMI_ID"), Sys.getenv("PMIX_RANK")) == "0") barrier()
  )
  expect_failure_of(left, "rank 1 left the job")
})
