placements <- list(
  "2 hosts in blocks" = c(0, 0, 1, 1),
  "3 hosts round-robin" = c(0, 1, 2, 0, 1),
  "3 uneven hosts" = c(0, 0, 0, 1, 2)
)
for (name in names(placements)) {
  test_on_ranks(
    name,
    length(placements[[name]]),
    if (name == "3 uneven hosts") value_files else moving_files,
    launcher = on_hosts(placements[[name]])
  )
}

test_that("each byte of a large call crosses a link once", {
  counted <- job(6, launcher = on_hosts(c(0, 1, 2, 0, 1, 2)), {
    sent <- function() {
      barrier()
      line <- grep("eth0:", readLines("/proc/net/dev"), value = TRUE)
      own <- as.numeric(strsplit(trimws(line), "[: ]+")[[1]][[10]])
      allreduce(if (comm_rank(comm_within()) == 0) own else 0)
    }
    x <- sample.int(2^20)
    for (call in c(allreduce, reduce_to, bcast, allgather, gather_to)) {
      before <- sent()
      call(x)
      cat_root((sent() - before) / 2^22, "")
    }
  })
  over_least <- numbers_from(counted, 5) / c(4, 2, 2, 12, 4)
  expect_true(all(over_least >= 1 & over_least < 1.05), info = toString(over_least))
})

test_that("a scalar allreduce between 2 hosts is one message each way", {
  counted <- job(4, launcher = on_hosts(c(0, 1, 0, 1)), {
    before <- mpi_info()$messages_sent
    invisible(allreduce(1))
    sent <- mpi_info()$messages_sent - before
    cat_root(allgather(sent))
  })
  expect_identical(printed_by(counted), "1 1 0 0")
})

test_that("a small, full or read-only /dev/shm changes no result", {
  mounts <- c(
    "0:size=64m" = "tuned, as every node",
    "1:size=1200k" = "plain, as rank 1 \\(host1\\).*No space",
    "1:size=4k" = "plain, as rank 1 \\(host1\\).*No space",
    "0:ro" = "plain, as rank 0 \\(host0\\).*Read-only"
  )
  for (mount in names(mounts)) {
    launcher <- on_hosts(c(0, 1, 0, 1), "--shm", mount)
    cramped <- job(4, launcher = launcher, env = c(OMPI_MCA_btl = "self,tcp"), limit = 120, {
      x <- as.double(seq_len(25e6)) + 0
      stopifnot(identical(allreduce(x), 4 * x), identical(bcast(x + comm_rank(), 3), x + 3))
      stopifnot(identical(node_shared(x), x))
      print_root(mpi_info())
    })
    expect_success_of(cramped)
    expect_match(cramped$output, mounts[[mount]])
  }
})

test_that("kill -9 leaves nothing in /dev/shm", {
  script <- script_of(quote({
    x <- node_shared(allreduce(numeric(1e6), comm = comm_self()))
    x <- allreduce(x)
    barrier()
    tools::pskill(Sys.getpid(), tools::SIGKILL)
  }))
  shell <- paste(
    "mpiexec -n 2",
    shQuote(rscript),
    shQuote(script),
    "2>&1; echo \"left: [$(ls /dev/shm)]\""
  )
  killed <- run(c(on_hosts(c(0, 0), "--console"), "sh", "-c", shell), c(OMPI_MCA_btl = "self,tcp"))
  expect_match(killed$output, "signal 9.*left: \\[\\]")
})

test_that("a frozen rank and a cut link end in a report that names who is missing", {
  limits <- c(TUTTI_STALL = "1", TUTTI_TIMEOUT = "3")
  faults <- c(
    "kill -STOP $PPID" = "rank 3 \\(host1\\)\\.",
    # mpiexec cannot end the job while it cannot reach a host.
    "ip link set eth0 down; sleep 5; ip link set eth0 up" = "ranks 2-3 \\(host1\\)\\."
  )
  for (fault in names(faults)) {
    broken <- job(
      4,
      launcher = on_hosts(c(0, 0, 1, 1), "--rate", "100mbit"),
      env = c(limits, OMPI_MCA_odls_base_sigkill_timeout = "0"),
      {
        x <- allreduce(numeric(1e4))
        if (comm_rank() == 3) {
          system(paste("(sleep 0.5;", .(fault), ") &"))
        }
        x <- numeric(2e6)
        repeat {
          allreduce(x)
        }
      }
    )
    expect_failure_of(broken, paste("allreduce\\(\\) has waited [0-9.]+ s for", faults[[fault]]))
  }
})

test_that("a request runs beside a computation", {
  overlapped <- job(2, launcher = on_hosts(0:1, "--rate", "1gbit"), {
    request <- allreduce_async(rep(1, 2e6))
    for (attempt in 1:100) {
      if (!is_ready(request)) Sys.sleep(0.1)
    }
    cat_root(is_ready(request), sum(await(request)))
  })
  expect_identical(printed_by(overlapped), "TRUE 4e+06")
})

test_that("write_rows() to a full disk leaves the old file as it was", {
  skip_if_not_installed("data.table")
  full <- job(
    2,
    launcher = on_hosts(c(0, 0), "--shm", "0:size=8m"),
    env = c(OMPI_MCA_btl = "self,tcp"),
    {
      write_rows(list(a = comm_rank()), "/dev/shm/rows.csv")
      for (rows in list(c(1e6, 1), c(1, 1e6))) {
        x <- list(a = runif(rows[[comm_rank() + 1]]))
        error <- tryCatch(write_rows(x, "/dev/shm/rows.csv"), error = conditionMessage)
        cat_root(grepl("No space", error), readLines("/dev/shm/rows.csv"), "")
      }
      cat_root(list.files("/dev/shm", "rows", all.files = TRUE))
    }
  )
  expect_identical(printed_by(full), "TRUE a 0 1 TRUE a 0 1 rows.csv")
})
