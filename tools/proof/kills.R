# Kills a job again and again while it writes checkpoints. Every restart must resume from a state
# and a random stream that an undisturbed run also passes through. Argument: a count of kills.

count <- as.integer(commandArgs(trailingOnly = TRUE))
folder <- tempfile("kills")
dir.create(folder)
script <- file.path(folder, "job.R")
writeLines(
  deparse(quote({
    library(tutti)
    folder <- commandArgs(trailingOnly = TRUE)
    advance <- function(state) list(step = state$step + 1, x = allreduce(state$x / 3) + runif(5e4))
    start <- function() {
      set_rank_seed(1)
      list(step = 0, x = 0)
    }
    saved <- file.path(folder, "saved")
    state <- withCallingHandlers(resume(saved, start()), message = function(damage) stop(damage))
    resumed <- list(state, .Random.seed)
    replayed <- start()
    while (replayed$step < state$step) {
      replayed <- advance(replayed)
    }
    stopifnot(identical(resumed, list(replayed, .Random.seed)))
    pids <- allgather(Sys.getpid())
    if (is_root()) {
      cat("resumed", state$step, pids, "\n")
    }
    repeat {
      state <- advance(state)
      checkpoint(state, saved)
    }
  })),
  script
)

set.seed(1)
step <- 0
drafts <- 0
for (kill in 0:count) {
  job <- processx::process$new(
    "timeout",
    c("120", "mpiexec", "-n", "2", file.path(R.home("bin"), "Rscript"), script, folder),
    stdout = "|",
    stderr = file.path(folder, "errors")
  )
  while (length(line <- job$read_output_lines()) == 0 && job$is_alive()) {
    job$poll_io(1000)
  }
  if (!isTRUE(startsWith(line[1], "resumed"))) {
    stop(paste(readLines(file.path(folder, "errors")), collapse = "\n"))
  }
  numbers <- scan(text = sub("resumed", "", line[1]), quiet = TRUE)
  stopifnot(numbers[1] >= step)
  step <- numbers[1]
  Sys.sleep(runif(1, 0, 0.06))
  tools::pskill(numbers[-1][sample(2, sample(2, 1))], tools::SIGKILL)
  job$wait()
  drafts <- drafts + (length(list.files(file.path(folder, "saved"), "draft")) > 0)
}
stopifnot(step > 0)
cat(count, "kills,", drafts, "of which left a draft; every restart matched, up to step", step, "\n")
