#' Collectives that run while R computes
#'
#' Each function starts its collective and returns at once. Requests pair in the order that the
#' ranks start them. Blocking calls may come in between, and ranks may await their requests in any
#' order. A request works on a copy of `x`, so it is safe to change `x`, or to drop the request.
#'
#' A mismatch, a bad argument or a rank that has left the call is raised by `await()`, on every
#' rank. If a call fails in which some ranks have started a request, as a [together()] block may,
#' that request counts as started, and failed, on the others.
#'
#' A communicator's first request, and any large one, runs on a thread that calls MPI. Other code
#' may use MPI meanwhile. If MPI does not run at `MPI_THREAD_MULTIPLE`, as when another package has
#' started it, there is no thread, and the collective runs before its function returns.
#'
#' Where the ranks' types or classes differ, a rank has `NULL`, a sum overflows or `op` is a
#' function, every rank gathers every rank's `x` whole. A rank with a small `x` joins in when it
#' next calls tutti.
#'
#' @param x The object to reduce, gather or broadcast, as for [allreduce()], [allgather()] and
#'   [bcast()].
#' @param name `NULL` or a string: a label that must agree among the ranks, and that errors quote.
#' @param request A request from these functions or from [team_eval()], or a list of them.
#' @inheritParams allreduce
#' @inheritParams allgather
#' @return A request. `await()` returns what the blocking function would, or a list of those; it can
#'   be called again. `is_ready()` returns whether `await()` would return at once, for each request.
#' @examples
#' request <- allreduce_async(rep(1, 1e5), name = "gradient")
#' other_work <- sum(sqrt(1:1e5))
#' is_ready(request)
#' total <- await(request)
#'
#' await(list(allgather_async(comm_rank()), bcast_async(runif(1))))
#' @export
allreduce_async <- function(
  x,
  op = "sum",
  na.rm = FALSE,
  exact = FALSE,
  name = NULL,
  comm = comm_world()
) {
  if (nargs() == 1L) {
    return(.External2(C_allreduce_async))
  }
  .External2(C_allreduce_async, if (missing(comm)) world else comm)
}

#' @rdname allreduce_async
#' @export
allgather_async <- function(x, combine = "rows", name = NULL, comm = comm_world()) {
  if (nargs() == 1L) {
    return(.External2(C_allgather_async))
  }
  .External2(C_allgather_async, if (missing(comm)) world else comm)
}

#' @rdname allreduce_async
#' @export
bcast_async <- function(x = NULL, root = 0, name = NULL, comm = comm_world()) {
  if (nargs() == 1L && !missing(x)) {
    return(.External2(C_bcast_async))
  }
  .External2(C_bcast_async, if (missing(comm)) world else comm)
}

#' @rdname allreduce_async
#' @export
await <- function(request) {
  switch(
    typeof(request),
    list = lapply(request, await),
    environment = await_team(request),
    .Call(C_await, request)
  )
}

#' @rdname allreduce_async
#' @export
is_ready <- function(request) {
  switch(
    typeof(request),
    list = vapply(request, is_ready, NA),
    environment = team_is_ready(request),
    .Call(C_is_ready, request)
  )
}

#' @export
print.tutti_request <- function(x, ...) {
  names <- if (is.environment(x)) list("team_eval", NULL) else .Call(C_request_names, x)
  label <- if (!is.null(names[[2L]])) sprintf(" \"%s\"", names[[2L]])
  state <- if (is_ready(x)) "ready" else "running"
  cat("<request", label, ": ", as.character(names[[1L]]), "(), ", state, ">\n", sep = "")
  invisible(x)
}

stop_in_request <- function(error, label) {
  error$message <- sprintf("In request \"%s\": %s", label, error$message)
  stop(error)
}

# A dossier is what each rank sends where a request's ranks differ: the export's name, any problem,
# each option's name and value, and last its piece.
read_dossier <- function(dossier) {
  pairs <- dossier[-c(1:2, length(dossier))]
  is_name <- seq_along(pairs) %% 2L == 1L
  options <- `names<-`(pairs[!is_name], unlist(pairs[is_name]))
  describe_call(dossier[[1L]], options, dossier[[2L]])
}

raise_for_dossiers <- function(dossiers) raise_for_calls(lapply(dossiers, read_dossier))

# Goes on as the blocking call does, with all ranks' pieces in this process.
finish_alone <- function(pieces, options, survey, rank) {
  withCallingHandlers(
    if (is.null(options$combine)) {
      reduce_pieces(pieces, options, survey)
    } else {
      join_pieces(pieces, options$combine, NULL, survey)
    },
    error = function(error) {
      if (!inherits(error, "tutti_error")) stop_for_rank(portable_condition(error), rank)
    }
  )
}
