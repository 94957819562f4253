row_files <- c("rows", "by-summaries", "model-frames", "delimited")

test_on_ranks("rows, no launcher", 1, row_files, launcher = NULL)
test_on_ranks("rows, 2 ranks", 2, row_files)
test_on_ranks("rows, interleaved nodes", 5, row_files, nodes(c(1, 0, 0, 1, 0)))
test_on_ranks("rows, plain path, uneven nodes", 3, row_files[1:2], c(plain_path, nodes(c(0, 1, 0))))

test_that("a row crosses the network once", {
  counted <- job(4, env = nodes(c(0, 1, 0, 1)), {
    x <- runif(1e6)
    keys <- sample(1e4, 1e6, TRUE)
    sent <- function(code) {
      before <- mpi_info()$bytes_sent
      force(code)
      # Half of all rows belong on the other node.
      allreduce(mpi_info()$bytes_sent - before) / (2e6 * 8)
    }
    cat_root(sent(global_sort(x)), sent(repartition(x, keys)), sent(allreduce_by(x, keys, median)))
  })
  expect_equal(numbers_from(counted, 3), c(1, 1, 1), tolerance = 0.1)
})

test_that("moving rows takes about three times a rank's share, under any skew", {
  skip_if(stretch(1) > 1, "a sanitizer's own memory would be counted")
  measured <- job(3, limit = 120, {
    x <- as.data.frame(matrix(runif(2.4e7), ncol = 12))
    share <- 2.4e7 * 8 / 2^20
    # R collects garbage before it gives up, so this bounds what is live.
    stopifnot(
      is.finite(mem.maxVSize(max(3.4 * share, gc()[2, 4] + 1))),
      mem.maxVSize() < 3.5 * share
    )
    cat_root(
      nrow(global_sort(x, x$V1 > 0.001)),
      nrow(repartition(x)),
      allreduce(nrow(repartition(x, x$V2))),
      nrow(allreduce_by(x, round(x$V1, 2), median))
    )
  })
  expect_identical(printed_by(measured), "2000000 2000000 6000000 101")
})

test_that("a kill leaves the old file as it was", {
  skip_if_not_installed("data.table")
  path <- withr::local_tempfile(lines = "old")
  killed <- job(2, {
    if (is_root()) {
      trace(
        "commit_file",
        quote(tools::pskill(Sys.getpid(), tools::SIGKILL)),
        where = asNamespace("tutti")
      )
    }
    write_rows(iris, .(path))
  })
  expect_failure_of(killed, "[Kk]illed")
  expect_identical(readLines(path), "old")
})
