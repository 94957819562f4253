# No way of going wrong hangs a job. Each case runs on one node and on several.

layouts <- list("one node" = c(0, 0, 0, 0), "two nodes" = c(0, 1, 0, 1))

for (name in names(layouts)) {
  env <- nodes(layouts[[name]])

  test_that(paste("a script ends quietly with no finalize(), on", name), {
    ended <- job(4, env = env, print_root(allreduce(1L)))
    expect_prints_only(ended, "[1] 4\n")
  })

  test_that(paste("a rank that leaves is an error on those that wait for it, on", name), {
    for (leaver in c(0, 1, 3)) {
      left <- job(4, env = env, {
        half <- comm_split(comm_rank() %% 2 == .(leaver) %% 2)
        if (comm_rank() == .(leaver)) {
          quit()
        }
        report <- function(code) {
          error <- tryCatch(code, tutti_rank_error = identity)
          cat(paste0(conditionMessage(error), " [", error$ranks, "]\n"))
        }
        if (comm_rank() %% 2 == .(leaver) %% 2) {
          report(barrier(half))
        }
        report(allreduce(numeric(1e5)))
        report(await(bcast_async(1)))
        report(sendrecv(numeric(1e5), .(leaver)))
      })
      expect_success_of(left)
      named <- sprintf("(allreduce|async|sendrecv)..[a-z, ]+ %d left.*?\\[%d\\]", leaver, leaver)
      expect_identical(
        times_in(left, named),
        9L
      )
      expect_identical(times_in(left, "barrier\\(\\) cannot complete"), 1L)
    }
  })

  test_that(paste("a failing rank ends the job at once, whatever the others do, on", name), {
    endings <- expression(
      stop("broken"),
      allreduce(stop("broken")),
      sendrecv(stop("broken"), 3),
      allreduce_async(stop("broken")),
      global_factor(stop("broken")),
      tryCatch(bcast(stop("broken")), error = stop),
      quit(status = 3),
      tools::pskill(Sys.getpid(), tools::SIGKILL)
    )
    for (ending in endings) {
      stamp <- tempfile()
      failed <- job(4, env = env, {
        barrier()
        if (comm_rank() == 2) {
          file.create(.(stamp))
          .(ending)
        }
        if (comm_rank() == 0) {
          barrier()
        }
        repeat {
          sum(runif(1e4))
        }
      })
      expect_failure_of(failed, "rank 2|BAD TERMINATION")
      expect_lt(as.double(Sys.time() - file.mtime(stamp), units = "secs"), stretch(5))
    }
  })

  test_that(paste("a stall is reported once, and a slow rank still succeeds, on", name), {
    for (slow in list(0, 3, c(1, 3))) {
      stalled <- job(4, env = env, {
        barrier()
        options(tutti.stall = 1)
        if (comm_rank() %in% .(slow)) {
          Sys.sleep(2.5)
        }
        cat_root(paste("total", allreduce(1), "\n"))
      })
      expect_success_of(stalled)
      expect_match(stalled$output, "total 4")
      expect_identical(times_in(stalled, "tutti:"), 1L)
      named <- paste0("rank ", slow, " \\(", Sys.info()[["nodename"]], "\\)", collapse = ", ")
      expect_match(
        stalled$output,
        paste0("allreduce\\(\\) has waited [0-9.]+ s for ", named, "\\.")
      )
    }
  })

  test_that(
    paste("a time-out names the missing rank and fails the job, even if caught, on", name),
    {
      timed_out <- job(4, env = c(env, TUTTI_TIMEOUT = "1"), {
        barrier()
        if (comm_rank() == 1) {
          Sys.sleep(600)
        }
        error <- tryCatch(allgather(1), tutti_timeout = identity)
        again <- tryCatch(barrier(), tutti_error = conditionMessage)
        cat(paste("missing:", toString(error$ranks), again, "\n"))
        Sys.sleep(1)
      })
      expect_failure_of(timed_out, "out of step after a time-out")
      expect_identical(times_in(timed_out, "missing: 1 This rank is out of step"), 3L)
    }
  )

  test_that(paste("a chain of waits and a partner who never comes are reported, on", name), {
    chain <- job(4, env = c(env, TUTTI_STALL = "1", TUTTI_TIMEOUT = "2"), {
      other <- comm_split(comm_rank() > 0)
      if (comm_rank() == 3) {
        Sys.sleep(600)
      }
      if (is_root()) barrier() else allreduce(1, comm = other)
    })
    expect_failure_of(chain, "barrier\\(\\) has waited .* ranks 1-2 .*, waiting in allreduce\\(\\)")
    lonely <- job(4, env = c(env, TUTTI_TIMEOUT = "1"), {
      if (comm_rank() == 0) sendrecv(1, 3) else Sys.sleep(600)
    })
    expect_failure_of(lonely, "sendrecv\\(\\) has waited [0-9.]+ s for rank 3 ")
  })

  test_that(paste("waiting ranks use almost no processor time, on", name), {
    idle <- job(4, env = env, {
      barrier()
      used <- system.time(gcFirst = FALSE, {
        if (is_root()) {
          Sys.sleep(4)
        }
        barrier()
      })
      cat_root(allreduce((used[[1]] + used[[2]]) / used[[3]], max))
    })
    expect_lt(numbers_from(idle), stretch(0.02))
  })

  test_that(paste("forks and children are not ranks, on", name), {
    child <- script_of(quote(cat(paste("child of size", allreduce(1), "\n"))))
    family <- job(4, env = env, attach = FALSE, {
      system2(.(rscript), .(child))
      library(tutti)
      barrier()
      system2(.(rscript), .(child))
      forks <- parallel::mclapply(1:2, mc.cores = 2, function(i) {
        c(tryCatch(allreduce(1), tutti_error = conditionMessage), allreduce(i, comm = comm_self()))
      })
      cat_root(paste(toString(forks[[2]]), "parent", allreduce(1), "\n"))
    })
    expect_success_of(family)
    expect_identical(times_in(family, "child of size 1"), 8L)
    expect_match(family$output, "A forked process.* 2 parent 4")
  })
}

test_that("stall messages come ever more rarely", {
  stalled <- job(2, env = c(TUTTI_STALL = "0.2"), {
    barrier()
    if (is_root()) {
      Sys.sleep(6)
    }
    barrier()
  })
  waited <- as.numeric(regmatches(
    stalled$output,
    gregexpr("[0-9.]+(?= s for)", stalled$output, perl = TRUE)
  )[[1]])
  expect_gte(length(waited), 2)
  expect_true(all(waited[-1] >= 2 * waited[-length(waited)]))
})

test_that("a wait can be interrupted", {
  for (wait in expression(barrier(), sendrecv(1, 1), await(bcast_async(1)), finalize())) {
    interrupted <- job(2, {
      if (!is_root()) {
        Sys.sleep(600)
      }
      system(paste("(sleep 0.5; kill -INT", Sys.getpid(), ") &"))
      tryCatch(.(wait), interrupt = function(condition) cat("interrupted\n"))
    })
    expect_failure_of(interrupted, "interrupted")
  }
})

test_that("a rank that ends before its first call is an error on the others", {
  early <- job(2, {
    if (paste0(Sys.getenv("OMPI_COMM_WORLD_RANK"), Sys.getenv("PMI_RANK")) == "1") {
      quit()
    }
    Sys.sleep(1)
    allreduce(1)
  })
  expect_failure_of(early, "rank 1 left the job")
})

test_that("a rank that never starts MPI is reported", {
  absent <- job(2, env = c(TUTTI_TIMEOUT = "1"), {
    if (paste0(Sys.getenv("OMPI_COMM_WORLD_RANK"), Sys.getenv("PMI_RANK")) == "1") {
      Sys.sleep(600)
    }
    allreduce(1)
  })
  expect_failure_of(absent, "Starting MPI has waited")
})

test_that("a rank that quits inside together() is an error on the others", {
  quitting <- job(
    3,
    together(
      if (comm_rank() == 1) {
        quit()
      } else if (is_root()) {
        stop("also")
      } else {
        barrier()
      }
    )
  )
  expect_failure_of(quitting, "rank 1 left the job")
})

test_that("a rank that quits inside a task is an error that names the loop", {
  quitting <- job(2, spmd_lapply(1:20, function(i) if (is_root()) Sys.sleep(0.1) else quit()))
  expect_failure_of(quitting, "spmd_lapply\\(\\) cannot complete, as rank 1 left the job")
})

test_that("finalize() is harmless twice, and ends the collectives", {
  finished <- job(2, {
    allreduce_async(1)
    finalize()
    finalize()
    cat_root(tryCatch(barrier(), tutti_error = conditionMessage), "\n")
  })
  expect_success_of(finished)
  expect_match(finished$output, "has been finalized")
})
