test_on_ranks("2 ranks", 2, "deadlocks")
test_on_ranks("interleaved nodes", 5, "deadlocks", nodes(c(1, 0, 0, 1, 0)))
test_on_ranks("plain path, 3 ranks", 3, "deadlocks", plain_path)

test_that("a check for a deadlock, and a time-out, take messages in proportion to the ranks", {
  size <- 32
  deadlocked <- job(size, limit = 120, {
    barrier()
    Sys.sleep(1)
    barrier()
    before <- mpi_info()$notices_sent
    error <- tryCatch(if (is_root()) sendrecv(1, 1) else barrier(), tutti_mismatch = identity)
    cat_root("sent", allreduce(mpi_info()$notices_sent - before), "\n")
  })
  timed_out <- job(size, limit = 120, {
    barrier()
    options(tutti.timeout = 0.5)
    before <- mpi_info()$notices_sent
    if (is_root()) {
      Sys.sleep(600)
    }
    error <- tryCatch(barrier(), tutti_timeout = identity)
    cat(paste("sent", mpi_info()$notices_sent - before, "missing", toString(error$ranks), "\n"))
    Sys.sleep(2)
  })
  expect_identical(times_in(timed_out, "missing 0 "), 31L)
  for (ended in list(deadlocked, timed_out)) {
    sent <- regmatches(ended$output, gregexpr("(?<=sent )[0-9]+", ended$output, perl = TRUE))[[1]]
    expect_gt(sum(as.numeric(sent)), size)
    expect_lt(sum(as.numeric(sent)), 16 * size)
  }
})
