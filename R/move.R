#' Join the ranks' pieces
#'
#' Pieces may have any size, and are joined in rank order.
#'
#' | `combine` | Vectors and lists | Matrices and data frames | Arrays |
#' |---|---|---|---|
#' | `"rows"` | `c()` | `rbind()` | along the first dimension |
#' | `"columns"` | `cbind()` | `cbind()` | along the last dimension |
#' | `"list"` | one element per rank, any object, never simplified | | |
#'
#' Ranks must agree on the columns: the dimensions that are not joined, and their names. Nothing is
#' recycled. The columns of data frames are matched by name, and may be lists, matrices or data
#' frames. `NULL` is left out. Types, levels, units and classes may differ; see [tutti-classes].
#'
#' @param x This rank's piece: a vector, list, array or data frame, or for `"list"` any object.
#' @param combine A string that says how to join the pieces: `"rows"`, `"columns"` or `"list"`.
#' @param root A whole number: the rank that gets the result.
#' @param shared A logical: whether to hold the result once per node, as [node_shared()] does.
#'   For `"list"`, or pieces that differ in type or levels, rank 0 first joins a copy of its own,
#'   which goes with its next garbage collection.
#' @inheritParams comm_world
#' @return The joined pieces: from `allgather()` on every rank; from `gather_to()` on `root`, with
#'   `NULL` elsewhere.
#' @seealso [scatter_from()], the inverse.
#' @examples
#' allgather(comm_rank())
#' mine <- iris[local_indices(nrow(iris)), ]
#' dim(gather_to(mine))
#' models <- allgather(lm(Sepal.Length ~ Petal.Length, mine), "list")
#' @export
allgather <- function(x, combine = "rows", comm = comm_world(), shared = FALSE) {
  if (nargs() == 1L) {
    return(.External2(C_allgather))
  }
  .External2(C_allgather, if (missing(comm)) world else comm)
}

#' @rdname allgather
#' @export
gather_to <- function(x, root = 0, combine = "rows", comm = comm_world()) {
  .External2(C_gather_to, if (missing(comm)) world else comm)
}

#' Send one rank's object to all
#'
#' Vectors, also inside lists and S4 objects, travel straight into the result. Only what has no
#' typed form, such as a function or an environment, is serialized.
#'
#' @param x Any object. It is evaluated on every rank, but only the root's is used. To evaluate it
#'   on the root alone, use [on_root()].
#' @param root A whole number: the rank whose `x` is sent.
#' @inheritParams allgather
#' @return The root's `x`. What can change by reference is a copy on the root too; see [tutti].
#' @examples
#' start <- bcast(runif(3))
#' @export
bcast <- function(x = NULL, root = 0, comm = comm_world()) {
  .External2(C_bcast, if (missing(comm)) world else comm)
}

#' Send a piece to each rank
#'
#' `scatter_from()` is the inverse of [gather_to()]. In `alltoall()` every rank scatters. A piece is
#' what `[` gives, with the class's own method.
#'
#' @param x For `scatter_from()`: on the root, a vector, list, array or data frame, or with
#'   `split = "list"` a list with an element per rank. For `alltoall()`: a list with an element per
#'   rank, or one that is named by ranks, as [split()] gives; ranks that it leaves out get `NULL`.
#' @param root A whole number: the rank whose `x` is cut up.
#' @param split A string that says how to cut `x`: by `"rows"`, by `"columns"` (the last dimension),
#'   or as a `"list"` of the pieces.
#' @inheritParams allgather
#' @return `scatter_from()` returns this rank's [local_indices()] rows or columns.
#'   `alltoall()` returns a list with what each rank sent to this one.
#' @examples
#' mine <- scatter_from(if (is_root()) mtcars)
#'
#' values <- sample(100, 10)
#' received <- unlist(alltoall(split(values, values %% comm_size())))
#' @export
scatter_from <- function(x = NULL, root = 0, split = "rows", comm = comm_world()) {
  .External2(C_scatter_from, if (missing(comm)) world else comm)
}

#' @rdname scatter_from
#' @export
alltoall <- function(x, comm = comm_world()) {
  .External2(C_alltoall, if (missing(comm)) world else comm)
}

cut_pieces <- function(x, split, comm) {
  size <- comm_size(comm)
  if (is.null(x)) {
    return(vector("list", size))
  }
  if (split == "list") {
    check(
      is.list(x) && length(x) == size,
      "With `split = \"list\"`, `x` must be a list with one element for each of the ",
      count_of(size, "rank"),
      "."
    )
    return(as.list(x))
  }
  dimensions <- length(dims_of(x))
  check(
    dimensions > 1L || is.atomic(x) || is.list(x) || isS4(x),
    "`x` must be a vector, list, array or data frame."
  )
  check(dimensions > 1L || split == "rows", "`x` has no columns to split.")
  if (dimensions == 0L && has_method(oldClass(x), "print") && !slices_itself(oldClass(x))) {
    # The class's package is loaded and has no `[` method, so its subsets are meant to be bare.
    x <- x[seq_along(x)]
  }
  along <- if (split == "rows") 1L else dimensions
  extent <- if (dimensions > 1L) dim(x)[[along]] else length(x)
  lapply(seq_len(size) - 1L, function(rank) slice(x, local_indices(extent, rank, comm), along))
}

by_destination <- function(x, comm) {
  size <- comm_size(comm)
  check(is.null(x) || (is.list(x) && !is.data.frame(x)), "`x` must be a list, and no data frame.")
  ranks <- suppressWarnings(as.numeric(names(x)))
  if (length(x) > 0L && all(is.na(ranks))) {
    check(
      length(x) == size,
      "`x` must have one element for each of the ",
      count_of(size, "rank"),
      ", or be named by ",
      "ranks, but it has ",
      count_of(length(x), "element"),
      "."
    )
    return(unname(as.list(x)))
  }
  check(
    all(ranks %in% (seq_len(size) - 1L)) && !anyDuplicated(ranks),
    "The names of `x` must be distinct ranks from 0 to ",
    size - 1L,
    ", not ",
    format_value(names(x)),
    "."
  )
  replace(vector("list", size), ranks + 1, as.list(x))
}

#' Swap objects with other ranks
#'
#' Only this rank and its partners take part. The call returns once `to` has begun to receive and
#' the object of `from` has arrived. The two directions are independent, so rings and chains do not
#' deadlock.
#'
#' `to` and `from` are evaluated before `x`. If this rank leaves the call, those of its partners
#' that it has named by then get an error.
#'
#' @param x The object to send; any kind.
#' @param to A whole number: the rank to send to. `NA` to only receive.
#' @param from A whole number: the rank to receive from. `NA` to only send.
#' @inheritParams comm_world
#' @return What `from` sent; `NULL` if `from` is `NA`.
#' @examples
#' right <- (comm_rank() + 1) %% comm_size()
#' left <- (comm_rank() - 1) %% comm_size()
#' sendrecv(comm_rank(), to = right, from = left)
#' @export
sendrecv <- function(x, to, from = to, comm = comm_world()) {
  .External2(C_sendrecv, if (missing(comm)) world else comm)
}
