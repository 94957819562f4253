# Reductions that C hands back: user functions, operands that need their own methods, and ranks
# that differ in type, in the order of named leaves, or by having nothing.

reduce_unusual <- function(x, options, delivery, comm) {
  result <- reduce_pieces(list(x), options, comm)
  if (delivery == "scattered") result[local_indices(length(result), comm = comm)] else result
}

# `pieces` are the operands in this process: a rank's own, or every rank's if it works alone.
reduce_pieces <- function(pieces, options, comm) {
  op <- .Call(C_op_name, options$op)
  if (is.null(op)) {
    return(fold(pieces, options$op, options, comm))
  }
  options$op <- op
  outlines <- agree(comm, value = lapply(pieces, outline_operand, options))
  common <- common_operand(do.call(c, gather_list(outlines, comm)))
  by_piece <- lapply(pieces, list_leaves, common)
  leaves <- by_piece[[1L]]
  values <- lapply(by_piece, field_of, "value")
  is_vector <- vapply(leaves, function(leaf) leaf$kind == "vector", NA)
  limit <- if (is.null(options$exclusive)) Inf else comm_rank(comm) - options$exclusive
  contributors <- vapply(leaves, function(leaf) sum(leaf$ranks <= limit), 0L)
  results <- vector("list", length(leaves))
  results[is_vector] <- .Call(
    C_reduce_conformed,
    lapply(values, `[`, is_vector),
    list(
      vapply(leaves[is_vector], `[[`, 0L, "type"),
      vapply(leaves[is_vector], `[[`, 0, "length"),
      contributors[is_vector]
    ),
    options[c("op", "na.rm", "exact", "root", "exclusive")],
    comm
  )
  for (i in which(!is_vector)) {
    total <- fold(field_of(values, i), foreign_ops[[op]], options, comm)
    results[i] <- list(finish_foreign(total, op, contributors[[i]]))
  }
  results[contributors == 0L & !isTRUE(options$exclusive)] <- list(NULL)
  if (is.null(options$root) || options$root == comm_rank(comm)) rebuild_operand(common, results)
}

foreign_ops <- list(sum = `+`, mean = `+`, prod = `*`)

finish_foreign <- function(total, op, count) {
  if (op == "mean" && !is.null(total)) total / count else total
}
