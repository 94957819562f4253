#' Reduce by key
#'
#' Like `aggregate()` on the pooled rows. The ranks may hold any number of rows, and different keys.
#' Each rank reduces its own rows first, so only one row per key and rank travels.
#'
#' Keys sort as by `order(key_1, key_2, ..., method = "radix")`, and `NA` is a key.
#'
#' With `by` missing, `x` is a named vector or a [table()], and its names are the keys. The result
#' is a vector or table with all ranks' categories; numeric ones come in numeric order. A category
#' that a rank's table lacks counts as 0 there.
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

reduce_by_names <- function(x, op, na.rm, comm) {
  if (allreduce(is.table(x), "any", comm = comm)) {
    return(reduce_tables(x, op, na.rm, comm))
  }
  agree(
    comm,
    value = check(
      length(x) == 0L || (is.atomic(x) && !is.null(names(x))),
      "Without `by`, `x` must be a named vector or a table."
    )
  )
  rows <- reduce_rows(unname(c(x)), as.character(names(x)), op, na.rm, comm)
  `names<-`(rows$value, rows$key)[match(sort_categories(rows$key), rows$key)]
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
  x <- if (inherits(x, "float32")) float::dbl(x) else unwrap_operand(x)
  if (inherits(x, c("table", "ts", "AsIs"))) {
    x <- unclass(x)
  }
  check(is.atomic(x) && length(dim(x)) < 2L, "The columns of `x` and `by` must be plain vectors.")
  if (is.null(names(x)) && is.null(dim(x))) x else unname(`dim<-`(x, NULL))
}

reduce_rows <- function(x, by, op, na.rm, comm) {
  own <- agree(comm, value = if (!is.null(x)) reduce_own_rows(x, by, op, na.rm, comm))
  # Empty columns settle the results' types and classes.
  likes <- if (is.character(op)) allreduce(own$likes, op, comm = comm)
  keys <- allgather(own$keys, comm = comm)
  if (is.null(keys)) {
    return(NULL)
  }
  values <- unclass(allgather(own$values, comm = comm))
  keys <- lapply(unclass(keys), function(key) if (is.character(key)) enc2utf8(key) else key)
  groups <- .Call(C_group_rows, keys)
  values <- if (is.character(op)) {
    extras <- if (op %in% names(partial_ops)) allgather(own$extras, comm = comm)
    Map(
      finish_groups,
      values,
      extras %||% list(NULL),
      likes[names(values)],
      MoreArgs = list(groups, op, na.rm)
    )
  } else {
    together(lapply(values, fold_groups, groups, op), comm)
  }
  keys <- lapply(keys, `[`, groups$first_row)
  sorted <- do.call(order, c(lapply(unname(keys), sortable), method = "radix"))
  frame_of(lapply(c(keys, values), `[`, sorted))
}

# As list2DF(), whose checks take longer than a small gather.
frame_of <- function(columns) {
  rows <- .set_row_names(length(columns[[1L]]))
  `attributes<-`(columns, list(names = names(columns), class = "data.frame", row.names = rows))
}

sortable <- function(key) if (inherits(key, "integer64")) bit64::rank.integer64(key) else key

reduce_own_rows <- function(x, by, op, na.rm, comm) {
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
  groups <- .Call(C_group_rows, keys)
  own <- list(keys = frame_of(lapply(keys, `[`, groups$first_row)))
  if (is.function(op)) {
    if (na.rm) {
      stop_bad_argument("`na.rm` applies to the built-in ops, not to a function.")
    }
    return(c(own, list(values = frame_of(lapply(values, fold_groups, groups, op)))))
  }
  partials <- lapply(values, start_groups, groups, op, na.rm, comm_rank(comm))
  c(
    own,
    list(
      likes = lapply(values, `[`, 0L),
      values = frame_of(field_of(partials, "value")),
      extras = if (op %in% names(partial_ops)) frame_of(field_of(partials, "extra"))
    )
  )
}

# Means and ranks are made from these.
partial_ops <- c(mean = "sum", rank.min = "min", rank.max = "max")

reduce_groups <- function(x, groups, op, na.rm) {
  if (op %in% names(partial_ops)) {
    op <- partial_ops[[op]]
  }
  result <- .Call(C_reduce_groups, x, groups$of_row, length(groups$first_row), op, na.rm)
  if (inherits(x, "integer64") && op %in% c("sum", "min", "max")) {
    oldClass(result) <- "integer64"
  }
  result
}

start_groups <- function(x, groups, op, na.rm, rank) {
  check(
    !is.null(.Call(C_vector_operand, x, op)),
    "A column of class ",
    class(x)[[1L]],
    " cannot be reduced."
  )
  if (is.object(x) && (op == "mean" || !inherits(x, "integer64"))) {
    x <- as.double(x)
  }
  count <- length(groups$first_row)
  extra <- if (op != "mean") {
    rep(rank, if (startsWith(op, "rank")) count else 0L)
  } else {
    tabulate(if (na.rm) groups$of_row[!is.na(x)] else groups$of_row, count)
  }
  list(value = reduce_groups(x, groups, op, na.rm), extra = extra)
}

finish_groups <- function(partial, extra, model, groups, op, na.rm) {
  # A NaN among partial sums or products is a result, and not a value to remove.
  result <- reduce_groups(partial, groups, op, na.rm && !op %in% c("sum", "mean", "prod"))
  if (op == "mean") {
    result <- result / reduce_groups(extra, groups, "sum", FALSE)
  } else if (startsWith(op, "rank")) {
    extra[!(partial == result[groups$of_row]) %in% TRUE] <- NA
    result <- reduce_groups(extra, groups, "min", TRUE)
  }
  fits <- is.integer(model) && !any(abs(result) > .Machine$integer.max, na.rm = TRUE)
  like(if (fits) as.integer(result) else result, model)
}

fold_groups <- function(x, groups, op) {
  folded <- lapply(unname(split(x, groups$of_row)), function(group) Reduce(op, as.list(group)))
  check(all(lengths(folded) == 1L), "`op` must return a single value.")
  if (length(folded) > 0L) do.call(c, folded) else x
}

sort_categories <- function(names) {
  numbers <- suppressWarnings(as.numeric(names))
  names[
    if (identical(is.na(numbers) & !is.nan(numbers), is.na(names))) {
      order(numbers, is.na(names))
    } else {
      order(names)
    }
  ]
}

reduce_tables <- function(x, op, na.rm, comm) {
  agree(
    comm,
    value = check(is.null(x) || is.table(x), "`x` must be a table, as on the other ranks.")
  )
  by_rank <- gather_list(dimnames(x), comm)
  ranks <- which(lengths(by_rank) > 0L) - 1L
  by_rank <- by_rank[ranks + 1L]
  require_equal(as.list(lengths(by_rank)), ranks, "the number of dimensions of `x`")
  categories <- lapply(seq_along(by_rank[[1L]]), function(dimension) {
    seen <- unique(Filter(length, field_of(by_rank, dimension)))
    # Equal categories are a factor's levels, or are sorted already.
    if (length(seen) == 1L) seen[[1L]] else sort_categories(unique(as.character(unlist(seen))))
  })
  names(categories) <- names(by_rank[[1L]])
  full <- array(
    vector(if (is.null(x)) "integer" else typeof(x), 1L),
    lengths(categories, FALSE),
    categories
  )
  if (length(x) > 0L) {
    full <- do.call(
      `[<-`,
      c(list(full), unname(Map(match, dimnames(x), categories)), list(value = x))
    )
  }
  allreduce(structure(full, class = "table"), op, na.rm, comm = comm)
}
