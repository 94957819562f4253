#' Hold a vector once per node
#'
#' The root evaluates `expr`, as in [on_root()], and every rank gets its value. The ranks of a node
#' read one copy of it, in shared memory. A rank that changes it gets its own copy of what it
#' changed. The memory is released once every rank of the node has garbage-collected the value.
#'
#' Logical, integer, double, complex and raw vectors and arrays are shared. Any other value, or one
#' that `/dev/shm` has no room for, is copied to each rank.
#'
#' @inheritParams together
#' @return The root's value of `expr`.
#' @examples
#' x <- node_shared(matrix(rnorm(1e4), ncol = 10))
#' mine <- crossprod(x[local_indices(nrow(x)), ])
#' @export
node_shared <- function(expr, root = 0, comm = comm_world()) {
  x <- evaluate_on_root("node_shared", expr, root, comm)
  is_shareable <- typeof(x) %in% c(promotable_types, "raw") && length(x) > 0L && !isS4(x)
  outline <- bcast(if (is_shareable) list(typeof(x), length(unclass(x)), attributes(x)), root, comm)
  if (is.null(outline)) {
    return(bcast(x, root, comm))
  }
  # The collector does not count shared memory, so it would let old values pile up.
  if (outline[[2L]] > 2^22) {
    gc()
  }
  .Call(C_node_shared, x, outline, root, comm) %||% bcast(x, root, comm)
}
