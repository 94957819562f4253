#' Ranks whose values differ in type or class
#'
#' Shards that were read from files differ in types, levels, units, encodings and emptiness. Every
#' call that joins, reduces or summarises first casts them to one class. The result is the same on
#' all ranks, attributes included, whatever their locales and time zones.
#'
#' The class is what `c()` gives in rank order, or `rbind()` for the columns of data frames. Where
#' the classes are unrelated, so that base R would keep only the first, [vctrs::vec_c()] decides.
#'
#' | The ranks have | The result has |
#' |---|---|
#' | `NULL`, no rows, or a logical that is all `NA` | The others' class |
#' | Logical, integer, double, complex | The widest |
#' | `integer64` and integer | `integer64` |
#' | `integer64` and double | Double; an error for a value past 2^53 |
#' | Factors with other levels | All levels, as they appear; to sort, see [global_factor()] |
#' | Factor and character | Character; in a data frame, the first rank's class |
#' | `difftime` in other units, times in other zones | As from `c()` or `rbind()` |
#' | `Date` and `POSIXct` | `POSIXct`, with dates at midnight UTC |
#' | Data frame, tibble and data.table | The first rank's class |
#' | Text in other encodings | Each string's own bytes; equal texts are one level, key or name |
#' | Number and text | An error: the number has lost its leading zeros |
#' | A list or raw, and another type | An error |
#'
#' Unmarked text counts as UTF-8, or in a Latin-1 locale as Latin-1. Other attributes, such as a
#' label, are the lowest rank's.
#'
#' @section Other classes:
#' C handles bare vectors and arrays, factors, `Date`, `IDate`, `POSIXct`, `difftime`, `integer64`,
#' tables, time series, data frames, tibbles and data.tables, and their subclasses that have no
#' methods of their own for the job. The first call on ranks that differ takes about a millisecond,
#' and more for a long list. Each process remembers the outcome for its last 64 such shapes.
#'
#' Any other class, such as `hms`, `units`, `Surv`, `zoo` or a sparse `Matrix`, is left to its own
#' methods. One rank joins all the pieces, with `c()`, `rbind()`, `cbind()` or [vctrs::vec_c()], and
#' [scatter_from()] cuts with `[`. A class that has no such methods must have equal attributes on
#' all ranks, and none that seems to describe its rows. In [allreduce()], the ranks' classes must be
#' related.
#'
#' One rank's loading a class's package is enough: the others load it when they meet the class. To
#' send or scatter a value, or in a request, that must be a rank that has the value.
#'
#' @name tutti-classes
#' @examples
#' shard <- data.frame(dose = if (is_root()) 1L else 0.5, arm = factor(letters[comm_rank() + 1]))
#' str(allgather(shard))
NULL

# What a message calls a value's class.
family_of <- function(x) {
  is_number <- typeof(x) %in% c("logical", "integer", "double", "complex")
  noquote(c(oldClass(x)) %||% paste(if (is_number) "numeric" else typeof(x), "vector"))
}

are_related <- function(values) length(Reduce(intersect, lapply(values, family_of))) > 0L

# Turns an error in `expr` into a mismatch of the ranks' classes.
try_classes <- function(expr, values, ranks, where) {
  withCallingHandlers(expr, error = function(error) {
    require_equal(lapply(values, family_of), ranks, paste("the class of", where))
    stop_tutti(
      "tutti_mismatch",
      sprintf("The ranks' values of %s do not join: %s", where, conditionMessage(error)),
      sort(unlist(ranks))
    )
  })
}

# The sample of the pooled value: as from c(), or in a data frame as from rbind().
pool_samples <- function(samples, ranks, where, is_in_frame = FALSE) {
  first <- samples[[1L]]
  if (all_identical(samples)) {
    return(first)
  }
  samples <- lapply(samples, function(x) `oldClass<-`(x, setdiff(oldClass(x), "AsIs")))
  are_text <- all(vapply(samples, function(x) is.factor(x) || is.character(x), NA))
  if (!are_related(samples) && !(is_in_frame && are_text)) {
    richest <- try_classes(richest_sample(samples), samples, ranks, where)
    samples <- Filter(function(x) are_related(list(x, richest)), samples)
    first <- samples[[1L]]
  }
  pooled <- if (is_in_frame) {
    do.call(rbind, lapply(samples, function(x) frame_of(list(x = x))))$x
  } else {
    do.call(c, samples)
  }
  pooled <- sample_of(pooled)
  if (!is.object(pooled)) {
    attributes(pooled) <- attributes(first)
  }
  if (inherits(first, "AsIs")) I(pooled) else pooled
}

# Among unrelated classes base R would take the first, whatever that loses.
richest_sample <- function(samples) {
  is_bare <- !vapply(samples, is.object, NA)
  stopifnot(!any(is_bare) || are_related(samples[is_bare]))
  # A column read from a file is integer64 only on the ranks whose rows have no fraction.
  real <- Find(function(x) is.double(x) || is.complex(x), samples[is_bare])
  if (!is.null(real) && all(is_bare | vapply(samples, inherits, NA, "integer64"))) {
    return(real)
  }
  # vctrs knows no subclass of Date.
  samples <- lapply(samples, function(x) if (inherits(x, "Date")) .Date(as.double(x)) else x)
  do.call(vctrs::vec_c, samples)
}

# The elements of `x` with the type and class of `like`. A factor keeps its own levels.
cast_values <- function(x, like) {
  like <- sample_of(like)
  kept <- attributes(like)
  if (is.factor(like)) {
    x <- if (is.factor(x)) x else factor(x, unique(x))
    kept$levels <- levels(x)
    return(`attributes<-`(as.integer(x), kept))
  }
  values <- `attributes<-`(vector(typeof(like), length(x)), kept)
  withCallingHandlers(
    if (!is.object(like)) {
      values <- match.fun(paste0("as.", typeof(like)))(x)
    } else if (length(x) > 0L) {
      values[seq_along(x)] <- x
    },
    warning = function(warning) {
      stop_bad_argument(paste(
        "`x` does not fit the other ranks' class:",
        conditionMessage(warning)
      ))
    }
  )
  `attributes<-`(as.vector(unclass(values), typeof(like)), kept)
}

# Some rows of a value, or some places along another dimension.
slice <- function(x, indices, along = 1L) {
  if (is.list(x) && has_index(x) && is_unknown(x)) {
    stop_without_method(x, "[")
  }
  if (is.data.frame(x) && along == 1L && !slices_itself(oldClass(x))) {
    return(slice_frame(x, indices))
  }
  dimensions <- length(dims_of(x))
  sliced <- if (dimensions < 2L) {
    x[indices]
  } else {
    subscripts <- replace(rep(list(substitute()), dimensions), along, expression(indices))
    eval(as.call(c(quote(`[`), quote(x), unname(subscripts), drop = FALSE)))
  }
  if (is.object(x) && !is.object(sliced) && !slices_itself(oldClass(x))) {
    keep_attributes(sliced, x)
  } else {
    renew_table(sliced)
  }
}

# Whether a class seems to keep something for each row, which only its own methods could slice.
describes_rows <- function(x) {
  kept <- other_attributes(x)
  is_parallel <- vapply(kept[names(kept) != "class"], NROW, 0) == NROW(x) & NROW(x) > 1L
  has_index(x) || (any(is_parallel) && !is.data.frame(x))
}

stop_without_method <- function(x, generic) {
  stop_bad_argument(sprintf(
    "A value of class %s has no `%s` method for its attributes. Load its package, or unclass() it.",
    class(x)[[1L]],
    generic
  ))
}

# Puts back the attributes that `[` has dropped, for a class with no `[` method.
keep_attributes <- function(sliced, whole) {
  is_record <- !is.atomic(whole) && !inherits(whole, "list")
  if (is.object(whole) && (is_record || describes_rows(whole))) {
    stop_without_method(whole, "[")
  }
  `attributes<-`(sliced, c(attributes(sliced), other_attributes(whole)))
}

# As x[indices, ], without its search for duplicate row names.
slice_frame <- function(x, indices) {
  is_table <- inherits(x, "data.table")
  kept <- attributes(x)
  kept$row.names <- if (is_table) .set_row_names(length(indices)) else kept$row.names[indices]
  columns <- lapply(unclass(x), function(column) {
    sliced <- if (is.null(attributes(column))) column[indices] else slice(column, indices)
    if (is_table && !is.object(column)) keep_attributes(sliced, column) else sliced
  })
  renew_table(`attributes<-`(columns, kept))
}

# As list2DF(), whose checks take longer than a small gather.
frame_of <- function(columns) {
  rows <- NROW(columns[[1L]])
  `attributes<-`(
    columns,
    list(names = names(columns), class = "data.frame", row.names = .set_row_names(rows))
  )
}

# Base R computes with times in this form.
as_posixct <- function(x) if (inherits(x, "POSIXlt")) as.POSIXct(x) else x

as_computable <- function(x) if (inherits(x, "float32")) float::dbl(x) else as_posixct(x)

reduced_form <- function(x, op) .Call(C_reduced_form, x, op)

# Gives a bare result the class of `model`, and its type if that is integer and the values fit.
like <- function(result, model) {
  if (is.integer(model) && !any(abs(result) > .Machine$integer.max, na.rm = TRUE)) {
    result <- as.integer(result)
  }
  if (is.object(model)) `attributes<-`(result, attributes(model)) else result
}
