#' Reduce by key
#'
#' Like `aggregate()` on the pooled rows. The ranks may hold any number of rows, and different keys.
#' Each rank reduces its own rows first, so only one row per key and rank travels. A summary, such
#' as `median`, gets all of a group's values in their pooled order, on one rank.
#'
#' Keys sort as by `order(key_1, key_2, ..., method = "radix")`, and `NA` is a key. Text is one key
#' in any encoding, and keeps its bytes. Columns may differ among ranks as in [allgather()]. Values
#' of a class with its own arithmetic, such as `units`, are reduced by its methods. `min` and `max`
#' also take text and ordered factors.
#'
#' With `by` missing, `x` is a named vector or a [table()], and its names are the keys. The result
#' is a vector or table with all ranks' categories, sorted as by [global_factor()]. The dimensions
#' of tables pair by name, and a category that a rank's table lacks counts as 0 there.
#'
#' @param x A vector; or a list, data frame or matrix of columns. `float32` is reduced as double.
#' @param by A vector of keys, or a list or data frame of those, with a key for each row of `x`.
#' @param op An op of [allreduce()], or with `by` a named list of them. A function of two values
#'   must give a single one. A summary that gives several makes a matrix or list column, as in
#'   `aggregate()`.
#' @param na.rm A logical: whether to leave out `NA` and `NaN`, also from what a summary gets.
#' @inheritParams comm_world
#' @return A data frame, the same on every rank: the keys (a lone vector as column `key`), then the
#'   reduced columns (a lone vector as column `value`). A list of ops gives columns with its names,
#'   or for the columns of a list, data frame or matrix, with names such as `mpg.mid`.
#' @examples
#' mine <- mtcars[local_indices(nrow(mtcars)), ]
#' allreduce_by(mine[c("mpg", "hp")], mine["cyl"], mean)
#' allreduce_by(mine$mpg, mine["cyl"], list(n = length, mid = median))
#' allreduce_by(table(mine$carb))
#' @export
allreduce_by <- function(x, by, op = "sum", na.rm = FALSE, comm = comm_world()) {
  by_names <- missing(by)
  collective("allreduce_by", comm, function(comm) {
    evaluate(x, if (!by_names) by, op, na.rm)
    ops <- NULL
    agree(comm, by_options(ops <- as_ops(op, by_names), na.rm, by_names))
    if (by_names) {
      reduce_by_names(x, ops[[1L]], na.rm, comm)
    } else {
      reduce_rows(x, by, ops, na.rm, comm)
    }
  })
}

# A list of the names of built-in ops, and of other functions. A lone op has no name.
as_ops <- function(op, by_names) {
  if (!is.list(op)) {
    return(list(.Call(C_op_name, op) %||% op))
  }
  check(!by_names, "A list of ops needs `by`.")
  names <- names(op)
  check(
    length(names) > 0L && all(nzchar(names)) && !anyDuplicated(names),
    "Each op in a list must have a name of its own, as in `list(n = length, mid = median)`."
  )
  lapply(op, function(op) .Call(C_op_name, op) %||% op)
}

by_options <- function(ops, na.rm, by_names) {
  check(is_flag(na.rm), "`na.rm` must be TRUE or FALSE.")
  op <- if (is.null(names(ops))) {
    ops[[1L]]
  } else {
    noquote(paste(names(ops), "=", vapply(ops, describe_op, "")))
  }
  list(op = op, na.rm = na.rm, by = if (by_names) "missing" else "given")
}

group_rows <- function(keys) .Call(C_group_rows, lapply(keys, sortable))

# The same, but bare text in two encodings may make two groups.
group_rows_quickly <- function(keys) {
  .Call(C_group_rows, lapply(keys, function(key) if (is.object(key)) sortable(key) else key))
}

slice_columns <- function(columns, rows) {
  lapply(columns, function(x) if (is_simple(x)) .Call(C_take, x, rows) else slice(x, rows))
}

# Up to this many rows, dividing the work among the ranks costs more than it saves.
few_rows <- 4096

reduce_rows <- function(x, by, ops, na.rm, comm) {
  if (is_columnless(x)) {
    x <- NULL
  }
  own <- agree(comm, value = if (!is.null(x)) group_own_rows(x, by, ops))
  facts <- c(
    length(own$groups$first_row),
    length(own$groups$of_row),
    is_table_like(x),
    .Call(C_rows_shape, own$values)
  )
  facts <- allgather(facts, comm = comm)
  dim(facts) <- c(4L, comm_size(comm))
  values <- conform(own$values, comm, facts[4L, ])
  if (is.null(values)) {
    return(NULL)
  }
  groups <- own$groups %||% list(of_row = integer(), first_row = integer())
  statistics <- NULL
  partials <- agree(comm, value = {
    statistics <- statistics_of(values, ops, na.rm, any(facts[3L, ] > 0))
    lapply(statistics, start_statistic, groups, comm_rank(comm))
  })
  ways <- vapply(statistics, `[[`, "", "way")
  is_summary <- ways %in% c("summary", "median")
  has_summary <- any(is_summary)
  total <- sum(facts[1L + has_summary, ])
  if (total <= few_rows && all(ways %in% c("kernel", "count"))) {
    keys <- as.list(allgather(own$keys, comm = comm))
    partials <- as.list(allgather(frame_of(partials), comm = comm))
    return(finish_rows(keys, partials, statistics))
  }
  keys <- as.list(conform(own$keys, comm))
  buckets <- bucket_groups(
    keys,
    if (has_summary) groups$of_row else seq_along(groups$first_row),
    total,
    comm
  )
  statistics[is_summary] <- send_values(
    statistics[is_summary],
    partials[is_summary],
    groups,
    buckets,
    comm
  )
  rows <- send_buckets(frame_of(list(frame_of(keys), frame_of(partials))), buckets, comm)
  finished <- together(finish_rows(as.list(rows[[1L]]), as.list(rows[[2L]]), statistics), comm)
  result <- as.list(allgather(finished, comm = comm))
  listed <- which(ways %in% c("summary", "fold"))
  result[length(keys) + listed] <- Map(
    simplify_results,
    result[length(keys) + listed],
    statistics[listed]
  )
  frame_of(result)
}

# Text in two encodings may make two groups, unless the order of the values matters.
group_own_rows <- function(x, by, ops) {
  values <- as_columns(x, "value", "V")
  check(length(values) > 0L, "`x` must have a column.")
  keys <- as_keys(by, lengths(values, FALSE))
  is_quick <- all(vapply(ops, function(op) is.character(op) || identical(op, stats::median), NA))
  groups <- if (is_quick) group_rows_quickly(keys) else group_rows(keys)
  list(
    values = frame_of(values),
    keys = frame_of(slice_columns(keys, groups$first_row)),
    groups = groups
  )
}

# For each group, the rank that finishes it, plus one. Each rank gets a range of keys with about
# equally many of the `total` items. `of_item` has the group of each of this rank's items.
bucket_groups <- function(keys, of_item, total, comm) {
  if (total <= few_rows || comm_size(comm) == 1L) {
    return(rep(1L, length(keys[[1L]])))
  }
  ordering <- as_ordering(portable_keys(keys, comm))
  drawn <- of_item[spread_sample(length(of_item), max(1024, 64 * comm_size(comm)) / total)]
  sample <- pool_sorted(ordering, drawn, drawn, comm)
  splitters <- lapply(sample, `[`, utils::head(local_ends(length(sample[[1L]]), comm), -1L))
  .Call(C_bucket_by_order, ordering$keys, NULL, splitters, ordering$decreasing, NULL)
}

# Gives each summary the values of the groups that this rank finishes, in the order of their
# partials.
send_values <- function(statistics, partials, groups, buckets, comm) {
  arrived <- list()
  for (i in seq_along(statistics)) {
    column <- as.character(statistics[[i]]$column)
    arrived[[column]] <- arrived[[column]] %||%
      send_groups(statistics[[i]], partials[[i]], groups, buckets, comm)
    statistics[[i]]$x <- arrived[[column]]
  }
  statistics
}

send_groups <- function(statistic, sizes, groups, buckets, comm) {
  sorted <- agree(comm, value = {
    x <- statistic$x
    of_row <- groups$of_row
    if (statistic$na.rm && anyNA(x)) {
      present <- which(!is.na(x))
      of_row <- of_row[present]
      x <- slice(x, present)
    }
    sort_by_bucket(x, of_row, sizes, order(buckets, method = "radix"))
  })
  by_rank <- list(of_row = buckets, first_row = seq_len(comm_size(comm)))
  shuffle_rows(sorted, reduce_groups(sizes, by_rank, "sum"), comm)
}

finish_rows <- function(keys, partials, statistics) {
  groups <- group_rows(keys)
  keys <- slice_columns(keys, groups$first_row)
  values <- .mapply(finish_statistic, list(statistics, partials), list(groups))
  frame_of(slice_columns(
    c(keys, `names<-`(values, names(statistics))),
    order_by(as_ordering(keys))
  ))
}
