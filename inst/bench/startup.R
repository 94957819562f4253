# From `mpiexec` to the end of a job that sums one number over 2 ranks.
#
#   Rscript inst/bench/startup.R

source(system.file("bench", "report.R", package = "tutti"))

scripts <- c(
  tutti = "library(tutti); y <- allreduce(1)",
  pbdMPI = "suppressMessages(library(pbdMPI)); y <- allreduce(1); finalize()",
  Rmpi = "library(Rmpi); y <- mpi.allreduce(1, comm = 0); mpi.quit()"
)
seconds <- take_turns(
  1,
  rounds = 9,
  lapply(scripts, function(script) {
    rscript <- file.path(R.home("bin"), "Rscript")
    function() processx::run("timeout", c("60", "mpiexec", "-n", "2", rscript, "-e", script))
  })
)
publish(result_row("start-up to the first result", 1, seconds[[1]], seconds[-1], target = 1))
