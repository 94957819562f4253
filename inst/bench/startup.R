# From `mpiexec` to the end of a job that sums one number over 2 ranks; and the first ten calls of
# a new job.
#
#   Rscript inst/bench/startup.R

source(system.file("bench", "report.R", package = "tutti"))

scripts <- c(
  tutti = "library(tutti); y <- allreduce(1)",
  pbdMPI = "suppressMessages(library(pbdMPI)); y <- allreduce(1); finalize()",
  Rmpi = "library(Rmpi); y <- mpi.allreduce(1, comm = 0); mpi.quit()"
)
run <- function(script, ranks = 2) {
  launcher <- c("120", "mpiexec", "--oversubscribe", "-n", ranks)
  processx::run("timeout", c(launcher, file.path(R.home("bin"), "Rscript"), "-e", script))$stdout
}

seconds <- take_turns(1, rounds = 9, lapply(scripts, function(script) function() run(script)))

first_ten <- function(ranks, n) {
  template <- paste(
    "%s; x <- runif(%d); %s; started <- Sys.time(); for (i in 1:10) y <- %s; %3$s;",
    "cat(paste(difftime(Sys.time(), started, units = 'secs'), '')); %s"
  )
  scripts <- sprintf(
    template,
    c("library(tutti)", "library(Rmpi)"),
    n,
    c("barrier()", "invisible(mpi.barrier(0))"),
    c("allreduce(x)", "mpi.allreduce(x, comm = 0)"),
    c("finalize()", "mpi.quit()")
  )
  longest <- function(script) max(scan(text = run(script, ranks), quiet = TRUE))
  seconds <- apply(replicate(5, vapply(scripts, longest, 0)), 1, median)
  name <- sprintf("first ten allreduce, %d ranks", ranks)
  result_row(name, n, seconds[[1]], c(Rmpi = seconds[[2]]), target = 1)
}

publish(rbind(
  result_row("start-up to the first result", 1, seconds[[1]], seconds[-1], target = 1),
  first_ten(2, 2^19),
  first_ten(2, 5e6),
  first_ten(16, 2^19)
))
