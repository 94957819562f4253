# Each contender has a job of its own. All stay up, and take short turns, so that they meet the
# same machine.

build_reference <- function(folder) {
  flags <- system2(file.path(R.home("bin"), "R"), c("CMD", "config", "--cppflags"), stdout = TRUE)
  source <- system.file("bench", "reference.c", package = "tutti")
  include <- c("-I", system.file("include", package = "tutti"), strsplit(flags, " ")[[1]])
  processx::run(
    Sys.getenv("MPICC", "mpicc"),
    c("-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", include, source, "-o", "reference.so"),
    wd = folder
  )
}

start_job <- function(contender, launcher, ranks, arguments, folder) {
  pipes <- file.path(folder, paste(contender, seq_len(ranks) - 1))
  unlink(pipes)
  processx::run("mkfifo", pipes)
  rscript <- file.path(R.home("bin"), "Rscript")
  worker <- c(rscript, system.file("bench", "worker.R", package = "tutti"), contender, arguments)
  list(
    contender = contender,
    answers = paste(pipes, "answer"),
    # R's own connections are too few for a wide node.
    pipes = lapply(pipes, processx::conn_create_file, read = TRUE, write = TRUE),
    process = processx::process$new(
      "timeout",
      c("1800", launcher, contenders[[contender]]$flags, worker, folder),
      stdout = "|",
      stderr = "",
      env = c("current", BENCH_RANKS = ranks),
      cleanup_tree = TRUE
    )
  )
}

tell <- function(job, line) {
  for (pipe in job$pipes) {
    processx::conn_write(pipe, paste0(line, "\n"))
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
  job$process$wait(60000)
  lapply(job$pipes, close)
}
