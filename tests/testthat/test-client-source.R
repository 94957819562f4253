test_that("the client's tests run its source on the ranks, and fail when only they show a bug", {
  skip_if_not_installed("devtools")
  mpiexec(3)
  source <- file.path(withr::local_tempdir(), "client")
  file.copy(test_path("client"), dirname(source), recursive = TRUE)
  test <- function() {
    run(c(rscript, "-e", "devtools::test(reporter = 'check', stop_on_failure = TRUE)"), wd = source)
  }
  expect_success_of(test())
  cat(
    "middle <- function(x, comm) mean(x)\n",
    file = file.path(source, "R", "client.R"),
    append = TRUE
  )
  expect_failure_of(test(), "the ranks see its own functions")
})
