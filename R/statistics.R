# A statistic of allreduce_by() is an op on a column `x`. Each rank starts it with a partial result
# for each of its groups, and those are finished where they meet. Its `way` is one of:
#
# - "kernel": a built-in op; "text": an extreme of text; "count": length();
# - "fold": a function of two values;
# - "summary", or "median" of plain numbers: the partials only count values, which travel apart.

statistics_of <- function(values, ops, na.rm, has_columns) {
  statistics <- list()
  for (column in seq_along(values)) {
    for (op in ops) {
      x <- .subset2(values, column)
      statistics[[length(statistics) + 1L]] <- list(
        x = x,
        column = column,
        op = op,
        na.rm = na.rm,
        way = way_of(op, x, na.rm)
      )
    }
  }
  names(statistics) <- if (is.null(names(ops))) {
    names(values)
  } else if (has_columns) {
    paste(rep(names(values), each = length(ops)), names(ops), sep = ".")
  } else {
    names(ops)
  }
  statistics
}

way_of <- function(op, x, na.rm) {
  if (is.character(op)) {
    is_extreme <- op == "min" || op == "max"
    if (is_extreme && is.character(x) && !is_foreign(x)) {
      return("text")
    }
    if (!(is_extreme && is.ordered(x)) && reduced_form(x, op) != "foreign") {
      return("kernel")
    }
    check(
      op %in% c(names(foreign_ops), "all", "any"),
      "The op \"",
      op,
      "\" is not defined for every column."
    )
    "summary"
  } else if (identical(op, length)) {
    "count"
  } else if (identical(op, stats::median) && is.numeric(x) && !is.object(x)) {
    "median"
  } else if (identical(op, range) || is_summary(op)) {
    "summary"
  } else {
    check_fold_keeps_missing(na.rm)
    "fold"
  }
}

check_fold_keeps_missing <- function(na.rm) {
  check(
    !na.rm,
    "`na.rm` applies to the built-in ops and to summaries, not to a function of two values."
  )
}

start_statistic <- function(statistic, groups, rank) {
  x <- statistic$x
  switch(
    statistic$way,
    kernel = start_kernel(x, groups, statistic$op, statistic$na.rm, rank),
    text = text_extremes(x, groups, statistic$op, statistic$na.rm),
    fold = fold_groups(x, groups, statistic$op),
    count_values(x, groups, statistic$na.rm)
  )
}

finish_statistic <- function(statistic, partial, groups) {
  op <- statistic$op
  switch(
    statistic$way,
    kernel = finish_kernel(partial, statistic$x, groups, op, statistic$na.rm),
    text = text_extremes(partial, groups, op, statistic$na.rm),
    count = like(reduce_groups(partial, groups, "sum"), 0L),
    fold = fold_groups(partial, groups, op),
    median = median_groups(statistic$x, partial, groups),
    summary = {
      summary <- if (is.character(op)) get(op, baseenv()) else op
      of_row <- rep.int(groups$of_row, partial)
      lapply(split_groups(statistic$x, of_row, length(groups$first_row)), summary)
    }
  )
}

count_values <- function(x, groups, na.rm) {
  tabulate(if (na.rm) groups$of_row[!is.na(x)] else groups$of_row, length(groups$first_row))
}

reduce_groups <- function(x, groups, op, na.rm = FALSE) {
  result <- .Call(C_reduce_groups, x, groups$of_row, length(groups$first_row), op, na.rm)
  if (inherits(x, "integer64") && !op %in% c("all", "any")) {
    oldClass(result) <- "integer64"
  }
  result
}

# The partial result of a mean, or of the rank of an extreme, is a data frame of several columns.
start_kernel <- function(x, groups, op, na.rm, rank) {
  if (op == "mean") {
    terms <- if (inherits(x, "integer64")) halves_of(x) else list(sum = unclass(x))
    frame_of(c(
      lapply(terms, reduce_groups, groups, "sum", na.rm),
      list(count = count_values(x, groups, na.rm))
    ))
  } else if (startsWith(op, "rank")) {
    frame_of(list(
      extreme = reduce_groups(x, groups, substring(op, 6L), na.rm),
      rank = rep(rank, length(groups$first_row))
    ))
  } else {
    reduce_groups(x, groups, op, na.rm)
  }
}

finish_kernel <- function(partial, model, groups, op, na.rm) {
  if (op == "mean") {
    sums <- lapply(unclass(partial), reduce_groups, groups, "sum")
    result <- if (is.null(sums$high)) sums$sum / sums$count else mean_of_halves(sums, sums$count)
  } else if (startsWith(op, "rank")) {
    extreme <- reduce_groups(partial$extreme, groups, substring(op, 6L), na.rm)
    holds <- (partial$extreme == extreme[groups$of_row]) %in% TRUE
    result <- reduce_groups(replace(partial$rank, !holds, NA), groups, "min", TRUE)
  } else {
    # A NaN among partial sums or products is a result, and not a value to remove.
    result <- reduce_groups(partial, groups, op, na.rm && op != "sum" && op != "prod")
  }
  if (is.object(model) || (op == "sum" && !is.double(model))) {
    like(result, allreduce(sample_of(model), op, comm = alone))
  } else {
    result
  }
}

text_extremes <- function(x, groups, op, na.rm) {
  texts <- sort(unique(as.vector(x)))
  texts[reduce_groups(match(x, texts), groups, op, na.rm)]
}

median_groups <- function(x, partial, groups) {
  sizes <- as.integer(reduce_groups(partial, groups, "sum"))
  medians <- .Call(C_bucket_medians, as.double(x), partial, groups$of_row, sizes)
  # median() takes the mean only of two values.
  if (is.integer(x) && all(sizes %% 2L == 1L | is.na(medians))) as.integer(medians) else medians
}

split_groups <- function(x, of_row, count) {
  groups <- `attributes<-`(of_row, list(levels = as.character(seq_len(count)), class = "factor"))
  unname(if (is_foreign(x)) lapply(split(seq_along(x), groups), slice, x = x) else split(x, groups))
}

fold_groups <- function(x, groups, op) {
  lapply(split_groups(x, groups$of_row, length(groups$first_row)), function(values) {
    total <- Reduce(op, as.list(values))
    check(
      length(total) == 1L,
      "`op` must return a single value. To summarise a group, pass `function(x) f(x)`."
    )
    total
  })
}

# A column from each group's result, as aggregate() makes it.
simplify_results <- function(results, statistic) {
  if (length(results) == 0L) {
    return(slice(statistic$x, integer()))
  }
  first <- results[[1L]]
  width <- length(first)
  fits_matrix <- is.atomic(first) && !inherits(first, "integer64")
  if (any(lengths(results) != width) || (width != 1L && !fits_matrix) || width == 0L) {
    results
  } else if (width > 1L) {
    matrix(
      unlist(results, FALSE, FALSE),
      ncol = width,
      byrow = TRUE,
      dimnames = if (!is.null(names(first))) list(NULL, names(first))
    )
  } else if (!any(vapply(results, is.object, NA))) {
    unlist(results, FALSE, FALSE)
  } else {
    # A bare NA, as of a group with no values, takes the others' class.
    model <- Find(is.object, results)
    results <- lapply(results, function(x) if (is_blank(x)) missing_rows(model, 1L) else x)
    unname(if (is_foreign(model)) bind_rows(results, model) else do.call(c, results))
  }
}
