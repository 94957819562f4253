#' Hold a value once per node
#'
#' The root evaluates `expr`, as in [on_root()], and every rank gets its value. The ranks of a node
#' read one copy of it, in shared memory. A rank that changes it gets its own copy of what it
#' changed. The memory is released once every rank of the node has garbage-collected all of it.
#'
#' The logical, integer, double, complex and raw vectors of 32 KiB or more are shared, also inside
#' lists, data frames and S4 objects, if they come to 1 MiB or more. R reads single elements of
#' those more slowly. The rest, or all if `/dev/shm` has no room, is copied to each rank.
#'
#' @inheritParams together
#' @return The root's value of `expr`.
#' @examples
#' x <- node_shared(matrix(rnorm(1e4), ncol = 10))
#' mine <- crossprod(x[local_indices(nrow(x)), ])
#' @export
node_shared <- function(expr, root = 0, comm = comm_world()) {
  .External2(C_on_root, if (missing(comm)) world else comm, "node_shared", TRUE)
}

# For pieces that C cannot join in shared memory.
gather_and_share <- function(x, combine, comm) {
  joined <- gather_to(x, 0L, combine, comm)
  node_shared(joined, 0L, comm)
}
