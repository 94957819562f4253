skip_on_cran()

# Messages and bytes that the busiest rank sends in a scalar and in a 4 MiB allreduce.
traffic_on <- function(labels) {
  counted <- job(length(labels), env = nodes(labels), limit = 300, {
    x <- seq_len(2^20) + 0L
    traffic <- function(code) {
      before <- unlist(mpi_info()[c("messages_sent", "bytes_sent")])
      force(code)
      sent <- unlist(mpi_info()[c("messages_sent", "bytes_sent")]) - before
      allreduce(sent, max)
    }
    size <- comm_size()
    stopifnot(
      identical(allreduce(x), x * size),
      identical(bcast(x + comm_rank(), size - 1), x + size - 1L)
    )
    cat_root(traffic(allreduce(1)), traffic(allreduce(x)))
  })
  as.list(stats::setNames(
    numbers_from(counted, 4),
    c("small", "small_bytes", "large", "large_bytes")
  ))
}

test_that("traffic grows as the cost model says", {
  few <- traffic_on(0:3)
  wide <- traffic_on(rep(0:3, 8))
  many <- traffic_on(rep(0:15, 2))
  expect_identical(c(few$small, wide$small, many$small), 3 * log(c(4, 4, 16), 4))
  expect_identical(wide$large, few$large)
  expect_equal(
    c(few$large_bytes, wide$large_bytes, many$large_bytes) / 2^22,
    2 * c(3 / 4, 3 / 4, 15 / 16),
    tolerance = 0.01
  )
})

test_on_ranks("32 ranks as one node", 32, "scale")
test_on_ranks("67 ranks as one node", 67, "scale")
test_on_ranks("30 ranks as nodes of 21 and 9", 30, "scale", nodes(1:30 %% 10 < 3))
# Too many for a round to carry the sizes of a rooted call.
test_on_ranks("120 ranks as 3 nodes", 120, "scale", nodes(1:120 %% 3))
test_on_ranks("32 ranks as 16 nodes", 32, "scale", nodes(rep(0:15, 2)))
test_on_ranks("plain path, 11 ranks as 9 nodes", 11, "scale", c(plain_path, nodes(c(0:8, 0, 3))))
test_on_ranks("21 ranks as 11 uneven nodes", 21, "scale", nodes(c(0:10, rep(4, 10))))

test_that("a split takes two MPI communicators and one shared region, until more are used", {
  counted <- job(4, env = nodes(c(0, 0, 1, 1)), {
    regions <- function() sum(grepl("/dev/shm/tutti-", readLines("/proc/self/maps")))
    barrier()
    before <- regions()
    parts <- lapply(1:20, function(i) comm_split(0))
    unused <- regions() - before
    total <- await(allreduce_async(1, comm = parts[[1]])) +
      allreduce(1, comm = comm_within(parts[[1]]))
    cat_root(stats::median(diff(sapply(parts, comm_handle))), unused, regions() - before, total)
  })
  expect_identical(printed_by(counted), "2 20 22 6")
})

test_that("sendrecv() and alltoall() within a node send nothing through MPI", {
  counted <- job(3, {
    before <- mpi_info()$messages_sent
    x <- sendrecv(runif(1e6), (comm_rank() + 1) %% 3, (comm_rank() - 1) %% 3)
    x <- alltoall(list(x, letters, 1))
    cat_root(allreduce(mpi_info()$messages_sent - before))
  })
  expect_identical(printed_by(counted), "0")
})

test_that("vectors and totals above 2^31 work", {
  memory <- grep("MemAvailable", readLines("/proc/meminfo"), value = TRUE)
  skip_if(as.numeric(gsub("\\D", "", memory)) < 15 * 2^20, "it needs 15 GiB of memory")
  for (setting in list(list(env = character()), list(env = plain_path), list(hosts = 0:1))) {
    launcher <- if (is.null(setting$hosts)) mpiexec(2) else on_hosts(setting$hosts)
    huge <- job(2, launcher = launcher, env = c(character(), setting$env), limit = 400, {
      n <- 2^31 + 1001
      spots <- c(1, 2^30 + 7, 2^31 - 1, 2^31, 2^31 + 1, n)
      x <- raw(n)
      x[spots] <- as.raw(comm_rank() + 1)
      holds <- function(y, at, value) {
        stopifnot(y[at] == as.raw(value), y[at[-1] - 2^20] == 0)
        length(y)
      }
      lengths <- c(
        holds(allreduce(x, "bor"), spots, 3),
        gc()[0],
        holds(bcast(x, 1), spots, 2),
        gc()[0]
      )
      joined <- allgather(if (is_root()) x else x[1:1e5])
      cat_root(lengths - n, holds(joined, spots, 1) - n, as.integer(joined[n + 1]))
    })
    expect_identical(printed_by(huge), "0 0 1e+05 2")
  }
})
