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
