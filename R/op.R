# What a function means as an `op`: a summary takes all values in one argument, and a fold takes two
# values at a time.

how_to_say <- "\nSay which: pass `function(x) f(x)` or `function(a, b) f(a, b)`."

is_summary <- function(op) {
  # It takes `...`, but as a fold it would cross the values of two ranks.
  if (identical(op, table)) {
    return(TRUE)
  }
  arguments <- formals(if (is.primitive(op)) args(op) %||% c else op)
  names <- names(arguments)
  if (length(names) == 0L || names[[1L]] == "...") {
    check(
      length(names) == 0L || is_from_base(op),
      "`op` takes `...`, so it could summarise all values or combine two.",
      how_to_say
    )
    return(FALSE)
  }
  if (length(names) == 1L || names[[2L]] %in% c("...", "na.rm")) {
    return(TRUE)
  }
  has_default <- !identical(arguments[[2L]], substitute())
  check(
    if (has_default) is_setting(arguments[2L]) || is_from_base(op) else !may_lack(op, names[[2L]]),
    "`op` could summarise all values as its `",
    names[[1L]],
    "`, or combine two with its `",
    names[[2L]],
    "`.",
    how_to_say
  )
  has_default
}

# Whether a default looks like a setting, and not like the value that a fold starts from.
is_setting <- function(argument) {
  value <- argument[[1L]]
  if (is.call(value)) {
    return(identical(value[[1L]], quote(c)) && length(value) > 2L)
  }
  is_flag <- is_flag(value) && nchar(names(argument)) > 1L
  is_flag || ((is.numeric(value) || is.character(value)) && !value %in% c(0, 1, Inf, NA, ""))
}

# Not a function that one of base R's has made, as Negate() does.
is_from_base <- function(op) environmentName(environment(op) %||% baseenv()) %in% default_packages

# Whether a function, or its default method, asks if an argument is missing.
may_lack <- function(op, name) {
  code <- body(op)
  if (is.call(code) && identical(code[[1L]], quote(UseMethod))) {
    code <- body(utils::getS3method(code[[2L]], "default", TRUE, environment(op)) %||% op)
  }
  words <- all.names(code)
  name %in% words[which(words == "missing") + 1L]
}

# A summary of each element's values across ranks, for allreduce() and its kin.
summarise_elements <- function(pieces, options, comm) {
  if (!is.null(options$exclusive)) {
    pieces <- gather_list(pieces[[1L]], comm)[seq_len(comm_rank(comm) + !options$exclusive)]
    return(together(summarise_leaves(pieces, options, "`x`", alone), comm))
  }
  result <- summarise_leaves(pieces, options, "`x`", comm)
  if (is.null(options$root) || options$root == comm_rank(comm)) result
}

summarise_leaves <- function(pieces, options, where, comm) {
  nodes <- agree(comm, value = lapply(pieces, outline_leaf))
  nodes <- allgather(nodes, comm = comm)
  ranks <- which(lengths(nodes) > 0L) - 1L
  if (length(ranks) == 0L) {
    return(NULL)
  }
  nodes <- nodes[ranks + 1L]
  model <- nodes[[1L]]
  require_equal(
    lapply(nodes, function(node) is.list(node$sample)),
    ranks,
    paste("whether", where, "is a list")
  )
  check_shapes(nodes, as.list(ranks), where, TRUE)
  if (is.list(model$sample)) {
    pieces <- lapply(pieces, align_elements, model$shape[["names"]])
    leaves <- lapply(seq_len(model$length), function(i) {
      summarise_leaves(field_of(pieces, i), options, sprintf("element %d of %s", i, where), comm)
    })
    return(renew_table(`attributes<-`(leaves, c(model$shape, attributes(model$sample)))))
  }
  flat <- lapply(pieces, function(x) if (!is.null(x)) as_column(`dim<-`(as_computable(x), NULL)))
  values <- if (length(flat) == 1L) flat[[1L]] else join_pieces(flat)
  by <- rep_len(seq_len(model$length), length(values))
  result <- reduce_rows(values, by, list(options$op), options$na.rm, comm)[[2L]]
  check(is.atomic(result) && is.null(dim(result)), "`op` must return a single value.")
  `attributes<-`(result, c(model$shape[names(model$shape) != "tsp"], attributes(result)))
}

outline_leaf <- function(x) {
  if (!is.null(x)) {
    x <- as_computable(x)
    shape <- attributes(x)[names(attributes(x)) %in% shape_attributes]
    new_node(if (is.list(x)) list_sample(x) else NA, shape, as.double(length(x)))
  }
}
