# spmd_lapply() on uneven and on tiny tasks, or pbdMPI's task.pull() on the tiny ones.
#
#   mpiexec -n 2 Rscript inst/bench/tasks.R tutti|pbdMPI

tiny <- seq_len(1e5)
if (commandArgs(trailingOnly = TRUE) == "pbdMPI") {
  pbdMPI::barrier()
  taken <- system.time(pbdMPI::task.pull(tiny, function(i) i + 1, bcast = TRUE))
  pbdMPI::comm.cat("task.pull, 1e5 tiny tasks:", taken[["elapsed"]], "s\n", quiet = TRUE)
  pbdMPI::finalize()
} else {
  library(tutti)
  set.seed(1)
  naps <- rexp(100, 1 / 0.04)
  barrier()
  uneven <- system.time(spmd_lapply(naps, Sys.sleep, .progress = FALSE))[["elapsed"]]
  cat_root(
    "100 uneven tasks:",
    round(uneven / (sum(naps) / comm_size()), 3),
    "times the ideal time\n"
  )
  taken <- system.time(spmd_lapply(tiny, function(i) i + 1, .progress = FALSE))
  cat_root("spmd_lapply, 1e5 tiny tasks:", taken[["elapsed"]], "s\n")
}
