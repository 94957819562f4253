# A team as a cluster of the parallel package, which chooses these names.
# nolint start: object_name_linter.

#' @exportS3Method parallel::sendData
sendData.tutti_node <- function(node, data) {
  if (data$type == "EXEC") send_command(node$link, node$rank, list(type = "call", call = data$data))
}

#' @exportS3Method parallel::recvData
recvData.tutti_node <- function(node) {
  or_abandon(node$link, take_answer(node$link, node$rank))$content$value
}

#' @exportS3Method parallel::recvOneData
recvOneData.tutti_team <- function(cl) {
  link <- link_of(cl, "cl")
  ranks <- unlist(field_of(cl, "rank"))
  answer <- or_abandon(link, take_answer(link, ranks))
  list(node = match(answer$rank, ranks), value = answer$content$value)
}

#' @rawNamespace S3method(parallel::stopCluster, tutti_team)
stopCluster.tutti_team <- function(cl) {
  stop_team(cl)
}

#' @export
print.tutti_node <- function(x, ...) {
  cat("<rank ", x$rank, " of a team, on ", x$host, ">\n", sep = "")
  invisible(x)
}
# nolint end
