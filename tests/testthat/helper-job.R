# Starts real jobs, each under a time limit.

rscript <- file.path(R.home("bin"), "Rscript")

# Sanitizers and emulators need longer.
stretch <- function(seconds) seconds * as.numeric(Sys.getenv("TUTTI_TEST_SLOWDOWN", "1"))

job_env <- c(
  R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep),
  R_TESTS = "",
  OMPI_ALLOW_RUN_AS_ROOT = "1",
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM = "1",
  OMPI_MCA_rmaps_base_oversubscribe = "1",
  PRTE_MCA_rmaps_default_mapping_policy = ":oversubscribe",
  OMPI_MCA_btl_tcp_if_include = "lo",
  OMPI_MCA_oob_tcp_if_include = "lo"
)

mpiexec <- function(n) {
  launcher <- Sys.getenv("TUTTI_MPIEXEC", "mpiexec")
  skip_if(!nzchar(Sys.which(launcher)), "mpiexec is not installed")
  skip_if(mpi_info()$library == "none", "tutti was installed without MPI")
  if (n > 2) {
    skip_on_cran()
  }
  c(launcher, "-n", n)
}

# An aborting launcher may write any bytes, so its output goes through files.
read_text <- function(path) {
  bytes <- readBin(path, "raw", file.size(path))
  iconv(rawToChar(bytes[bytes != 0]), "UTF-8", "UTF-8", sub = "")
}

# Runs a command. Its `output` is all of `stdout` and then all of `stderr`.
run <- function(command, env = character(), limit = 120, wd = NULL) {
  skip_if_not_installed("processx")
  streams <- tempfile(c("stdout", "stderr"))
  on.exit(unlink(streams))
  started <- Sys.time()
  result <- processx::run(
    "timeout",
    c("--kill-after=5", stretch(limit), command),
    env = c("current", job_env[setdiff(names(job_env), names(env))], env),
    wd = wd,
    error_on_status = FALSE,
    stdout = streams[[1]],
    stderr = streams[[2]]
  )
  result[c("stdout", "stderr")] <- lapply(streams, read_text)
  output <- paste0(result$stdout, result$stderr)
  if (result$status == 124L) {
    stop("The job did not end in time:\n", output)
  }
  list(
    status = result$status,
    stdout = result$stdout,
    stderr = result$stderr,
    output = output,
    seconds = as.double(Sys.time() - started, units = "secs")
  )
}

# Writes code to a script, after library(tutti) unless `attach` is FALSE. `.(x)` inserts a value.
script_of <- function(code, env = parent.frame(), attach = TRUE) {
  code <- do.call(bquote, list(code, env))
  steps <- if (identical(code[[1]], quote(`{`))) as.list(code)[-1] else list(code)
  path <- tempfile("job", fileext = ".R")
  writeLines(c(if (attach) "library(tutti)", unlist(lapply(steps, deparse))), path)
  path
}

job <- function(n, code, env = character(), launcher = mpiexec(n), attach = TRUE, limit = 60) {
  run(c(launcher, rscript, script_of(substitute(code), parent.frame(), attach)), env, limit)
}

expect_success_of <- function(job) expect(job$status == 0L, paste("The job failed:\n", job$output))

expect_failure_of <- function(job, pattern) {
  expect(job$status != 0L, paste("The job succeeded:\n", job$output))
  expect_match(job$output, pattern)
}

# On a busy machine a launcher adds warnings to `stderr`, so only `stdout` can be compared whole.
printed_by <- function(job) {
  expect_success_of(job)
  job$stdout
}

numbers_from <- function(job, count = 1) {
  numbers <- scan(text = printed_by(job), quiet = TRUE)
  expect_length(numbers, count)
  numbers
}

# Open MPI starts its own lines with "[host:pid]", and its event library with "[warn]".
expect_prints_only <- function(job, text) {
  expect_identical(printed_by(job), text)
  expect_identical(gsub("(?m)^\\[(\\S+:\\d+|warn)\\] .*\n", "", job$stderr, perl = TRUE), "")
}

times_in <- function(job, pattern) sum(gregexpr(pattern, job$output, perl = TRUE)[[1]] > 0)

# Runs the cases in ranks/ on every rank of one job, and reports each case as a test.
test_on_ranks <- function(label, n, files, env = character(), launcher = mpiexec(n)) {
  if (!grepl(Sys.getenv("TUTTI_TEST_LAYOUTS"), label)) {
    return()
  }
  folder <- tempfile("ranks")
  dir.create(folder)
  results <- NULL
  test_that(paste(label, "runs to its end"), {
    scripts <- normalizePath(test_path("ranks", paste0(c("harness", files), ".R")))
    env <- c(env, TUTTI_TIMEOUT = stretch(60))
    expect_success_of(run(c(launcher, rscript, scripts[1], folder, scripts[-1]), env, limit = 600))
    results <<- lapply(file.path(folder, seq_len(n) - 1L), readRDS)
  })
  for (case in names(results[[1]])) {
    test_that(paste0(label, ": ", case), {
      outcomes <- lapply(results, `[[`, case)
      if (!is.null(outcomes[[1]]$skipped)) {
        skip(outcomes[[1]]$skipped)
      }
      failures <- unlist(Map(
        function(outcome, rank) sprintf("rank %d: %s", rank, head(outcome$failures, 3)),
        outcomes,
        seq_len(n) - 1L
      ))
      expect(length(failures) == 0L, paste(head(failures, 6), collapse = "\n"))
      expect_gt(sum(vapply(outcomes, `[[`, 0, "checks")), 0)
    })
  }
}

value_files <- c(
  "reduce",
  "reduce-objects",
  "join",
  "move",
  "summaries",
  "differing",
  "async",
  "errors",
  "comm",
  "script",
  "loops",
  "checkpoints",
  "leaving",
  "jumps",
  "references"
)

# Those that take every route through the core. The others add only R's work on top.
moving_files <- c("reduce", "join", "move", "async", "leaving")

nodes <- function(labels) c(TUTTI_NODES = paste(labels, collapse = ","))

plain_path <- c(TUTTI_SHARED_MEMORY = "false")

example_file <- function(name) system.file("examples", name, package = "tutti")

# A script from the checkout's tools/, which all need root for their namespaces.
tool <- function(name) {
  path <- file.path(Sys.getenv("TUTTI_TOOLS"), name)
  skip_if_not(file.exists(path), "TUTTI_TOOLS does not name a checkout's tools folder")
  skip_if_not(Sys.info()[["effective_user"]] == "root", "namespaces need root")
  path
}

on_hosts <- function(placement, ...) c(tool("hosts"), ..., paste(placement, collapse = ","))

in_slurm <- function(shell) {
  slurm <- tool("slurm")
  skip_if(!nzchar(Sys.which("slurmctld")), "Slurm is not installed")
  run(
    c(slurm, "bash", "-c", shell),
    c(PATH = paste(R.home("bin"), Sys.getenv("PATH"), sep = ":")),
    wd = tempdir()
  )
}
