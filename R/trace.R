#' Trace the collectives of some code
#'
#' Evaluates `expr` on every rank, and records each call of tutti that communicates. A function that
#' takes several steps has a row for each. Times are in seconds, from a barrier before `expr`. With
#' no trace on, recording costs one test of a flag.
#'
#' A call's time is split into three phases:
#' * `wait`: meeting the other ranks. For a small call between nodes this includes the network's
#'   latency.
#' * `network`: during a large transfer between nodes, having nothing to do.
#' * `node`: the rest, which is allocating, copying and combining.
#'
#' @param expr An expression: the code to trace. Its value is dropped.
#' @param file `NULL` or a string: a path to which rank 0 writes the trace as Chrome trace JSON, for
#'   Perfetto and other viewers.
#' @param x,object A trace from `with_trace()`, to plot or to summarize.
#' @param ... For `plot()`, graphical parameters; otherwise unused.
#' @inheritParams comm_world
#' @return On every rank, a data frame with a row per call and rank: `rank`, `call`, `start`,
#'   `duration`, `bytes` (that the rank contributed), `wait`, `node` and `network`.
#'
#'   `summary()` gives a list that prints as a report: `slowest`, the rank that computes longest;
#'   `waiting`, the fraction of all ranks' time spent waiting; and totals `by_rank` and `by_call`.
#'   `plot()` draws a timeline for each rank.
#' @examples
#' trace <- with_trace(for (i in 1:5) {
#'   Sys.sleep(0.01 * comm_rank())
#'   allreduce(runif(1e5))
#' })
#' print_root(summary(trace))
#' if (is_root()) plot(trace)
#' @export
with_trace <- function(expr, file = NULL, comm = comm_world()) {
  collective("with_trace", comm, function(comm) record_trace(expr, file, comm))
}

record_trace <- function(expr, file, comm) {
  force(file)
  agree(comm, value = {
    check(is.null(file) || is_string(file), "`file` must be NULL or a path.")
    check(!.Call(C_trace_is_on), "A trace is already on.")
    if (!is.null(file) && is_root(comm)) {
      loadNamespace("jsonlite")
      check(file.access(dirname(file), 2L) == 0L, "Cannot write in the folder of '", file, "'.")
    }
  })
  .Call(C_trace_start)
  on.exit(.Call(C_trace_stop))
  expr
  log <- .Call(C_trace_stop)
  log$node <- pmax(log$duration - log$wait - log$network, 0)
  log$rank <- rep(comm_rank(comm), length(log$call))
  columns <- c("rank", "call", "start", "duration", "bytes", "wait", "node", "network")
  trace <- structure(
    allgather(list2DF(log[columns]), comm = comm),
    elapsed = allgather(log$elapsed, comm = comm),
    hosts = topology(comm)$host,
    class = c("tutti_trace", "data.frame")
  )
  on_root(if (!is.null(file)) write_chrome_trace(trace, file), comm = comm)
  trace
}

write_chrome_trace <- function(trace, file) {
  ranks <- seq_along(attr(trace, "hosts")) - 1L
  labels <- data.frame(name = "process_name", ph = "M", pid = ranks, tid = 0L, ts = 0, dur = 0)
  labels$args <- data.frame(name = sprintf("rank %d (%s)", ranks, attr(trace, "hosts")))
  count <- nrow(trace)
  calls <- data.frame(
    name = trace$call,
    ph = rep("X", count),
    pid = trace$rank,
    tid = integer(count),
    ts = 1e6 * trace$start,
    dur = 1e6 * trace$duration
  )
  calls$args <- as.data.frame(trace)[c("bytes", "wait", "node", "network")]
  jsonlite::write_json(
    list(traceEvents = jsonlite::rbind_pages(list(labels, calls))),
    file,
    digits = 9
  )
}

#' @rdname with_trace
#' @export
summary.tutti_trace <- function(object, ...) {
  elapsed <- attr(object, "elapsed") %||%
    rep(max(object$start + object$duration), max(object$rank) + 1L)
  phases <- c("wait", "node", "network")
  totals <- function(by) vapply(split(object[phases], by), colSums, numeric(3))
  by_rank <- data.frame(
    rank = seq_along(elapsed) - 1L,
    t(totals(factor(object$rank, seq_along(elapsed) - 1L)))
  )
  by_rank <- cbind(by_rank[1L], compute = elapsed - rowSums(by_rank[phases]), by_rank[phases])
  calls <- factor(object$call)
  by_call <- data.frame(
    call = levels(calls),
    count = tabulate(calls, nlevels(calls)),
    t(totals(calls))
  )
  structure(
    class = "tutti_trace_summary",
    list(
      slowest = by_rank$rank[[which.max(by_rank$compute)]],
      waiting = sum(by_rank$wait) / sum(elapsed),
      elapsed = max(elapsed),
      by_rank = by_rank,
      by_call = by_call
    )
  )
}

#' @export
print.tutti_trace_summary <- function(x, ...) {
  cat(sprintf(
    "%s over %.3g s. The slowest is rank %d. The ranks spent %.0f%% of their time waiting.\n\n",
    count_of(nrow(x$by_rank), "rank"),
    x$elapsed,
    x$slowest,
    100 * x$waiting
  ))
  longest <- sort(utils::head(order(-x$by_rank$compute), 16L))
  print(x$by_rank[longest, ], digits = 3, row.names = FALSE)
  cat("\n")
  print(x$by_call, digits = 3, row.names = FALSE)
  invisible(x)
}

#' @rdname with_trace
#' @export
plot.tutti_trace <- function(x, ...) {
  totals <- summary(x)$by_rank
  colors <- c(compute = "grey85", wait = "#D55E00", node = "#0072B2", network = "#009E73")
  ends <- rowSums(totals[names(colors)])
  axes <- list(
    NA,
    xlim = c(0, max(ends)),
    ylim = c(nrow(totals) - 0.5, -0.5),
    xlab = "Seconds",
    ylab = "Rank",
    yaxt = "n",
    bty = "n"
  )
  do.call(graphics::plot.default, utils::modifyList(axes, list(...)))
  graphics::axis(2, intersect(pretty(totals$rank, 10), totals$rank), las = 1, tick = FALSE)
  bars <- function(from, to, rank, phase) {
    graphics::rect(from, rank - 0.4, to, rank + 0.4, col = colors[[phase]], border = NA)
  }
  bars(0, ends, totals$rank, "compute")
  from <- x$start
  for (phase in if (nrow(x) > 0L) names(colors)[-1L]) {
    bars(from, from + x[[phase]], x$rank, phase)
    from <- from + x[[phase]]
  }
  graphics::legend(
    "bottom",
    names(colors),
    fill = colors,
    border = NA,
    horiz = TRUE,
    bty = "n",
    inset = c(0, 1),
    xpd = TRUE
  )
  invisible(x)
}
