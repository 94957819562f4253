# A team against a PSOCK cluster and mirai's daemons, of 2 workers where a case names no others.
#
#   Rscript inst/bench/console.R

library(tutti)
source(system.file("bench", "report.R", package = "tutti"))

# Each rank's sums and counts for one k-means step. Its rows are `x`, in its global environment.
totals_of <- function(centers) {
  x <- get("x", globalenv())
  nearest <- max.col(x %*% t(centers) - rep(rowSums(centers^2) / 2, each = nrow(x)), "first")
  rowsum(cbind(x, 1), nearest)
}
x <- matrix(rnorm(2000 * 10), ncol = 10)
centers <- matrix(rnorm(50), 5)

halves <- function(rows) {
  lapply(parallel::splitIndices(nrow(rows), 2), function(part) rows[part, , drop = FALSE])
}
keep <- function(value) {
  assign("value", value, globalenv())
  NULL
}

contenders <- list(
  tutti = list(
    start = start_team,
    stop = stop_team,
    prepare = function(team) team_eval(team, NULL, x = x, totals_of = totals_of),
    empty = function(team) team_eval(team, NULL),
    step = function(team) {
      team_eval(team, allreduce(totals_of(centers)), centers = centers, .ranks = 0)
    },
    send = function(team, value) team_eval(team, NULL, value = value),
    scatter = function(team, value) team_eval(team, NULL, .scatter = list(value = value)),
    fetch = function(team) team_eval(team, value),
    map = function(team, value) parallel::parLapply(team, value, exp)
  ),
  PSOCK = list(
    start = function(n) parallel::makeCluster(n, useXDR = FALSE, socketOptions = "no-delay"),
    stop = parallel::stopCluster,
    prepare = function(cl) parallel::clusterExport(cl, c("x", "totals_of", "keep")),
    empty = function(cl) parallel::clusterEvalQ(cl, NULL),
    step = function(cl) Reduce(`+`, parallel::clusterCall(cl, "totals_of", centers)),
    send = function(cl, value) parallel::clusterExport(cl, "value", environment()),
    scatter = function(cl, value) parallel::clusterApply(cl, halves(value), "keep"),
    fetch = function(cl) parallel::clusterEvalQ(cl, value),
    map = function(cl, value) parallel::parLapply(cl, value, exp)
  ),
  mirai = list(
    start = function(n) mirai::daemons(n),
    stop = function(daemons) mirai::daemons(0),
    prepare = function(daemons) mirai::everywhere(NULL, x = x, totals_of = totals_of)[],
    empty = function(daemons) mirai::everywhere(NULL)[],
    step = function(daemons) {
      Reduce(`+`, mirai::everywhere(totals_of(centers), centers = centers)[])
    },
    send = function(daemons, value) mirai::everywhere(NULL, value = value)[],
    fetch = function(daemons) mirai::everywhere(value)[]
  )
)

compare <- function(case, n, action, ..., times = 1, target = 2) {
  able <- names(Filter(function(contender) action %in% names(contender), contenders))
  seconds <- take_turns(
    times,
    sapply(able, function(name) {
      function() contenders[[name]][[action]](workers[[name]], ...)
    })
  )
  result_row(case, n, seconds[[1]], seconds[-1], target)
}

starts <- take_turns(
  1,
  rounds = 3,
  lapply(contenders, function(contender) {
    function() {
      own <- contender$start(2)
      contender$empty(own)
      contender$stop(own)
    }
  })
)
rows <- list(result_row("team: start, call and stop", 0, starts[[1]], starts[-1], target = 1))

start_all <- function(n) {
  lapply(contenders, function(contender) {
    own <- contender$start(n)
    contender$prepare(own)
    own
  })
}

workers <- start_all(2)
rows <- c(
  rows,
  list(
    compare("team: empty call", 0, "empty", times = 300, target = 1),
    compare("team: k-means step", nrow(x), "step", times = 100, target = 1.5)
  )
)
for (n in c(37, 300007)) {
  frame <- data.frame(a = runif(n), b = sample(n), s = sample(month.name, n, TRUE))
  times <- if (n < 100) 100 else 2
  target <- if (n < 100) 1 else 2
  rows <- c(
    rows,
    list(
      compare("team: send a data frame", n, "send", frame, times = times, target = target),
      compare("team: fetch a data frame", n, "fetch", times = times, target = target),
      compare("team: scatter a data frame", n, "scatter", frame, times = times, target = target),
      compare("team: parLapply", n, "map", frame$a, times = times, target = target)
    )
  )
}

stop_all <- function() Map(function(contender, own) contender$stop(own), contenders, workers)
invisible(stop_all())
workers <- start_all(4)
large <- matrix(runif(62.5e6), ncol = 100)
rows <- c(rows, list(compare("team: send 500 MB to 4 ranks", length(large), "send", large)))
invisible(stop_all())
workers <- start_all(16)
rows <- c(
  rows,
  list(
    compare("team of 16: empty call", 0, "empty", times = 50, target = 1),
    compare("team of 16: send a data frame", 37, "send", frame[1:37, ], times = 50, target = 1),
    compare("team of 16: k-means step", nrow(x), "step", times = 20, target = 1.5)
  )
)
invisible(stop_all())
publish(do.call(rbind, rows))
