test_that("a package that builds on tutti passes R CMD check, with no launcher around it", {
  skip_on_cran()
  if (mpi_info()$library != "none") {
    mpiexec(3)
  }
  folder <- tempfile()
  dir.create(folder)
  r <- c(file.path(R.home("bin"), "R"), "CMD")
  expect_success_of(run(c(r, "build", normalizePath(test_path("client"))), wd = folder))
  checked <- run(c(r, "check", "--no-manual", "client_1.0.tar.gz"), wd = folder, limit = 300)
  expect_match(checked$output, "Status: OK")
})
