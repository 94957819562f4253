#' Communicators and ranks
#'
#' A communicator is a set of ranks. `comm_world()` holds all ranks of the job, and `comm_self()`
#' this rank alone. `comm_within()` holds the ranks of this rank's node, and `comm_between()` the
#' leaders: the lowest rank of each node.
#'
#' None of these is a collective, but the first use of any communicator starts the job, which
#' waits for all ranks.
#'
#' @param comm A communicator: the ranks that the call applies to.
#' @return `comm_rank()` and `comm_size()` return an integer, and `is_root()` whether this is rank
#'   0. The rest return a communicator; `comm_between()` returns `NULL` on ranks that lead no node.
#' @examples
#' cat("rank", comm_rank(), "of", comm_size(), "\n")
#' ranks_on_my_node <- comm_size(comm_within())
#' nodes <- bcast(if (is_root()) comm_size(comm_between()), comm = comm_world())
#' allreduce(1, comm = comm_self())
#' @export
comm_world <- function() world

#' @rdname comm_world
#' @export
comm_self <- function() alone

#' @rdname comm_world
#' @export
comm_rank <- function(comm = comm_world()) .Call(C_comm_rank, comm)

#' @rdname comm_world
#' @export
comm_size <- function(comm = comm_world()) .Call(C_comm_size, comm)

#' @rdname comm_world
#' @export
is_root <- function(comm = comm_world()) .Call(C_comm_rank, comm) == 0L

#' @rdname comm_world
#' @export
comm_within <- function(comm = comm_world()) .Call(C_comm_relative, comm, TRUE)

#' @rdname comm_world
#' @export
comm_between <- function(comm = comm_world()) .Call(C_comm_relative, comm, FALSE)

#' @export
print.tutti_comm <- function(x, ...) {
  state <- tryCatch(
    sprintf("rank %d of %d", comm_rank(x), comm_size(x)),
    tutti_bad_argument = function(error) "freed"
  )
  cat("<communicator: ", state, ">\n", sep = "")
  invisible(x)
}

#' Split a communicator
#'
#' Ranks that pass the same `color` form a new communicator, which knows its own nodes.
#'
#' `comm_free()` is a collective of the communicator that it frees, with its [comm_within()] and
#' [comm_between()]. It is optional: once every rank has garbage-collected its communicator from a
#' split, the next `comm_split()` of the same parent frees all of those.
#'
#' @param color A single number, string, logical or factor value: which new communicator this rank
#'   joins. With `NA` it joins none.
#' @param key A single number, which orders the new ranks. Ties keep their old order.
#' @param comm A communicator: the one to split, or to free.
#' @return `comm_split()` returns a communicator, or `NULL` where `color` is `NA`. `comm_free()`
#'   returns `NULL`, invisibly.
#' @examples
#' half <- comm_split(comm_rank() %% 2)
#' allreduce(1, comm = half)
#' comm_free(half)
#' @export
comm_split <- function(color, key = comm_rank(comm), comm = comm_world()) {
  collective("comm_split", comm, function(comm) split_ranks(color, key, comm))
}

split_ranks <- function(color, key, comm) {
  evaluate(color, key)
  agree(comm, value = {
    check(is.atomic(color) && length(color) == 1L, "`color` must be a single value.")
    check(is_number(key), "`key` must be a single number.")
  })
  if (inherits(color, "integer64")) {
    # Its bits are not those of a double, and a double may not hold it.
    color <- if (isTRUE(abs(color) < 2^53)) as.double(color) else as.character(color)
  }
  choices <- allgather(list(list(color = as.vector(color), key = key)), comm = comm)
  colors <- unlist(field_of(choices, "color"))
  keys <- field_of(choices, "key")
  keys <- if (any(vapply(keys, is.object, NA))) join_pieces(keys) else unlist(keys)
  members <- if (!is.na(color)) which(colors %in% colors[[comm_rank(comm) + 1L]]) else integer()
  .Call(C_comm_split, members[order_by(as_ordering(list(keys[members])))] - 1L, comm)
}

#' @rdname comm_split
#' @export
comm_free <- function(comm) {
  .Call(C_comm_free, comm)
  release_folders_of(comm)
  invisible()
}

#' Wait for all ranks
#'
#' Every collective waits for all ranks, so this is needed only to order other work, such as the
#' writing and reading of a file.
#'
#' @inheritParams comm_world
#' @return `NULL`, invisibly, once every rank has called it.
#' @examples
#' barrier()
#' @export
barrier <- function(comm = comm_world()) {
  invisible(.Call(C_barrier, if (missing(comm)) world else comm))
}

#' End the job
#'
#' The end of the script does this, so it is rarely needed. It waits for all ranks to end too;
#' ranks that make a collective call instead get an error. A second call does nothing. An MPI that
#' another package started is left for that package to finalize.
#'
#' @return `NULL`, invisibly.
#' @examples
#' # In a process of its own, as no collective can follow it.
#' script <- "total <- tutti::allreduce(1); tutti::finalize(); print(total)"
#' system2(file.path(R.home("bin"), "Rscript"), c("-e", shQuote(script)), env = "R_TESTS=")
#' @export
finalize <- function() {
  check(!is_serving(), "A rank of a team cannot finalize. Call stop_team() at the console.")
  if (!is.null(managed$link)) {
    close_link(managed$link)
  }
  invisible(.Call(C_finalize))
}
