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
  x <- evaluate_on_root("node_shared", expr, root, comm)
  is_shareable <- is.atomic(x) && !is.character(x) && !isS4(x) && length(unclass(x)) >= 2^17
  sent <- bcast(
    if (is_shareable) list(typeof(x), length(unclass(x)), attributes(x)) else list(x),
    root,
    comm
  )
  if (length(sent) == 1L) {
    return(sent[[1L]])
  }
  # The collector does not count shared memory, so it would let old values pile up.
  uncollected$elements <- uncollected$elements + sent[[2L]]
  if (uncollected$elements > 2^25) {
    uncollected$elements <- 0
    gc()
  }
  .Call(C_node_shared, x, sent, root, comm) %||% bcast(x, root, comm)
}

uncollected <- list2env(list(elements = 0), parent = emptyenv())
