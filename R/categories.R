#' A factor with the pooled data's levels
#'
#' Gives `factor(c(x_0, x_1, ...))` its levels, so that `model.matrix()` and `table()` mean the
#' same on every rank. As with `factor()`, levels that no rank uses are dropped.
#'
#' If `x` is a factor whose levels are sorted on every rank, as `factor()` leaves them, the pooled
#' levels are sorted too. Text sorts in the locale of rank 0. Ordered factors stay ordered if all
#' ranks have the same levels, or sorted numbers.
#'
#' @param x A vector or a factor: this rank's values.
#' @inheritParams comm_world
#' @return This rank's `x`, as a factor.
#' @examples
#' global_factor(mtcars$cyl[local_indices(nrow(mtcars))])
#' @export
global_factor <- function(x, comm = comm_world()) {
  collective("global_factor", comm, function(comm) pool_factor(x, comm))
}

pool_factor <- function(x, comm) {
  force(x)
  groups <- agree(comm, value = {
    check(is.null(x) || is.atomic(x) || inherits(x, "POSIXlt"), "`x` must be a vector or a factor.")
    # The same text in two encodings makes two groups here, which factor_of() merges.
    group_rows_quickly(list(if (typeof(x) %in% c("complex", "raw", "NULL")) match(x, x) else x))
  })
  distinct <- unname(slice(if (is.array(x)) c(x) else x, groups$first_row))
  traits <- if (is.factor(x)) c(category_traits(levels(x)), ordered = is.ordered(x))
  traits <- allreduce(traits, "all", comm = comm)
  pooled <- gather_to(distinct, comm = comm)
  # Labels are made from the pooled values, as a number's text depends on its type and on the
  # others.
  pooled <- on_first(factor_of(pooled, traits), comm)
  first <- prefix_reduce(length(distinct), exclusive = TRUE, comm = comm)
  `attributes<-`(
    unclass(pooled)[first + groups$of_row],
    list(names = names(x), levels = levels(pooled), class = class(pooled))
  )
}

factor_of <- function(x, traits) {
  if (is.factor(x)) {
    levels <- pool_categories(levels(x), traits)
    # A few labels can be in alphabetical order by chance, which must not become their ranking.
    is_ordered <- is.ordered(x) || all(traits[c("ordered", "numbers")])
    return(factor(x, levels[levels %in% x & !is.na(levels)], ordered = is_ordered))
  }
  if (inherits(x, "integer64")) {
    # Base R would compare its bits as those of a double.
    return(factor(as.character(x), as.character(sort(unique(x)))))
  }
  if (is.character(x)) {
    text <- comparable(x)
    x <- x[match(text, text)]
  }
  factor(x)
}

# NA for a label that is no number.
label_numbers <- function(labels) .Call(C_label_numbers, as.character(labels))

are_numbers <- function(labels, numbers = label_numbers(labels)) {
  all(!is.na(numbers) | is.nan(numbers) | is.na(labels))
}

# One spelling for labels that R writes in two ways: 100000 is "1e+05" unless it is an integer, and
# times of day are left out if all are midnight.
spell_out <- function(labels) {
  is_short <- grepl("e+0", labels, fixed = TRUE, useBytes = TRUE)
  if (any(is_short)) {
    is_short <- grepl("^-?[0-9.]+e[+]0[5-9]$", labels, useBytes = TRUE)
    labels[is_short] <- sprintf("%.0f", label_numbers(labels[is_short]))
  }
  if (any(grepl(":", labels, fixed = TRUE, useBytes = TRUE))) {
    is_day <- grepl("^[0-9]{4}-[0-9]{2}-[0-9]{2}$", labels, useBytes = TRUE)
    labels[is_day] <- paste(labels[is_day], "00:00:00")
  }
  labels
}

# Whether a rank's labels are sorted as `numbers`, sorted as `text`, and have `one_spelling` each.
# What holds on all ranks decides how the pooled labels are ordered.
category_traits <- function(labels) {
  labels <- as.character(labels)
  numbers <- label_numbers(labels)
  c(
    numbers = are_numbers(labels, numbers) && !is.unsorted(numbers, na.rm = TRUE),
    text = !is.unsorted(labels, na.rm = TRUE),
    one_spelling = !anyDuplicated(spell_out(labels))
  )
}

# The categories of the pooled data, from all ranks' end to end.
pool_categories <- function(labels, traits) {
  labels <- labels[!duplicated(comparable(labels))]
  spelled <- spell_out(labels)
  twice <- if (traits[["one_spelling"]]) anyDuplicated(spelled) else 0L
  if (twice > 0L) {
    stop_tutti(
      "tutti_mismatch",
      paste0(
        "The ranks may have labelled one category in two ways: ",
        format_value(labels[spelled %in% spelled[[twice]]]),
        ".\nMake the categories from the values themselves, with global_factor()."
      )
    )
  }
  if (traits[["numbers"]]) {
    labels[order(label_numbers(labels), is.na(labels))]
  } else if (traits[["text"]]) {
    labels[order(labels)]
  } else {
    labels
  }
}

# allreduce_by() without `by`.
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
  one_spelling <- allreduce(!anyDuplicated(spell_out(unique(names(x)))), "all", comm = comm)
  rows <- reduce_rows(x, as.character(names(x)), list(op), na.rm, comm)
  if (is.null(rows)) {
    return(NULL)
  }
  traits <- c(numbers = are_numbers(rows$key), text = TRUE, one_spelling = one_spelling)
  names <- on_first(pool_categories(rows$key, traits), comm)
  `names<-`(slice(rows$value, match(comparable(names), comparable(rows$key))), names)
}

reduce_tables <- function(x, op, na.rm, comm) {
  agree(comm, value = if (!is.null(x)) check_table(x))
  # Tables of the same factors need no pooling of categories.
  if (allreduce(identical(dimnames(x), bcast(dimnames(x), 0L, comm)), "all", comm = comm)) {
    return(allreduce(as_bare_table(x), op, na.rm, comm = comm))
  }
  own <- lapply(dimnames(x), function(labels) {
    list(labels = labels, traits = category_traits(labels))
  })
  outlines <- gather_to(own, 0L, "list", comm)
  categories <- on_first(pool_tables(outlines), comm)
  if (length(dim(x)) > 1L && pair_by_name(list(names(own), names(categories)))) {
    x <- aperm(x, match(comparable(names(categories)), comparable(names(own))))
  }
  full <- array(vector(typeof(x %||% 0L), 1L), lengths(categories, FALSE), categories)
  if (length(x) > 0L) {
    places <- Map(match, comparable(dimnames(x)), comparable(categories))
    full <- do.call(`[<-`, c(list(full), unname(places), list(value = x)))
  }
  allreduce(if (!is.null(x)) as_bare_table(full), op, na.rm, comm = comm)
}

as_bare_table <- function(x) {
  `attributes<-`(x, list(dim = dim(x), dimnames = dimnames(x), class = "table"))
}

check_table <- function(x) {
  check(is.table(x), "`x` must be a table, as on the other ranks.")
  check(
    length(dimnames(x)) > 0L && all(lengths(dimnames(x)) == dim(x)),
    "The table `x` must have names for all its categories."
  )
  for (labels in dimnames(x)) {
    twice <- labels[duplicated(comparable(labels))]
    check(
      length(twice) == 0L,
      "The table `x` has two categories named ",
      format_value(twice[1L]),
      ". To pool them, pass the counts as `x` and their names as `by`."
    )
  }
}

pool_tables <- function(outlines) {
  ranks <- which(lengths(outlines) > 0L) - 1L
  outlines <- outlines[ranks + 1L]
  require_equal(as.list(lengths(outlines)), ranks, "the number of dimensions of `x`")
  names <- lapply(outlines, names)
  if (pair_by_name(names)) {
    outlines <- lapply(outlines, align_elements, names[[1L]])
  } else if (length(outlines[[1L]]) > 1L) {
    is_named <- vapply(names, function(x) any(nzchar(x)), NA)
    require_equal(comparable(names[is_named]), ranks[is_named], "the dimensions of `x`")
  }
  categories <- lapply(seq_along(outlines[[1L]]), function(i) {
    dimension <- field_of(outlines, i)
    traits <- Reduce(`&`, field_of(dimension, "traits"))
    pool_categories(as.character(unlist(field_of(dimension, "labels"))), traits)
  })
  `names<-`(categories, names[[1L]])
}
