#' Hold a vector once per node
#'
#' The root evaluates `expr`, as in [on_root()], and every rank gets its value. The ranks of a node
#' read one copy of it, in shared memory. A rank that changes it gets its own copy of what it
#' changed. The memory is released once every rank of the node has garbage-collected the value.
#'
#' Logical, integer, double, complex and raw vectors and arrays of 2^17 elements or more are shared.
#' Any other value, or one that `/dev/shm` has no room for, is copied to each rank.
#'
#' @inheritParams together
#' @return The root's value of `expr`.
#' @examples
#' x <- node_shared(matrix(rnorm(1e4), ncol = 10))
#' mine <- crossprod(x[local_indices(nrow(x)), ])
#' @export
node_shared <- function(expr, root = 0, comm = comm_world()) {
  outcome <- collective("node_shared", comm, function(comm) share_on_nodes(expr, root, comm))
  deliver(outcome)
}

share_on_nodes <- function(expr, root, comm) {
  outcome <- attempt_on_root("node_shared", expr, root, comm)
  x <- outcome$value
  if (is.atomic(x) && !is.character(x) && !isS4(x) && length(unclass(x)) >= 2^17) {
    outcome <- list(outline = list(typeof(x), length(unclass(x)), attributes(x)))
  }
  outcome <- share_outcome(outcome, root, comm)
  if (is.null(outcome$outline)) {
    return(replace(outcome, "visible", TRUE))
  }
  # The collector does not count shared memory, so it would let old values pile up.
  uncollected$elements <- uncollected$elements + outcome$outline[[2L]]
  if (uncollected$elements > 2^25) {
    uncollected$elements <- 0
    gc()
  }
  shared <- .Call(C_node_shared, x, outcome$outline, root, comm) %||% bcast(x, root, comm)
  list(value = shared, visible = TRUE)
}

uncollected <- list2env(list(elements = 0), parent = emptyenv())
