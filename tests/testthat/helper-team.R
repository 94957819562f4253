# A team that lasts for the calling file or test.
local_team <- function(n, ..., env = parent.frame()) {
  skip_on_cran()
  mpiexec(n)
  withr::local_envvar(job_env, .local_envir = env)
  team <- start_team(n, ...)
  withr::defer(stop_team(team), env)
  team
}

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

# So that sending it does not send the test's own environment.
global <- function(f) `environment<-`(f, globalenv())

# Holds up a rank until the file exists.
wait_for <- global(function(flag) {
  while (!file.exists(flag)) {
    Sys.sleep(0.01)
  }
})

expect_in_step <- function(team) {
  expect_identical(team_eval(team, allreduce(1L)), rep(list(length(team)), length(team)))
}

# Says the same at the console and in a launched job, given as many ranks.
manager_script <- function(n = NULL) {
  script_of(quote({
    set.seed(1)
    stale <- 1
    invisible(allreduce(comm_size()))
    team <- tryCatch(start_team(.(n)), condition = function(condition) cat("left\n"))
    say <- function(...) cat("said", unlist(list(...)), "\n")
    say(comm_size(), allreduce(5), team_eval(team, c(comm_rank(), comm_size(), allreduce(1))))
    say(team_eval(team, c(exists("stale"), anyDuplicated(allgather(runif(1))))))
    say(capture.output(team_eval(team, if (comm_rank() == 2) cat("printed\n") else invisible())))
    say(tryCatch(
      team_eval(team, if (comm_rank() == 1) stop("bug") else barrier()),
      error = conditionMessage
    ))
    say(tryCatch(team_eval(team, if (is_root()) sendrecv(NULL, NA, 1)), error = conditionMessage))
    say(tryCatch(
      parallel::clusterEvalQ(team, if (is_root()) barrier() else stop("bug")),
      error = conditionMessage
    ))
    big <- sqrt(1:1e6)
    say(identical(
      team_eval(team, sendrecv(big, (comm_rank() + 1) %% 3, (comm_rank() - 1) %% 3), big),
      list(big, big, big)
    ))
    say(sum(unlist(parallel::clusterApplyLB(team, 1:100, identity))))
    stop_team(team)
    stopped <- team
    team <- start_team(.(n))
    stop_team(stopped)
    say(await(team_eval(team, exists("big"), .wait = FALSE)))
  }))
}

said_in <- function(job) {
  expect_success_of(job)
  grep("^(said|left|  rank 0)", strsplit(job$output, "\n")[[1]], value = TRUE)
}
