#' The indices of a rank's shard
#'
#' Divides `1:n` among the ranks, into contiguous shards in rank order. The first
#' `n %% comm_size(comm)` ranks get one index more. This is not a collective.
#'
#' @param n A whole number, 0 or more: how many rows or elements there are to divide.
#' @param rank A whole number, from 0: the rank whose indices to give.
#' @inheritParams comm_world
#' @return A vector of indices, which may be empty.
#' @examples
#' mtcars[local_indices(nrow(mtcars)), ]
#' @export
local_indices <- function(n, rank = comm_rank(comm), comm = comm_world()) {
  check(is_count(n) && n <= 2^52, "`n` must be a single whole number, 0 or more.")
  rank <- as_rank(rank, "rank", comm)
  size <- comm_size(comm)
  each <- as.double(n) %/% size
  extra <- as.double(n) %% size
  before <- rank * each + min(rank, extra)
  count <- each + (rank < extra)
  if (count == 0) integer() else (before + 1):(before + count)
}

#' Print once for the whole job
#'
#' These print on rank 0 alone. They are not collectives, but every rank evaluates the arguments,
#' so `print_root(allreduce(x))` works. An error in an argument reaches the other ranks only if it
#' is inside such a collective.
#'
#' @param x Any object: the value to print.
#' @param ... Arguments for [print()] or [cat()].
#' @inheritParams comm_world
#' @return `print_root()` returns `x`, and `cat_root()` returns `NULL`, both invisibly.
#' @examples
#' print_root(allreduce(1))
#' cat_root("ranks:", comm_size(), "\n")
#' @export
print_root <- function(x, ..., comm = comm_world()) {
  evaluate(x, ...)
  refuse_pbd_arguments(...names())
  if (is_root(comm)) {
    print(x, ...)
  }
  invisible(x)
}

#' @rdname print_root
#' @export
cat_root <- function(..., comm = comm_world()) {
  evaluate(...)
  refuse_pbd_arguments(...names())
  if (is_root(comm)) {
    cat(...)
  }
  invisible()
}

#' Print from every rank, in order
#'
#' Rank 0 prints each rank's whole output, under a line that names the rank. Ranks that print
#' nothing are left out. These are collectives.
#'
#' @inheritParams print_root
#' @return `print_ranks()` returns `x`, and `cat_ranks()` returns `NULL`, both invisibly.
#' @examples
#' print_ranks(local_indices(10))
#' cat_ranks("on", Sys.info()[["nodename"]], "\n")
#' @export
print_ranks <- function(x, ..., comm = comm_world()) {
  collective("print_ranks", comm, function(comm) {
    evaluate(x, ...)
    show_in_order(print(x, ...), ...names(), comm)
  })
  invisible(x)
}

#' @rdname print_ranks
#' @export
cat_ranks <- function(..., comm = comm_world()) {
  collective("cat_ranks", comm, function(comm) {
    evaluate(...)
    show_in_order(cat(...), ...names(), comm)
  })
  invisible()
}

# The call's closing round keeps any rank's later output from overtaking this.
show_in_order <- function(printing, arguments, comm) {
  lines <- agree(comm, value = {
    refuse_pbd_arguments(arguments)
    utils::capture.output(invisible(printing))
  })
  outputs <- gather_to(lines, 0, "list", comm)
  for (i in which(lengths(outputs) > 0L)) {
    writeLines(c(sprintf("[rank %d]", i - 1L), outputs[[i]]))
  }
  flush(stdout())
}

# A ported script may still pass pbdMPI's arguments, which cat() would print and print() ignore.
refuse_pbd_arguments <- function(names) {
  cures <- c(
    quiet = "Drop it: print_root() and cat_root() print no label.",
    all.rank = "Drop it: print_ranks() and cat_ranks() print all ranks, and the others one.",
    rank.print = "Drop it, and use print_ranks() or cat_ranks() with output on those ranks alone."
  )
  for (name in names[names %in% names(cures)]) {
    stop_bad_argument(sprintf("`%s` is an argument of pbdMPI. %s", name, cures[[name]]))
  }
}
