# Saving 1 GiB a rank, against a plain write and sync of as many bytes by dd.
#
#   mpiexec -n 2 Rscript inst/bench/checkpoint.R FOLDER
library(tutti)

folder <- on_root(tempfile("bench", commandArgs(trailingOnly = TRUE)))
state <- runif(2^27)
seconds <- function(code) {
  barrier()
  allreduce(system.time(code, gcFirst = FALSE)[["elapsed"]], max)
}
times <- replicate(5, {
  saving <- seconds(checkpoint(state, folder))
  plain <- shQuote(paste0("of=", file.path(folder, comm_rank())))
  writing <- seconds(system2(
    "dd",
    c("if=/dev/zero", plain, "bs=1M count=1024 conv=fsync status=none")
  ))
  on_root(unlink(folder, recursive = TRUE))
  c(checkpoint = saving, plain = writing)
})
medians <- apply(times, 1, median)
print_root(round(c(medians, ratio = medians[[1]] / medians[[2]]), 2))
