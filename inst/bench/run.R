# Compares the installed tutti with its peers, and prints how many times faster it is.
#
#   Rscript inst/bench/run.R SUITE [PATTERN]
#
# SUITE is a file in suites/, and PATTERN selects its cells. The environment may set:
#   BENCH_RANKS   how many ranks; 2 by default
#   BENCH_HOSTS   instead, the host of each rank, as 0,1,0,1. Needs root, in a checkout
#   BENCH_ROUNDS  how many turns each form gets; 5 by default
#   BENCH_JOBS    how many jobs each contender gets; 3 by default
#   BENCH_CSV     a file for the table

for (file in c("cell.R", "contenders.R", "jobs.R", "report.R")) {
  source(system.file("bench", file, package = "tutti", mustWork = TRUE))
}
arguments <- c(commandArgs(trailingOnly = TRUE), ".")[1:2]
host_of <- strsplit(Sys.getenv("BENCH_HOSTS"), ",")[[1]]
on_hosts <- length(host_of) > 0
ranks <- if (on_hosts) length(host_of) else as.integer(Sys.getenv("BENCH_RANKS", "2"))
# A turn must outlast the time that all ranks take to leave a barrier.
turn_seconds <- 0.03 * max(ranks / 8, 1)

# Seconds per call, and the bytes that each host sends. On a limited link, calls in a loop would
# overlap, so each stands between barriers there.
measure <- function(entry, times) {
  count <- if (on_hosts) min(times, 50) else 1
  rows <- take_turn(jobs[[entry$contender]], entry$cell, entry$form, count, times / count)
  spans <- rows[, -(1:3), drop = FALSE]
  elapsed <- apply(spans, 2, max)[c(FALSE, TRUE)] - apply(spans, 2, min)[c(TRUE, FALSE)]
  seconds <- if (any(rows[, 2] > 0)) max(rows[, 2]) / count else median(elapsed) - max(rows[, 1])
  list(
    seconds = seconds * count / times,
    wall = sum(elapsed),
    sent = if (on_hosts) tapply(rows[, 3], host_of, max) / times
  )
}

# Finds how many calls fill a turn, which also warms the heap up.
calibrate <- function(entry) {
  times <- 1
  repeat {
    turn <- measure(entry, times)
    if (turn$wall > turn_seconds / 2 || (on_hosts && times == 50)) {
      break
    }
    times <- ceiling(times * min(max(turn_seconds / turn$wall, 2), 20))
    times <- if (on_hosts) min(times, 50) else times
  }
  # A few calls in a row, so that each turn pays for its share of garbage collections.
  entry$times <- if (on_hosts) times else max(times, if (turn$wall < 0.1) 3)
  entry$best <- turn$seconds
  entry
}

# Leaves out a peer's form whose result is not tutti's: some two-stage gathers misorder ranks that
# are placed round-robin.
with_same_result <- function(entries, cell) {
  prints <- lapply(entries, function(entry) {
    take_turn(jobs[[entry$contender]], entry$cell, entry$form, 0, 0)[, 1]
  })
  if (entries[[1]]$side == "tutti") {
    expected[[entries[[1]]$cell]] <<- prints[[1]]
  }
  right <- expected[[entries[[1]]$cell]]
  has_result <- right != 0
  sides <- vapply(entries, `[[`, "", "side")
  differs <- sides == "peer" &
    vapply(prints, FUN.VALUE = NA, function(print) {
      !isTRUE(all.equal(print[has_result], right[has_result], tolerance = 1e-6))
    })
  for (entry in entries[differs]) {
    message(entry$contender, " gives another result in ", cell$name, " ", cell$n, ".")
  }
  entries[!differs]
}

time_cell <- function(index) {
  cell <- cells[[index]]
  entries <- for_each(contender = names(jobs), function(contender) {
    side <- if (contender == "tutti") contender else "peer"
    lapply(seq_along(cell$forms[[contenders[[contender]]$forms]]), function(form) {
      list(contender = contender, side = side, cell = index, form = form)
    })
  })
  entries <- lapply(with_same_result(entries, cell), calibrate)
  for (round in seq_len(as.integer(Sys.getenv("BENCH_ROUNDS", "5")))) {
    # Forms that are far behind the best of their side drop out.
    best <- vapply(entries, `[[`, 0, "best")
    leading <- ave(best, vapply(entries, `[[`, "", "side"), FUN = min)
    entries <- lapply(entries[best <= leading + abs(leading) * 2 / round], function(entry) {
      turn <- measure(entry, entry$times)
      entry$seconds <- c(entry$seconds, turn$seconds)
      modifyList(entry, list(best = min(entry$best, turn$seconds), sent = turn$sent))
    })
  }
  entries
}

time_cells <- function(entrants) {
  jobs <<- sapply(entrants, start_job, launcher, ranks, arguments, tempdir(), simplify = FALSE)
  on.exit(lapply(jobs, stop_job))
  lapply(seq_along(cells), time_cell)
}

# The jobs of a wide node do not fit in memory together.
run_jobs <- function() {
  groups <- if (ranks > 32) as.list(entrants) else list(entrants)
  entries <- do.call(Map, c(c, lapply(groups, time_cells)))
  Map(cell_row, cells, entries, list(host_of))
}

cells <- load_cells(arguments[[1]], arguments[[2]])
has_forms <- function(contender) any(lengths(lapply(cells, `[[`, c("forms", contender$forms))) > 0)
# Both peers' typed calls are the same calls of MPI, so on a wide node Rmpi's stand for them.
left_out <- c(if (!on_hosts) "han", if (ranks > 32) "pbdMPI")
entrants <- setdiff(names(Filter(has_forms, contenders)), left_out)
launcher <- if (on_hosts) {
  c("tools/hosts", "--rate", "1gbit", Sys.getenv("BENCH_HOSTS"))
} else {
  c("mpiexec", "--oversubscribe", "-n", ranks)
}
invisible(build_reference(tempdir()))
expected <- list()
jobs <- NULL
runs <- replicate(as.integer(Sys.getenv("BENCH_JOBS", "3")), run_jobs(), simplify = FALSE)
publish(do.call(rbind, do.call(Map, c(median_row, runs))))
