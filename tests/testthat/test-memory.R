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
    expect_lt(max(numbers_from(measured, 7)), 8)
  })
}

test_that("1 GiB that 4 ranks share costs their node under 1.1 GiB", {
  # What malloc keeps for later results is not the cost of sharing.
  measured <- job(4, limit = 120, env = c(MALLOC_TOP_PAD_ = "0"), {
    node_gibibytes <- function() {
      gc()
      barrier()
      lines <- grep("^Pss:", readLines("/proc/self/smaps_rollup"), value = TRUE)
      allreduce(as.numeric(gsub("\\D", "", lines))) / 2^20
    }
    before <- node_gibibytes()
    x <- node_shared(matrix(0.5, 2^24, 4))
    frame <- node_shared(data.frame(a = rep(0.5, 2^24), b = 0.25))
    joined <- allgather(rep(0.5, 2^23), shared = TRUE)
    stopifnot(sum(x) == 2^25, crossprod(x) == 2^22, sum(frame$a, frame$b, joined) == 7 * 2^22)
    cat_root(node_gibibytes() - before)
  })
  cost <- numbers_from(measured)
  expect_gt(cost, 0.9)
  expect_lt(cost, 1.1)
})

test_that("a shared gather makes no copy on the way", {
  measured <- job(3, {
    private <- function() {
      as.numeric(gsub("\\D", "", grep("RssAnon", readLines("/proc/self/status"), value = TRUE)))
    }
    x <- data.table::data.table(a = runif(2^22), b = sample(2^22))
    before <- private()
    joined <- allgather(x, shared = TRUE)
    table <- node_shared(x)
    stopifnot(sum(joined$a) > sum(table$a))
    cat_root(allreduce(private() - before, max) / 1024)
  })
  expect_lt(numbers_from(measured), 8)
})

test_that("a loop of large results reuses its memory, unless the user has tuned malloc", {
  faults_per_call <- function(env) {
    measured <- job(2, env = env, {
      faults <- function() as.numeric(strsplit(readLines("/proc/self/stat"), " ")[[1]][[10]])
      x <- runif(2^16)
      calls <- function() {
        for (i in 1:1000) {
          allreduce(x)
        }
        faults()
      }
      before <- calls()
      cat_root((calls() - before) / 1000)
    })
    numbers_from(measured)
  }
  expect_lt(faults_per_call(character()), 10)
  expect_gt(faults_per_call(c(MALLOC_MMAP_THRESHOLD_ = "65536")), 100)
})
