# Each contender has a job of its own. All stay up, and take short turns, so that they meet the
# same machine.

build_reference <- function(folder) {
  flags <- system2(file.path(R.home("bin"), "R"), c("CMD", "config", "--cppflags"), stdout = TRUE)
  sources <- system.file("bench", c("reference.c", "floor.c"), package = "tutti")
  include <- c("-I", system.file("include", package = "tutti"), strsplit(flags, " ")[[1]])
  processx::run(
    Sys.getenv("MPICC", "mpicc"),
    c("-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", include, sources, "-o", "reference.so"),
    wd = folder
  )
}

# Otherwise glibc gives R's garbage back to the system in some jobs and keeps it in others, by the
# luck of what lies at the top of the heap, and that changes a call's time by up to 3 times.
steady_heap <- c(MALLOC_TRIM_THRESHOLD_ = "2000000000", MALLOC_MMAP_THRESHOLD_ = "33554432")

start_job <- function(contender, launcher, ranks, arguments, folder) {
  pipes <- file.path(folder, paste(contender, seq_len(ranks) - 1))
  rscript <- file.path(R.home("bin"), "Rscript")
  worker <- c(rscript, system.file("bench", "worker.R", package = "tutti"), contender, arguments)
  list(
    contender = contender,
    answers = paste(pipes, "answer"),
    pipes = lapply(pipes, fifo, "w+", blocking = TRUE),
    process = processx::process$new(
      "timeout",
      c("1800", launcher, contenders[[contender]]$flags, worker, folder),
      stdout = "|",
      stderr = "",
      env = c(
        "current",
        BENCH_RANKS = ranks,
        if (Sys.getenv("BENCH_HEAP") != "default") steady_heap
      ),
      cleanup_tree = TRUE
    )
  )
}

tell <- function(job, line) {
  for (pipe in job$pipes) {
    writeLines(line, pipe)
  }
}

# A row of numbers from each rank.
take_turn <- function(job, cell, form, count, times) {
  tell(job, sprintf("%d %d %d %.0f", cell, form, count, times))
  done <- 0
  while (done < length(job$pipes)) {
    job$process$poll_io(1000)
    done <- done + length(job$process$read_output_lines())
    if (!job$process$is_alive()) {
      stop("The job of ", job$contender, " has failed in ", cells[[cell]]$name, ".")
    }
  }
  do.call(rbind, lapply(job$answers, readRDS))
}

stop_job <- function(job) {
  tell(job, "")
  job$process$wait(10000)
  lapply(job$pipes, close)
}
