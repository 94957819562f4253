#' Hold a value once per node
#'
#' The root evaluates `expr`, as in [on_root()], and every rank gets its value. The ranks of a node
#' read one copy of it, in shared memory. A rank that changes it gets its own copy of what it
#' changed. The memory is released once every rank of the node has garbage-collected all of it.
#'
#' In a value of 1 MiB or more, the logical, integer, double, complex and raw vectors of 32 KiB or
#' more are shared, also inside lists, data frames and S4 objects. R reads single elements of those
#' more slowly. The rest, or all if `/dev/shm` has no room, is copied to each rank.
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
  bytes <- unclass(utils::object.size(outcome$value))
  announced <- share_outcome(if (bytes >= 2^20) list(bytes = bytes) else outcome, root, comm)
  if (is.null(announced$bytes)) {
    return(replace(announced, "visible", TRUE))
  }
  # The collector does not count shared memory, so it would let old values pile up.
  uncollected$bytes <- uncollected$bytes + announced$bytes
  if (uncollected$bytes > 2^28) {
    uncollected$bytes <- 0
    gc()
  }
  x <- outcome$value
  list(value = .Call(C_node_shared, x, root, comm) %||% bcast(x, root, comm), visible = TRUE)
}

uncollected <- list2env(list(bytes = 0), parent = emptyenv())

gather_shared <- function(x, combine, comm) {
  agree(comm, list(combine = combine, shared = TRUE))
  joined <- gather_to(x, 0L, combine, comm)
  node_shared(joined, 0L, comm)
}
