# Compares a team with a PSOCK cluster and with mirai's daemons.
#
#   Rscript inst/bench/console.R
library(tutti)

seconds <- function(code, times = 1) {
  run <- eval(call("function", NULL, substitute(code)), parent.frame())
  median(replicate(
    5,
    system.time(
      for (i in seq_len(times)) {
        run()
      },
      gcFirst = FALSE
    )[["elapsed"]]
  )) /
    times
}

# Each rank's sums and counts for one k-means step. Its rows are `x`, in its global environment.
totals_of <- function(centers) {
  x <- get("x", globalenv())
  nearest <- max.col(x %*% t(centers) - rep(rowSums(centers^2) / 2, each = nrow(x)), "first")
  rowsum(cbind(x, 1), nearest)
}
make_rows <- quote(x <- matrix(rnorm(2000 * 10), ncol = 10))
centers <- matrix(rnorm(50), 5)

contenders <- list(
  tutti = list(
    start = start_team,
    stop = stop_team,
    empty = function(team) team_eval(team, NULL),
    send = function(team, value) team_eval(team, invisible(), value = value),
    prepare = function(team) eval(bquote(team_eval(team, .(make_rows), totals_of = totals_of))),
    step = function(team) {
      team_eval(team, allreduce(totals_of(centers)), centers = centers, .ranks = 0)
    }
  ),
  PSOCK = list(
    start = function(n) parallel::makeCluster(n, useXDR = FALSE, socketOptions = "no-delay"),
    stop = parallel::stopCluster,
    empty = function(cl) parallel::clusterEvalQ(cl, NULL),
    send = function(cl, value) parallel::clusterExport(cl, "value", environment()),
    prepare = function(cl) {
      parallel::clusterExport(cl, "totals_of")
      parallel::clusterCall(cl, eval, make_rows, globalenv())
    },
    step = function(cl) Reduce(`+`, parallel::clusterCall(cl, "totals_of", centers))
  ),
  mirai = list(
    start = function(n) mirai::daemons(n),
    stop = function(daemons) mirai::daemons(0),
    empty = function(daemons) mirai::everywhere(NULL)[],
    send = function(daemons, value) mirai::everywhere(NULL, value = value)[],
    prepare = function(daemons) {
      mirai::everywhere(
        eval(make_rows, globalenv()),
        make_rows = make_rows,
        totals_of = totals_of
      )[]
    },
    step = function(daemons) Reduce(`+`, mirai::everywhere(totals_of(centers), centers = centers)[])
  )
)

matrix_500mb <- matrix(runif(62.5e6), ncol = 100)
times <- sapply(contenders, function(contender) {
  start <- system.time(workers <- contender$start(2))[["elapsed"]]
  contender$prepare(workers)
  small <- c(
    empty = seconds(contender$empty(workers), 300),
    step = seconds(contender$step(workers), 100)
  )
  contender$stop(workers)
  workers <- contender$start(4)
  on.exit(contender$stop(workers))
  1000 * c(start = start, small, send_500mb = seconds(contender$send(workers, matrix_500mb)))
})
cat("Milliseconds, and the ratio of the faster peer to tutti:\n")
print(signif(cbind(times, ratio = apply(times[, -1], 1, min) / times[, 1]), 3))
