skip_if(stretch(1) > 1, "a sanitizer's own memory would be counted")

for (env in list(character(), nodes(0:1), plain_path)) {
  test_that(paste("a call needs at most 8 MiB beyond its input and result", toString(env)), {
    measured <- job(2, env = env, {
      mebibytes <- function(field) {
        as.numeric(gsub("\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE))) /
          1024
      }
      extra <- function(code) {
        gc()
        cat("5", file = "/proc/self/clear_refs")
        before <- mebibytes("VmRSS")
        result <- code
        allreduce(mebibytes("VmHWM") - before - as.numeric(utils::object.size(result)) / 2^20, max)
      }
      x <- runif(2^23)
      whole <- if (is_root()) x else as.integer(x)
      m <- matrix(x, ncol = 64)
      barrier()
      cat_root(
        extra(allreduce(x)),
        extra(allreduce(whole)),
        extra(reduce_to(x, "mean", na.rm = TRUE)),
        extra(allgather(x)),
        extra(gather_to(m)),
        extra(bcast(list(x, m))),
        extra(allreduce_in_place(whole, max)[0]) - 64
      )
    })
    expect_lt(max(scan(text = measured$output, quiet = TRUE)), 8)
  })
}

test_that("1 GiB that 4 ranks share costs their node under 1.1 GiB", {
  measured <- job(4, limit = 120, {
    node_gibibytes <- function() {
      gc()
      barrier()
      lines <- grep("^Pss:", readLines("/proc/self/smaps_rollup"), value = TRUE)
      allreduce(as.numeric(gsub("\\D", "", lines))) / 2^20
    }
    before <- node_gibibytes()
    x <- node_shared(matrix(0.5, 2^25, 4))
    stopifnot(sum(x) == 2^26, crossprod(x) == 2^23)
    cat_root(node_gibibytes() - before)
  })
  expect_gt(as.numeric(measured$output), 0.9)
  expect_lt(as.numeric(measured$output), 1.1)
})
