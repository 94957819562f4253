# A team as a cluster of the parallel and snow packages, which send a call to a node and later take
# that node's answer. They do not say which call they want the answer to. So the calls that one
# cluster function sends form a batch, and answers come from the newest batch. An answer that an
# earlier function has left behind is thus never taken for a later one.

send_call <- function(node, call, sender) {
  link <- .subset2(node, "link")
  batch <- link$batch
  # The functions that balance load send from a closure, and tag their calls.
  owner <- if (is.null(call$tag)) sender else parent.env(sender)
  if (!identical(owner, batch$owner)) {
    send_settings(link)
    batch <- list2env(
      list(owner = owner, below = batch, turns = integer(link$size)),
      parent = emptyenv()
    )
  }
  require_open(link)
  rank <- .subset2(node, "rank")
  turn <- batch$turns[[rank + 1L]]
  batch$turns[[rank + 1L]] <- turn + 1L
  request <- send_command(link, rank, "call", list(fun = call$fun, args = call$args, turn = turn))
  request$tag <- call$tag
  batch$requests <- c(batch$requests, request)
  batch$ranks <- c(batch$ranks, request$ranks)
  link$batch <- batch
}

# The first answer from any of `ranks`, as parallel and snow expect it, and with its rank.
take_answer <- function(link, ranks) {
  above <- NULL
  batch <- link$batch
  while (!is.null(batch) && !any(batch$ranks %in% ranks)) {
    above <- batch
    batch <- batch$below
  }
  if (is.null(batch)) {
    stop_bad_argument(paste0("No answer is due from ", format_ranks(ranks), "."))
  }
  drop_batch <- function() {
    if (is.null(above)) link$batch <- batch$below else above$below <- batch$below
  }
  on.exit({
    drop_batch()
    abandon(link, batch$requests)
  })
  candidates <- which(batch$ranks %in% ranks)
  position <- candidates[[await_any(link, batch$requests[candidates])]]
  request <- batch$requests[[position]]
  value <- read_answer(request)
  if (!is.null(request$failed)) {
    value <- try_error_of(request, value$error, batch)
  }
  on.exit()
  batch$requests <- batch$requests[-position]
  batch$ranks <- batch$ranks[-position]
  if (length(batch$ranks) == 0L) {
    drop_batch()
  }
  list(
    type = "VALUE",
    value = value,
    success = is.null(request$failed),
    tag = request$tag,
    rank = request$ranks
  )
}

# parallel and snow show only the first node's error. So a rank that failed only because it waited
# for another reports the other's error.
try_error_of <- function(request, error, batch) {
  link <- request$link
  is_consequence <- function(error) {
    isTRUE(error$is_consequence) ||
      (inherits(error, c("tutti_mismatch", "tutti_rank_error")) && link$last_eval > request$command)
  }
  text <- conditionMessage(error)
  if (is_consequence(error)) {
    others <- Filter(function(other) !is.null(other$failed), batch$requests)
    causes <- Filter(
      Negate(is_consequence),
      lapply(others, function(other) read_answer(other)$error)
    )
    text <- c(batch$first_error, vapply(causes, conditionMessage, ""), text)[[1L]]
  } else {
    batch$first_error <- batch$first_error %||% text
  }
  structure(text, class = c("snow-try-error", "try-error"))
}

# parallel and snow choose these names.
# nolint start: object_name_linter.

#' @exportS3Method parallel::sendData
#' @rawNamespace S3method(snow::sendData, tutti_node)
sendData.tutti_node <- function(node, data) {
  # The cluster function is three calls up, above postNode() and sendCall().
  if (data$type == "EXEC") send_call(node, data$data, parent.frame(3L))
}

#' @exportS3Method parallel::recvData
#' @rawNamespace S3method(snow::recvData, tutti_node)
recvData.tutti_node <- function(node) take_answer(.subset2(node, "link"), .subset2(node, "rank"))

#' @exportS3Method parallel::recvOneData
#' @rawNamespace S3method(snow::recvOneData, tutti_team)
recvOneData.tutti_team <- function(cl) {
  link <- link_of(cl, "cl")
  ranks <- if (identical(cl, link$team)) link$ranks else ranks_of(cl)
  answer <- take_answer(link, ranks)
  list(node = match(answer$rank, ranks), value = answer)
}

#' @rawNamespace S3method(parallel::stopCluster, tutti_team)
#' @rawNamespace S3method(snow::stopCluster, tutti_team)
stopCluster.tutti_team <- function(cl) {
  stop_team(cl)
}
# nolint end
