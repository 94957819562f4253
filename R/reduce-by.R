#' Reduce by key
#'
#' Like `aggregate()` on the pooled rows. The ranks may hold any number of rows, and different keys.
#' Each rank reduces its own rows first, so only one row per key and rank travels.
#'
#' Keys sort as by `order(key_1, key_2, ..., method = "radix")`, and `NA` is a key. Text is one key
#' in any encoding, and keeps its bytes. Columns may differ among ranks as in [allgather()]. Values
#' of a class with its own arithmetic, such as `units`, are pooled whole and reduced by its methods.
#'
#' With `by` missing, `x` is a named vector or a [table()], and its names are the keys. The result
#' is a vector or table with all ranks' categories, sorted as by [global_factor()]. The dimensions
#' of tables pair by name, and a category that a rank's table lacks counts as 0 there.
#'
#' @param x A vector; or a list, data frame or matrix of columns. `float32` is reduced as double.
#' @param by A vector of keys, or a list or data frame of those, with a key for each row of `x`.
#' @param op A built-in op of [allreduce()], or an associative function of two values.
#' @inheritParams allreduce
#' @return A data frame, the same on every rank: the keys (a lone vector as column `key`), then the
#'   reduced columns (a lone vector as column `value`).
#' @examples
#' mine <- mtcars[local_indices(nrow(mtcars)), ]
#' allreduce_by(mine[c("mpg", "hp")], mine["cyl"], mean)
#' allreduce_by(table(mine$carb))
#' @export
allreduce_by <- function(x, by, op = "sum", na.rm = FALSE, comm = comm_world()) {
  by_names <- missing(by)
  collective("allreduce_by", comm, function(comm) {
    evaluate(x, if (!by_names) by, op, na.rm)
    op <- agree(comm, by_options(op, na.rm, by_names), .Call(C_op_name, op) %||% op)
    if (by_names) reduce_by_names(x, op, na.rm, comm) else reduce_rows(x, by, op, na.rm, comm)
  })
}

by_options <- function(op, na.rm, by_names) {
  check(is_flag(na.rm), "`na.rm` must be TRUE or FALSE.")
  list(op = .Call(C_op_name, op) %||% op, na.rm = na.rm, by = if (by_names) "missing" else "given")
}

as_columns <- function(x, lone_name, prefix) {
  if (is.atomic(x) && is.null(attributes(x))) {
    return(`names<-`(list(x), lone_name))
  }
  if (is.matrix(x)) {
    x <- as.data.frame(x)
  }
  columns <- if (is.list(x) && !inherits(x, "POSIXlt")) {
    as.list(x)
  } else {
    `names<-`(list(x), lone_name)
  }
  names <- names(columns) %||% character(length(columns))
  names[!nzchar(names)] <- paste0(prefix, seq_along(names))[!nzchar(names)]
  `names<-`(lapply(columns, as_column), names)
}

as_column <- function(x) {
  x <- as_computable(x)
  check(is.atomic(x) && length(dim(x)) < 2L, "The columns of `x` and `by` must be vectors.")
  if (is.null(attributes(x))) x else unname(normal_piece(x, FALSE))
}

as_rows <- function(x, by, op, na.rm) {
  values <- as_columns(x, "value", "V")
  keys <- as_columns(by %||% logical(), "key", "Group.")
  check(length(keys) > 0L && length(values) > 0L, "`x` and `by` must each have a column.")
  check(
    !any(vapply(keys, typeof, "") %in% c("complex", "raw")),
    "Complex and raw keys have no order."
  )
  rows <- lengths(c(keys, values), FALSE)
  check(
    all(rows == rows[[1L]]),
    "`x` and `by` must have the same number of rows, not ",
    format_value(unique(rows)),
    "."
  )
  check(is.character(op) || !na.rm, "`na.rm` applies to the built-in ops, not to a function.")
  if (is.character(op) && rows[[1L]] > 0L) {
    lapply(values, reduced_form, op)
  }
  list(keys = keys, values = values)
}

# A vector whose stored values are equal, and sort, as the keys do in any locale.
sortable <- function(key) {
  if (is.character(key)) {
    comparable(`attributes<-`(key, NULL))
  } else if (is.object(key) && .Call(C_joined_form, key) == "foreign") {
    as.vector(unclass(xtfrm(key)))
  } else {
    key
  }
}

group_rows <- function(keys) .Call(C_group_rows, lapply(keys, sortable))

# The same, but bare text in two encodings may make two groups.
group_rows_quickly <- function(keys) {
  .Call(C_group_rows, lapply(keys, function(key) if (is.object(key)) sortable(key) else key))
}

slice_columns <- function(columns, rows) {
  lapply(columns, function(x) if (is.object(x)) slice(x, rows) else x[rows])
}

reduce_rows <- function(x, by, op, na.rm, comm) {
  own <- agree(comm, value = if (!is.null(x)) as_rows(x, by, op, na.rm))
  models <- unclass(allgather(sample_row(own$values), comm = comm))
  if (is.null(models)) {
    return(NULL)
  }
  is_foreign <- is.character(op) && any(vapply(models, reduced_form, "", op) == "foreign")
  own <- agree(
    comm,
    value = if (!is.null(own)) {
      values <- cast_columns(own$values, models)
      if (is_foreign) {
        list(keys = own$keys, values = values)
      } else {
        start_rows(own$keys, values, op, na.rm, comm)
      }
    }
  )
  keys <- unclass(allgather(if (!is.null(own)) frame_of(own$keys), comm = comm))
  values <- unclass(allgather(if (!is.null(own)) frame_of(own$values), comm = comm))
  groups <- group_rows(keys)
  values <- if (is_foreign) {
    on_first(lapply(values, summarise_groups, groups, op, na.rm), comm)
  } else if (is.character(op)) {
    Map(finish_groups, values, models, MoreArgs = list(groups, op, na.rm))
  } else {
    together(lapply(values, fold_groups, groups, op), comm)
  }
  keys <- slice_columns(keys, groups$first_row)
  ranked <- lapply(unname(keys), function(key) {
    if (inherits(key, "integer64")) bit64::rank(key) else unclass(sortable(key))
  })
  frame_of(slice_columns(c(keys, values), do.call(order, c(ranked, method = "radix"))))
}

# One row for each of this rank's keys. Text in two encodings may have two, unless order matters.
start_rows <- function(keys, values, op, na.rm, comm) {
  if (is.function(op)) {
    groups <- group_rows(keys)
    values <- lapply(values, fold_groups, groups, op)
  } else {
    groups <- group_rows_quickly(keys)
    values <- lapply(values, start_groups, groups, op, na.rm, comm_rank(comm))
  }
  list(keys = slice_columns(keys, groups$first_row), values = values)
}

reduce_groups <- function(x, groups, op, na.rm = FALSE) {
  result <- .Call(C_reduce_groups, x, groups$of_row, length(groups$first_row), op, na.rm)
  if (inherits(x, "integer64") && !op %in% c("all", "any")) {
    oldClass(result) <- "integer64"
  }
  result
}

# Means and ranks take a data frame of several partial results.
start_groups <- function(x, groups, op, na.rm, rank) {
  count <- length(groups$first_row)
  if (op == "mean") {
    terms <- if (inherits(x, "integer64")) halves_of(x) else list(sum = x)
    present <- tabulate(if (na.rm) groups$of_row[!is.na(x)] else groups$of_row, count)
    terms <- lapply(terms, function(x) if (inherits(x, "integer64")) x else unclass(x))
    frame_of(c(lapply(terms, reduce_groups, groups, "sum", na.rm), list(count = present)))
  } else if (startsWith(op, "rank")) {
    frame_of(list(
      extreme = reduce_groups(x, groups, substring(op, 6L), na.rm),
      rank = rep(rank, count)
    ))
  } else {
    reduce_groups(x, groups, op, na.rm)
  }
}

finish_groups <- function(partial, model, groups, op, na.rm) {
  if (op == "mean") {
    sums <- lapply(unclass(partial), reduce_groups, groups, "sum")
    result <- if (is.null(sums$high)) sums$sum / sums$count else mean_of_halves(sums, sums$count)
  } else if (startsWith(op, "rank")) {
    extreme <- reduce_groups(partial$extreme, groups, substring(op, 6L), na.rm)
    holds <- (partial$extreme == extreme[groups$of_row]) %in% TRUE
    result <- reduce_groups(replace(partial$rank, !holds, NA), groups, "min", TRUE)
  } else {
    # A NaN among partial sums or products is a result, and not a value to remove.
    result <- reduce_groups(partial, groups, op, na.rm && !op %in% c("sum", "prod"))
  }
  like(result, if (is.object(model) || op == "sum") allreduce(sample_of(model), op, comm = alone))
}

fold_groups <- function(x, groups, op) {
  map_groups(x, groups, function(group) Reduce(op, as.list(group)))
}

summarise_groups <- function(x, groups, op, na.rm) {
  check(
    op %in% c(names(foreign_ops), "all", "any"),
    "The op \"",
    op,
    "\" is not defined for every column."
  )
  map_groups(x, groups, function(group) get(op, baseenv())(group, na.rm = na.rm))
}

map_groups <- function(x, groups, f) {
  rows <- unname(split(seq_along(x), groups$of_row))
  values <- lapply(rows, function(rows) f(if (is.object(x)) slice(x, rows) else x[rows]))
  check(all(lengths(values) == 1L), "`op` must return a single value.")
  if (length(values) > 0L) do.call(c, values) else x
}
