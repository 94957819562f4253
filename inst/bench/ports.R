# Programs of two packages that are built on pbdMPI, beside their ports to tutti in ports/. Each run
# is a new job that reads its shards, fits a model and saves the answer.
#
#   Rscript inst/bench/ports.R
#
# The environment may set:
#   BENCH_RANKS  the sizes of the jobs; 2,32 by default. On 1 rank only the arithmetic differs
#   BENCH_ROWS   how many rows all ranks have together, for a quick trial
#   BENCH_JOBS   how many jobs each side gets; 3 by default
#   BENCH_CSV    a file for the table

bench_file <- function(...) system.file("bench", ..., package = "tutti", mustWork = TRUE)

# The columns are correlated and the components overlap, so that neither fit converges before its
# last iteration. Rounding would otherwise decide when each side stops.
correlated_rows <- function(n, columns) {
  matrix(rnorm(n * columns), n) %*% chol(toeplitz(0.8^(seq_len(columns) - 1)))
}

from_optim <- function(fit) {
  # The count of gradients includes the one at the start.
  list(answer = list(fit$par, fit$value), iterations = fit$counts[["gradient"]] - 1L)
}

# `simulate()` gives the pooled `rows`, and anything else that every rank needs.
programs <- list(
  `logistic regression` = list(
    package = "kazaam",
    port = "logistic.R",
    n = 1e5,
    iterations = 50,
    simulate = function(n) {
      x <- cbind(1, correlated_rows(n, 9))
      y <- as.double(runif(n) < plogis(x %*% seq(-0.5, 0.5, length.out = 10)))
      list(rows = list(x = x, y = y))
    },
    tutti = function(x, y, iterations) from_optim(fit_logistic(x, y, iterations)),
    original = function(x, y, iterations) from_optim(logistic.fit(shaq(x), shaq(y), iterations))
  ),
  `Gaussian mixture` = list(
    package = "pmclust",
    port = "mixture.R",
    n = 1e5,
    iterations = 50,
    simulate = function(n) {
      centers <- matrix(rnorm(4 * 10, sd = 0.3), 4)
      x <- correlated_rows(n, 10) + centers[sample(4, n, replace = TRUE, prob = 1:4), ]
      list(rows = list(x = x), means = t(x[1:4, ]))
    },
    tutti = function(x, means, iterations) {
      fit <- fit_mixture(x, means, iterations)
      list(
        answer = c(fit[c("weights", "means", "log_likelihood")], fit$covariances),
        iterations = fit$iterations
      )
    },
    # pmclust() would also classify the rows twice, which is no part of the EM steps.
    original = function(x, means, iterations) {
      start <- set.global(ncol(means), x)
      start$MU <- means
      state <- .pmclustEnv
      # It stops after the first step beyond `max.iter`.
      state$CONTROL[c("max.iter", "rel.err", "debug")] <- list(iterations - 1, 0, 0)
      e.step(start)
      fit <- em.step(start)
      list(answer = c(fit[c("ETA", "MU", "logL")], fit$SIGMA), iterations = state$CHECK$iter)
    }
  )
)

# barrier(), finalize() and the fits are those of whichever package the job attaches.
fit_in_job <- function(program, side, folder) {
  if (side == "tutti") {
    library(tutti)
    source(bench_file("ports", program$port))
    rank <- comm_rank()
  } else {
    suppressMessages(library(program$package, character.only = TRUE))
    rank <- comm.rank()
  }
  input <- readRDS(file.path(folder, rank))
  barrier()
  started <- Sys.time()
  result <- do.call(program[[side]], c(input, iterations = program$iterations))
  barrier()
  result$fit <- as.double(Sys.time() - started, units = "secs")
  if (rank == 0) {
    saveRDS(result, file.path(folder, "result"))
  }
  invisible(finalize())
}

write_shards <- function(input, ranks, folder) {
  rows <- lapply(input$rows, as.matrix)
  shards <- parallel::splitIndices(nrow(rows$x), ranks)
  for (i in seq_len(ranks)) {
    shard <- lapply(rows, function(x) x[shards[[i]], , drop = FALSE])
    saveRDS(c(shard, input[names(input) != "rows"]), file.path(folder, i - 1), compress = FALSE)
  }
}

time_job <- function(side, name, ranks, folder) {
  yield <- if (ranks > 2) c("--mca", "mpi_yield_when_idle", "1")
  launcher <- c("300", "mpiexec", "--oversubscribe", yield, "-n", ranks)
  script <- c(file.path(R.home("bin"), "Rscript"), bench_file("ports.R"), name, side, folder)
  threads <- paste0(c("OMP", "OPENBLAS", "MKL", "BLIS"), "_NUM_THREADS")
  environment <- c("current", setNames(rep("1", length(threads)), threads))
  unlink(file.path(folder, "result"))
  started <- Sys.time()
  processx::run("timeout", c(launcher, script), env = environment, stderr = "")
  whole <- as.double(Sys.time() - started, units = "secs")
  c(readRDS(file.path(folder, "result")), whole = whole)
}

# The largest difference in any part of the answer, relative to the size of that part.
checked_difference <- function(name, port, original) {
  if (port$iterations != original$iterations) {
    stop(name, ": the port took ", port$iterations, " steps, the original ", original$iterations)
  }
  stopifnot(identical(unname(lengths(port$answer)), unname(lengths(original$answer))))
  relative <- function(a, b) max(abs(a - b)) / max(abs(b))
  difference <- max(mapply(relative, port$answer, original$answer))
  if (!isTRUE(difference < 1e-6)) {
    stop(name, ": the port's answer differs from the original's by ", signif(difference, 3))
  }
  difference
}

compare_program <- function(name, ranks) {
  program <- programs[[name]]
  n <- as.integer(Sys.getenv("BENCH_ROWS", program$n))
  folder <- tempfile("ports")
  dir.create(folder)
  on.exit(unlink(folder, recursive = TRUE))
  set.seed(1)
  write_shards(program$simulate(n), ranks, folder)
  runs <- replicate(as.integer(Sys.getenv("BENCH_JOBS", "3")), simplify = FALSE, {
    run <- sapply(c("tutti", "original"), time_job, name, ranks, folder, simplify = FALSE)
    c(run, difference = checked_difference(name, run$tutti, run$original))
  })
  of_runs <- function(...) vapply(runs, `[[`, 0, c(...))
  row <- function(label, part) {
    peer <- setNames(median(of_runs("original", part)), program$package)
    result_row(paste0(name, ", ", label), n, median(of_runs("tutti", part)), peer, target = 1)
  }
  cbind(
    rbind(row("whole program", "whole"), row("fit", "fit")),
    ranks,
    iterations = as.integer(runs[[1]]$tutti$iterations),
    difference = max(of_runs("difference"))
  )
}

compare_programs <- function() {
  source(bench_file("report.R"))
  packages <- vapply(programs, `[[`, "", "package")
  # Loading one would start MPI in this process.
  installed <- vapply(packages, function(name) nzchar(system.file(package = name)), NA)
  for (name in names(programs)[!installed]) {
    message("Leaving out the ", name, ": the package ", packages[[name]], " is not installed.")
  }
  stopifnot("There is no original to compare with." = any(installed))
  ranks <- as.integer(strsplit(Sys.getenv("BENCH_RANKS", "2,32"), ",")[[1]])
  cases <- expand.grid(name = names(programs)[installed], ranks = ranks, stringsAsFactors = FALSE)
  publish(do.call(rbind, Map(compare_program, cases$name, cases$ranks)))
}

arguments <- commandArgs(trailingOnly = TRUE)
if (length(arguments) > 0) {
  fit_in_job(programs[[arguments[[1]]]], arguments[[2]], arguments[[3]])
} else {
  compare_programs()
}
