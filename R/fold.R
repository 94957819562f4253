# Folds a user's function over the ranks' objects. Only neighbouring ranges of ranks are ever
# combined, so the order is rank order whatever the nodes are. What travels is a partial fold:
# list(value = ) or, once the function has failed, list(error = , rank = ).

fold <- function(pieces, op, options, comm) {
  partial <- list(value = .Call(C_own_copy, Reduce(op, Filter(Negate(is.null), pieces))))
  if (!is.null(options$exclusive)) {
    return(fold_prefix(partial, op, options$exclusive, comm))
  }
  partial <- fold_to_first(partial, op, comm)
  if (is.null(options$root)) {
    return(value_of_fold(bcast(partial, comm = comm)))
  }
  value_of_fold(bcast(partial[names(partial) != "value"], comm = comm))
  rank <- comm_rank(comm)
  if (rank == 0L || rank == options$root) {
    sendrecv(
      partial$value,
      if (rank == 0L) options$root else NA,
      if (rank == options$root) 0L else NA,
      comm
    )
  }
}

combine_partials <- function(left, right, op, comm) {
  force(right)
  if (!is.null(left$error) || is.null(right$error %||% right$value)) {
    return(left)
  }
  if (!is.null(right$error) || is.null(left$value)) {
    return(right)
  }
  a <- left$value
  b <- right$value
  attempt_alone("op", comm, op(a, b))
}

# A binomial tree: no rank holds more than two objects.
fold_to_first <- function(partial, op, comm) {
  rank <- comm_rank(comm)
  size <- comm_size(comm)
  distance <- 1L
  while (distance < size) {
    if (bitwAnd(rank, distance) != 0L) {
      return(sendrecv(partial, rank - distance, NA, comm))
    }
    if (rank + distance < size) {
      partial <- combine_partials(partial, sendrecv(NULL, NA, rank + distance, comm), op, comm)
    }
    distance <- 2L * distance
  }
  partial
}

# After the step at distance d, each rank holds the fold of the last 2 d ranks.
fold_prefix <- function(partial, op, exclusive, comm) {
  rank <- comm_rank(comm)
  size <- comm_size(comm)
  from_below <- function(partial, distance) {
    to <- if (rank + distance < size) rank + distance else NA
    sendrecv(partial, to, if (rank >= distance) rank - distance else NA, comm)
  }
  if (exclusive) {
    partial <- from_below(partial, 1L)
  }
  for (distance in 2L^(seq_len(ceiling(log2(size))) - 1L)) {
    below <- from_below(partial, distance)
    partial <- combine_partials(below, partial, op, comm)
  }
  failures <- gather_list(partial[names(partial) != "value"], comm)
  value_of_fold(Find(length, failures))
  partial$value
}

value_of_fold <- function(partial) {
  if (!is.null(partial$error)) {
    stop_for_rank(partial$error, partial$rank)
  }
  partial$value
}
