has_mpi <- mpi_info()$library != "none"

test_that("only a package with MPI joins a launched job or starts a team", {
  launched <- job(
    1,
    launcher = NULL,
    env = c(PMI_RANK = "0", PMI_SIZE = "2"),
    cat("total", allreduce(1))
  )
  expect_failure_of(
    launched,
    if (has_mpi) "would run alone" else "without MPI.*install tutti again"
  )
  expect_no_match(launched$output, "total")
  if (!has_mpi) {
    expect_error(start_team(), "without MPI.*install tutti again from source.$")
    expect_error(comm_handle(), "without MPI")
  }
})
