# Extracted from test-team.R:207

# setup ------------------------------------------------------------------------
library(testthat)
test_env <- simulate_test_env(package = "tutti", path = "..")
attach(test_env, warn.conflicts = FALSE)

# prequel ----------------------------------------------------------------------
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

# test -------------------------------------------------------------------------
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
