#' Collectives that run while R computes
#'
#' Each function starts its collective on a background thread and returns at once. Requests pair in
#' the order that the ranks start them. Blocking calls may come in between, and ranks may await
#' their requests in any order. It is safe to change `x`, or to drop the request.
#'
#' A mismatch or a bad argument on any rank is raised by `await()`, on every rank.
#'
#' `allreduce_async()` gathers every rank's `x` whole where the types differ, a rank has `NULL`, a
#' sum overflows or `op` is a function. The thread calls MPI, so await all requests before a call of
#' another MPI package. If such a package started MPI without support for threads, the collective
#' runs before its function returns.
#'
#' @param x As for [allreduce()], [allgather()] and [bcast()].
#' @param name `NULL` or a string: a label that must agree among the ranks, and that errors quote.
#' @param request A request, or a list of them.
#' @inheritParams allreduce
#' @inheritParams allgather
#' @return A request. `await()` returns what the blocking function would, or a list of those; it can
#'   be called again. `is_ready()` returns whether `await()` would return at once, for each request.
#' @examples
#' request <- allreduce_async(rep(1, 1e5), name = "gradient")
#' other_work <- sum(sqrt(1:1e5))
#' total <- await(request)
#' @export
allreduce_async <- function(
  x,
  op = "sum",
  na.rm = FALSE,
  exact = FALSE,
  name = NULL,
  comm = comm_world()
) {
  options <- list(op = op, na.rm = na.rm, exact = exact, name = name)
  start_request("allreduce_async", x, options, comm)
}

#' @rdname allreduce_async
#' @export
allgather_async <- function(x, combine = "rows", name = NULL, comm = comm_world()) {
  start_request("allgather_async", x, list(combine = combine, name = name), comm)
}

#' @rdname allreduce_async
#' @export
bcast_async <- function(x = NULL, root = 0, name = NULL, comm = comm_world()) {
  start_request("bcast_async", x, list(root = root, name = name), comm)
}

start_request <- function(call, x, options, comm) {
  force(x)
  request <- new.env(FALSE, emptyenv())
  request$call <- call
  request$options <- options
  request$rank <- .Call(C_comm_rank, comm)
  request$pointer <- tryCatch(
    {
      check(is.null(options$name) || is_string(options$name), "`name` must be NULL or a string.")
      # Options are worded only if the ranks disagree, but a function would take its data along.
      description <- if (is.function(options$op)) {
        describe_call(call, options)
      } else {
        list(name = call, options = options, problem = NULL)
      }
      .Call(C_start_request, snapshot(x), description, options, comm)
    },
    error = function(problem) {
      .Call(C_start_request, NULL, describe_call(call, list(), problem), list(NULL), comm)
    }
  )
  `class<-`(request, "tutti_request")
}

# R copies a value that is changed while a request holds it, but data.table changes it in place.
snapshot <- function(x) {
  if (!is.list(x) || !isNamespaceLoaded("data.table")) {
    return(x)
  }
  if (inherits(x, "data.table")) {
    return(data.table::copy(x))
  }
  if (!is.object(x)) {
    x[] <- lapply(x, snapshot)
  }
  x
}

#' @rdname allreduce_async
#' @export
await <- function(request) {
  if (!inherits(request, "tutti_request")) {
    check_requests(request)
    return(lapply(request, await))
  }
  if (is.null(request$outcome)) {
    request$outcome <- tryCatch(list(value = finish_request(request)), error = function(error) {
      label <- request$options$name
      if (is_string(label)) {
        error$message <- sprintf("In request \"%s\": %s", label, error$message)
      }
      list(error = error)
    })
  }
  if (!is.null(request$outcome$error)) {
    stop(request$outcome$error)
  }
  request$outcome$value
}

finish_request <- function(request) {
  options <- request$options
  held <- .Call(
    C_await_request,
    request$pointer,
    options$op %||% options$combine,
    request$rank,
    alone
  )
  if (!is.null(held$calls)) {
    raise_for_calls(lapply(held$calls, do.call, what = describe_call, quote = TRUE))
  }
  if (is.null(held$objects)) {
    return(held$value)
  }
  withCallingHandlers(
    switch(
      request$call,
      allreduce_async = reduce_pieces(held$objects, options),
      allgather_async = if (options$combine == "list") {
        held$objects
      } else {
        join_pieces(held$objects, options$combine)
      },
      bcast_async = held$objects[[1L]]
    ),
    error = function(error) {
      if (!inherits(error, "tutti_error")) stop_for_rank(portable_condition(error), request$rank)
    }
  )
}

#' @rdname allreduce_async
#' @export
is_ready <- function(request) {
  if (!inherits(request, "tutti_request")) {
    check_requests(request)
    return(vapply(request, is_ready, NA))
  }
  !is.null(request$outcome) || .Call(C_request_is_done, request$pointer)
}

check_requests <- function(x) {
  check(
    is.list(x) && all(vapply(x, inherits, NA, "tutti_request")),
    "`request` must be a request, or a list of them."
  )
}

#' @export
print.tutti_request <- function(x, ...) {
  label <- if (is_string(x$options$name)) sprintf(" \"%s\"", x$options$name)
  cat(
    "<request",
    label,
    ": ",
    x$call,
    "(), ",
    if (is_ready(x)) "ready" else "running",
    ">\n",
    sep = ""
  )
  invisible(x)
}
