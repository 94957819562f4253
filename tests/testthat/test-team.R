skip_on_cran()
mpiexec(2)
withr::local_envvar(job_env)
team <- start_team(3)
withr::defer(stop_team(team))

is_running <- function(pids) {
  vapply(
    pids,
    function(pid) {
      state <- tryCatch(
        suppressWarnings(readLines(sprintf("/proc/%d/stat", pid))),
        error = function(error) ""
      )
      grepl("\\) [^Z]", state)
    },
    NA
  )
}

eventually <- function(condition, seconds = 10) {
  deadline <- Sys.time() + stretch(seconds)
  while (!isTRUE(eval.parent(substitute(condition))) && Sys.time() < deadline) {
    Sys.sleep(0.05)
  }
  eval.parent(substitute(condition))
}

test_that("data stays on the ranks between calls", {
  expect_invisible(team_eval(team, scaled <- cars$mpg * k, k = 2, .scatter = list(cars = mtcars)))
  expect_identical(team_eval(team, allgather(scaled), .ranks = 2), list(2 * mtcars$mpg))
  expect_identical(team_eval(team, if (is_root()) "only"), list("only", NULL, NULL))
  big <- sqrt(1:1e6)
  expect_identical(team_eval(team, big, big = big), rep(list(big), 3))
  expect_identical(unique(team_eval(team, .libPaths())), list(.libPaths()))
  expect_identical(team_eval(team, Sys.getenv("TUTTI_TEAM_SECRET"))[[1]], "")
  expect_false(mpi_info()$started)
  expect_output(print(team), "A team of 3 ranks on 1 node")
})

test_that("output, messages and warnings come back labelled, as they happen", {
  expect_output(
    team_eval(team, if (comm_rank() == 1) cat("one\ntwo")),
    "^\\[1\\] one\n\\[1\\] two$"
  )
  expect_warning(team_eval(team, if (comm_rank() == 2) warning("careful")), "^\\[2\\] careful")
  flag <- tempfile()
  withCallingHandlers(
    team_eval(team, flag = flag, {
      if (comm_rank() == 1) {
        message("waiting")
      }
      while (!file.exists(flag)) {
        Sys.sleep(0.01)
      }
    }),
    message = function(message) {
      writeLines(conditionMessage(message), flag)
      invokeRestart("muffleMessage")
    }
  )
  expect_identical(readLines(flag)[1], "[1] waiting")
})

test_that("an error is one condition, and the team lives on", {
  team_eval(team, {
    inner <- function() stop("broken")
    outer <- function() inner()
  })
  error <- expect_error(
    team_eval(team, if (is_root()) barrier() else outer()),
    "ranks 1, 2: broken",
    class = "tutti_rank_error"
  )
  expect_identical(
    error$tracebacks,
    list(
      `1` = c("outer()", "inner()", "stop(\"broken\")"),
      `2` = c("outer()", "inner()", "stop(\"broken\")")
    )
  )
  expect_error(team_eval(team, allreduce(seq_len(comm_rank()))), class = "tutti_mismatch")
  expect_error(team_eval(team, 1, .scatter = list(f = sum)), "must be a vector")
  expect_identical(team_eval(team, allreduce(is.function(outer)))[[1]], 3L)
})

test_that("an interrupt is safe while a rank is sending messages", {
  for (trial in 1:10) {
    seen <- 0
    # Outermost, as a handler that is running sees only the handlers around it.
    tryCatch(
      suppressMessages(withCallingHandlers(
        team_eval(
          team,
          repeat {
            message("again")
          }
        ),
        message = function(message) {
          if ((seen <<- seen + 1) == 20) tools::pskill(Sys.getpid(), tools::SIGINT)
        }
      )),
      interrupt = identity
    )
    expect_identical(suppressMessages(team_eval(team, allreduce(1L)))[[1]], 3L)
  }
})

test_that("a team is a parallel cluster", {
  offset <- 10
  parallel::clusterExport(team, "offset", environment())
  expect_identical(parallel::clusterEvalQ(team, allreduce(offset)), list(30, 30, 30))
  expect_identical(parallel::parLapply(team, 1:7, sqrt), lapply(1:7, sqrt))
  expect_error(parallel::parLapply(team, list(1, "a"), sqrt), "non-numeric")
  nap <- function(seconds) c(Sys.sleep(seconds), comm_rank())
  environment(nap) <- globalenv()
  workers <- unlist(parallel::parLapplyLB(team, c(1.5, rep(0, 20)), nap, chunk.size = 1))
  expect_identical(which(workers == 0), 1L)
  skip_if_not_installed("doParallel")
  doParallel::registerDoParallel(team)
  withr::defer(foreach::registerDoSEQ())
  expect_identical(foreach::`%dopar%`(foreach::foreach(i = 1:4, .combine = c), i^2), (1:4)^2)
})

test_that("a value that cannot travel is an error, and the team lives on", {
  deep <- Reduce(function(inner, i) list(inner), 1:1e5, NULL)
  expect_error(team_eval(team, NULL, deep = deep), "nested too deeply", class = "tutti_error")
  expect_error(
    suppressMessages(team_eval(
      team,
      Reduce(function(inner, i) list(inner), 1:1e5, NULL),
      .ranks = 1
    )),
    "rank 1.*nested too deeply",
    class = "tutti_rank_error"
  )
  expect_identical(team_eval(team, allreduce(1L))[[1]], length(team))
})

test_that("stopping is clean, and harmless twice", {
  small <- start_team(1)
  pid <- team_eval(small, Sys.getpid())[[1]]
  parallel::stopCluster(small)
  stop_team(small)
  expect_false(is_running(pid))
  expect_identical(small[[1]]$link$process$get_exit_status(), 0L)
  expect_error(team_eval(small, 1), "has stopped")
  expect_identical(spmd_eval(2, allreduce(x), x = 2), list(4, 4))
})

test_that("a dead rank quotes the launcher", {
  expect_error(
    spmd_eval(2, if (!is_root()) quit()),
    "rank has died.*rank 1",
    class = "tutti_rank_error"
  )
  expect_error(
    spmd_eval(2, if (is_root()) barrier() else tools::pskill(Sys.getpid(), 9)),
    "rank has died.*launcher said.*[Ss]ignal 9"
  )
})

test_that("strays neither block nor end the start-up, and the secret is in no command line", {
  stray <- script_of(
    attach = FALSE,
    quote({
      connect <- function() {
        socketConnection(
          "127.0.0.1",
          as.integer(commandArgs(TRUE)[1]),
          open = "a+b",
          blocking = TRUE
        )
      }
      silent <- replicate(70, connect(), simplify = FALSE)
      close(connect())
      serialize(list(type = "answer", padding = raw(100)), connect())
      file.create(commandArgs(TRUE)[2])
      Sys.sleep(5)
    })
  )
  launcher <- tempfile()
  ready <- tempfile()
  writeLines(
    c(
      "#!/bin/sh",
      "case \"$*\" in *$TUTTI_TEAM_SECRET*) exit 1 ;; esac",
      sprintf(
        "%s %s $(echo \"$*\" | sed 's/.*TUTTI_TEAM_PORT=//; s/ .*//') %s &",
        rscript,
        stray,
        ready
      ),
      sprintf("until [ -e %s ]; do sleep 0.1; done", ready),
      sprintf("exec %s \"$@\"", mpiexec(2)[1])
    ),
    launcher
  )
  Sys.chmod(launcher)
  guarded <- start_team(2, launcher = launcher, timeout = stretch(30))
  expect_identical(team_eval(guarded, comm_rank()), list(0L, 1L))
  stop_team(guarded)
})

test_that("no rank outlives a console that is killed", {
  pids <- tempfile()
  job(1, launcher = NULL, {
    team <- start_team(3)
    saveRDS(unlist(team_eval(team, Sys.getpid())), .(pids))
    team_eval(team, console = Sys.getpid(), {
      if (is_root()) {
        tools::pskill(console, tools::SIGKILL)
      }
      Sys.sleep(600)
    })
  })
  expect_true(eventually(!any(is_running(readRDS(pids)))))
})

test_that("Ctrl-C in a terminal returns the prompt, and says what became of the data", {
  console <- processx::process$new(
    file.path(R.home("bin"), "R"),
    c("--quiet", "--no-save", "--no-readline"),
    pty = TRUE
  )
  withr::defer(console$kill())
  screen <- ""
  shows <- function(pattern, seconds = 20) {
    eventually(grepl(pattern, screen <<- paste0(screen, console$read_output())), seconds)
  }
  type <- function(line) console$write_input(paste0(line, "\n"))
  type("library(tutti); team <- start_team(3); team_eval(team, kept <- 14)")
  type(
    "team_eval(team, { message('busy ', comm_rank()); if (is_root()) barrier() else repeat NULL })"
  )
  expect_true(shows("(busy \\d.*){3}"))
  console$write_input("\003")
  expect_true(shows("has kept its data.*> $", 2))
  type("team_eval(team, allreduce(kept))[[1]]")
  expect_true(shows("\\[1\\] 42"))
  type(
    "team_eval(team, if (is_root()) suspendInterrupts(c(message('deaf'), system('sleep 3'))))"
  )
  expect_true(shows("\\[0\\] deaf"))
  console$write_input("\003")
  expect_true(shows("did not stop, so the team is not back in step.*> $", 2))
  type("team_eval(team, allreduce(kept) + 1)[[1]]")
  expect_true(shows("\\[1\\] 43"))
})

test_that("starting a team draws no random number, and a deadlock costs it nothing", {
  withr::local_seed(1)
  before <- .Random.seed
  stop_team(start_team(1))
  expect_identical(.Random.seed, before)
  expect_error(team_eval(team, if (is_root()) sendrecv(NULL, NA, 1)), class = "tutti_mismatch")
  expect_identical(team_eval(team, allreduce(1L))[[1]], 3L)
})
