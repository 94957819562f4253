# Reductions that C hands back: user functions, operands that need their own methods, and ranks
# that differ in type, in the order of named leaves, or by having nothing.

reduce_unusual <- function(x, options, delivery, comm) {
  op <- .Call(C_op_name, options$op)
  result <- if (is.null(op)) {
    fold(x, options$op, options, comm)
  } else {
    options$op <- op
    outline <- agree("allreduce", comm, value = outline_operand(x, options))
    common <- common_operand(gather_list(outline, comm))
    reduce_leaves(x, common, options, comm)
  }
  if (delivery == "scattered") result[local_indices(length(result), comm = comm)] else result
}

reduce_leaves <- function(x, common, options, comm) {
  leaves <- list_leaves(x, common)
  is_vector <- vapply(leaves, function(leaf) leaf$kind == "vector", NA)
  limit <- if (is.null(options$exclusive)) Inf else comm_rank(comm) - options$exclusive
  contributors <- vapply(leaves, function(leaf) sum(leaf$ranks <= limit), 0L)
  results <- vector("list", length(leaves))
  results[is_vector] <- .Call(
    C_reduce_conformed,
    conformed_vectors(leaves[is_vector], contributors[is_vector]),
    options$op,
    options$na.rm,
    options$exact,
    options$root,
    options$exclusive,
    comm
  )
  for (i in which(!is_vector)) {
    total <- fold(leaves[[i]]$value, foreign_ops[[options$op]], options, comm)
    results[i] <- list(finish_foreign(total, options$op, contributors[[i]]))
  }
  results[contributors == 0L & !isTRUE(options$exclusive)] <- list(NULL)
  if (is.null(options$root) || options$root == comm_rank(comm)) rebuild_operand(common, results)
}

# What allreduce() gives, from operands that are all in this process.
reduce_pieces <- function(pieces, options) {
  fold_all <- function(values, op) Reduce(op, Filter(Negate(is.null), values))
  op <- .Call(C_op_name, options$op)
  if (is.null(op)) {
    return(fold_all(pieces, options$op))
  }
  options$op <- op
  common <- common_operand(lapply(pieces, outline_operand, options))
  by_rank <- lapply(pieces, list_leaves, common)
  leaves <- by_rank[[1L]]
  values <- lapply(by_rank, field_of, "value")
  is_vector <- vapply(leaves, function(leaf) leaf$kind == "vector", NA)
  contributors <- lengths(field_of(leaves, "ranks"))
  results <- vector("list", length(leaves))
  results[is_vector] <- .Call(
    C_reduce_locally,
    conformed_vectors(leaves[is_vector], contributors[is_vector]),
    lapply(values, `[`, is_vector),
    op,
    options$na.rm,
    options$exact,
    alone
  )
  for (i in which(!is_vector)) {
    total <- fold_all(field_of(values, i), foreign_ops[[op]])
    results[[i]] <- finish_foreign(total, op, contributors[[i]])
  }
  rebuild_operand(common, results)
}

conformed_vectors <- function(leaves, contributors) {
  list(
    field_of(leaves, "value"),
    vapply(leaves, `[[`, 0L, "type"),
    vapply(leaves, `[[`, 0, "length"),
    contributors
  )
}

foreign_ops <- list(sum = `+`, mean = `+`, prod = `*`)

finish_foreign <- function(total, op, count) {
  if (op == "mean" && !is.null(total)) total / count else total
}
