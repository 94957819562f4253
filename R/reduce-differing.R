# Reductions by a user's function, and of operands that differ in shape or are foreign.

reduce_differing <- function(x, options, survey, comm) reduce_pieces(list(x), options, survey, comm)

reduce_and_cut <- function(x, options, comm) {
  result <- allreduce(x, options$op, options$na.rm, options$exact, comm)
  result[local_indices(length(result), comm = comm)]
}

reduce_pieces <- function(pieces, options, survey = NULL, comm = alone) {
  op <- .Call(C_op_name, options$op)
  if (is.null(op)) {
    if (is_summary(options$op)) {
      return(summarise_elements(pieces, options, comm))
    }
    check_fold_keeps_missing(options$na.rm)
    return(fold(pieces, options$op, options, comm))
  }
  options$op <- op
  prototype <- survey$prototype
  foreign <- list(NULL)
  if (is.null(prototype)) {
    outline <- function(x) outline_operand(x, options)
    prototype <- intern_nodes(agree_on_prototype(pieces, survey, outline, pool_operands, comm))
    foreign <- lapply(pieces, foreign_values, prototype)
    if (length(foreign[[1L]]) == 0L) remember(prototype, survey)
  }
  options <- options[c("op", "na.rm", "exact", "root", "exclusive")]
  result <- .Call(C_reduce_as, pieces, prototype, options, comm)
  if (length(foreign[[1L]]) == 0L) {
    return(result)
  }
  totals <- reduce_foreign(foreign, options, comm)
  if (is.null(options$root) || options$root == comm_rank(comm)) {
    with_foreign(result, prototype, totals)
  }
}

outline_operand <- function(x, options) {
  if (is.null(x)) {
    return(NULL)
  }
  x <- as_posixct(x)
  form <- .Call(C_reduced_form, x, options$op)
  if (form == "foreign") {
    return(outline_foreign(x, options))
  }
  shape <- attributes(if (is_float(x)) x@Data else x)
  shape <- shape[names(shape) %in% shape_attributes]
  if (form == "vector") {
    return(new_node(sample_of(x), shape, as.double(length(x))))
  }
  children <- lapply(unname(unclass(x)), outline_operand, options)
  new_node(list_sample(x), shape, as.double(length(children)), children)
}

foreign_ops <- list(sum = `+`, mean = `+`, prod = `*`, min = pmin, max = pmax)

outline_foreign <- function(x, options) {
  check(
    options$op %in%
      names(foreign_ops) &&
      (options$op %in% c("min", "max") || !(options$na.rm || options$exact)),
    "An object of class ",
    class(x)[[1L]],
    " is reduced by its own methods, so `op` must be \"min\" or \"max\"; or \"sum\", \"mean\" or ",
    "\"prod\" without `na.rm` or `exact`; or a function."
  )
  shape <- list(dim = dim(x), dimnames = dimnames(x), names = names(x))
  # Base R's default methods would ignore what the attributes say.
  if (!isS4(x) && !reduces_itself(oldClass(x))) {
    shape$attributes <- other_attributes(x)
  }
  # S4 packages switch among their classes as the values allow, and define `+` across them.
  family <- if (isS4(x)) noquote(attr(class(x), "package")) else family_of(x)
  new_node(NULL, shape, as.double(length(x)), family = family, where = "")
}

pool_operands <- function(nodes, ranks, where) {
  ranks <- ranks[lengths(nodes) > 0L]
  nodes <- nodes[lengths(nodes) > 0L]
  if (all_identical(nodes)) {
    return(if (length(nodes) > 0L) replace(nodes[[1L]], "ranks", list(unlist(ranks))))
  }
  nodes <- drop_lone_dims(nodes)
  samples <- field_of(nodes, "sample")
  decides <- !vapply(samples, is_blank, NA)
  decides <- decides | !any(decides) | any(vapply(samples, function(x) is.raw(x) || is.list(x), NA))
  pooled <- nodes[decides][[1L]]
  # Only plain vectors can be cast to each other's class.
  families <- lapply(nodes[decides], function(node) {
    if (is.data.frame(node$sample)) {
      noquote("data.frame")
    } else {
      node$family %||% family_of(node$sample)
    }
  })
  is_foreign <- vapply(samples, is.null, NA)
  are_kin <- all(is_foreign[decides]) && length(Reduce(intersect, families)) > 0L
  if (!are_kin && any(is_foreign | vapply(samples, is.list, NA))) {
    require_equal(families, ranks[decides], paste("the class of", where))
  }
  check_shapes(nodes, ranks, where, decides)
  pooled$ranks <- unlist(ranks)
  if (is.list(pooled$sample)) {
    names <- pooled$shape[["names"]]
    steps <- if (is.null(names)) {
      sprintf("[[%d]]", seq_len(pooled$length))
    } else {
      paste0("$", printable(names))
    }
    wheres <- sprintf("%s%s`", sub("`$", "", where), steps[seq_len(pooled$length)])
    pooled$children <- pool_children(nodes, pool_operands, ranks, wheres)
  } else if (!is.null(pooled$sample)) {
    pooled$sample <- pool_samples(samples[decides], ranks[decides], where)
  }
  pooled
}

# A one-dimensional array counts as a vector, where other ranks have one.
drop_lone_dims <- function(nodes) {
  dimensions <- lengths(field_of(field_of(nodes, "shape"), "dim"))
  for (i in which(dimensions == 1L & any(dimensions == 0L))) {
    nodes[[i]]$shape <- list(names = nodes[[i]]$shape[["dimnames"]][[1L]])
  }
  nodes
}

check_shapes <- function(nodes, ranks, where, decides) {
  shapes <- comparable(field_of(nodes, "shape"))
  agree_on <- function(what, values = field_of(shapes, what), hint = NULL, among = TRUE) {
    require_equal(values[among], ranks[among], sprintf("the %s of %s", what, where), hint)
  }
  is_list <- is.list(nodes[[1L]]$sample)
  hint <- "To add up values by name or by category, use allreduce_by()."
  if (!is_list || !pair_by_name(field_of(shapes, "names"))) {
    agree_on("names", hint = if (!is_list) hint)
  }
  is_table <- inherits(nodes[[1L]]$sample, "table") || length(shapes[[1L]][["dim"]]) == 1L
  agree_on("dim", hint = if (is_table) hint)
  agree_on("length", field_of(nodes, "length"))
  dimnames <- lapply(field_of(shapes, "dimnames"), function(x) if (any(lengths(x) > 0L)) x)
  agree_on("dimnames", dimnames, if (is_table) hint)
  agree_on("row names", field_of(shapes, "row.names"))
  agree_on("tsp", among = decides)
  agree_on("attributes", hint = "Load the package that has its methods.", among = decides)
}

# Folds each foreign value by its own methods. `pieces` has a list of them for each piece.
reduce_foreign <- function(pieces, options, comm) {
  op <- foreign_ops[[options$op]]
  combine <- function(a, b) {
    if (is.null(a) || is.null(b)) {
      return(a %||% b)
    }
    if (is_blank(a) || is_blank(b)) {
      known <- if (is_blank(a)) b else a
      return(if (options$na.rm) known else replace(known, seq_along(known), NA))
    }
    if (options$na.rm) op(a, b, na.rm = TRUE) else op(a, b)
  }
  partials <- lapply(pieces, function(x) list(totals = x, counts = !vapply(x, is.null, NA)))
  step <- function(a, b) {
    list(totals = Map(combine, a$totals, b$totals), counts = a$counts + b$counts)
  }
  folded <- fold(partials, step, options, comm)
  if (options$op != "mean" || is.null(folded)) {
    return(folded$totals)
  }
  Map(function(total, count) if (count > 0L) total / count, folded$totals, folded$counts)
}
