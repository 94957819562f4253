#' Summaries over all elements of all ranks
#'
#' Each gives what the base function gives on `c(x_0, x_1, ...)`. The ranks' vectors may have any
#' lengths. Sums are exact until their one rounding, so the result has the same bits however the
#' elements are divided among however many ranks. An integer sum that does not fit is a double.
#'
#' @param x A vector, an array or a data frame of numbers; `NULL` for nothing. Dates and times, and
#'   for the extremes text, where the base function allows them.
#' @inheritParams allreduce
#' @return One value, the same on every rank.
#' @examples
#' mine <- airquality$Ozone[local_indices(nrow(airquality))]
#' standardized <- (mine - global_mean(mine, na.rm = TRUE)) / sqrt(global_var(mine, na.rm = TRUE))
#' @export
global_sum <- function(x, na.rm = FALSE, comm = comm_world()) {
  x <- agree_on_summary("global_sum", x, na.rm, comm)
  if (inherits(x, "integer64")) {
    return(allreduce(sum(x, na.rm = na.rm), comm = comm))
  }
  total <- exact_total(x, "sum", na.rm, NULL, comm)
  fits <- is.integer(total$like) && !isTRUE(abs(total$value) > .Machine$integer.max)
  like(if (fits) as.integer(total$value) else total$value, total$like)
}

#' @rdname global_sum
#' @export
global_mean <- function(x, na.rm = FALSE, comm = comm_world()) {
  x <- agree_on_summary("global_mean", x, na.rm, comm)
  if (inherits(x, "integer64")) {
    x <- as.double(x)
  }
  total <- exact_total(x, "mean", na.rm, 0L, comm)
  like(total$value, total$like)
}

#' @rdname global_sum
#' @export
global_var <- function(x, na.rm = FALSE, comm = comm_world()) {
  x <- agree_on_summary("global_var", x, na.rm, comm)
  x <- agree("global_var", comm, value = {
    check(!is.complex(x) && !is.character(x) && !is.factor(x), "`x` must be real numbers.")
    if (is.double(x) && !is.object(x)) x else as.double(x)
  })
  mean <- exact_total(x, "mean", na.rm, 0L, comm)
  if (mean$terms < 2 || mean$missing > 0) {
    return(NA_real_)
  }
  if (is.finite(mean$value)) exact_total(x, "sum", na.rm, 1L, comm, mean$value)$value else NaN
}

#' @rdname global_sum
#' @export
global_min <- function(x, na.rm = FALSE, comm = comm_world()) {
  global_extreme("global_min", min, x, na.rm, comm)
}

#' @rdname global_sum
#' @export
global_max <- function(x, na.rm = FALSE, comm = comm_world()) {
  global_extreme("global_max", max, x, na.rm, comm)
}

#' @rdname global_sum
#' @export
global_any <- function(x, na.rm = FALSE, comm = comm_world()) {
  allreduce(agree_on_summary("global_any", x, na.rm, comm, any), "any", comm = comm)
}

#' @rdname global_sum
#' @export
global_all <- function(x, na.rm = FALSE, comm = comm_world()) {
  allreduce(agree_on_summary("global_all", x, na.rm, comm, all), "all", comm = comm)
}

# Returns this rank's elements as a vector, or `summary` of those.
agree_on_summary <- function(name, x, na.rm, comm, summary = function(x, na.rm) x) {
  force(x)
  agree(name, comm, list(na.rm = na.rm), {
    check(is_flag(na.rm), "`na.rm` must be TRUE or FALSE.")
    if (is.data.frame(x)) {
      x <- do.call(c, unname(as.list(x)))
    }
    if (inherits(x, "POSIXlt")) {
      x <- as.POSIXct(x)
    }
    if (inherits(x, "float32")) {
      x <- float::dbl(x)
    }
    if (inherits(x, c("table", "ts"))) {
      x <- as.vector(x)
    }
    check(is.null(x) || is.atomic(x), "`x` must be a vector, an array or a data frame.")
    withCallingHandlers(
      summary(x, na.rm = na.rm),
      error = function(error) stop_bad_argument(conditionMessage(error))
    )
  })
}

# An empty vector travels with the sum, to settle the type and class and to refuse what has none.
exact_total <- function(x, op, na.rm, lost, comm, center = NULL) {
  like <- allreduce(unname(x[0L]), op, comm = comm) %||% integer()
  counts <- allreduce(.Call(C_exact_total, x, na.rm, center), comm = comm)
  total <- .Call(C_exact_value, counts, lost)
  value <- if (is.complex(like)) {
    complex(real = total[[1L]], imaginary = total[[2L]])
  } else {
    total[[1L]]
  }
  list(value = value, terms = total[[3L]], missing = total[[4L]], like = like)
}

like <- function(value, model) {
  if (is.object(model)) {
    attributes(value) <- attributes(model)
  }
  value
}

global_extreme <- function(name, extreme, x, na.rm, comm) {
  own <- agree_on_summary(name, x, na.rm, comm, function(x, na.rm) {
    has_values <- length(x) > 0L && !(na.rm && is.na(x[[1L]]) && all(is.na(x)))
    if (has_values) extreme(x, na.rm = na.rm) else unname(x[0L])
  })
  extreme(allgather(own, comm = comm))
}

#' A factor with the pooled data's levels
#'
#' Gives `factor(c(x_0, x_1, ...))` its levels, so that `model.matrix()` and `table()` mean the
#' same on every rank. As with `factor()`, levels that no rank uses are dropped.
#'
#' @param x A vector or a factor.
#' @inheritParams comm_world
#' @return This rank's `x`, as a factor.
#' @examples
#' global_factor(mtcars$cyl[local_indices(nrow(mtcars))])
#' @export
global_factor <- function(x, comm = comm_world()) {
  force(x)
  distinct <- agree("global_factor", comm, value = {
    check(is.null(x) || is.atomic(x) || inherits(x, "POSIXlt"), "`x` must be a vector or a factor.")
    unique(unname(if (is.array(x)) c(x) else x))
  })
  pooled <- factor_of(allgather(distinct, comm = comm))
  pooled <- list(levels = bcast(levels(pooled), comm = comm), class = class(pooled), all = pooled)
  # The labels are the pooled values': a number's text can depend on its type and its company.
  first <- prefix_reduce(length(distinct), exclusive = TRUE, comm = comm)
  codes <- match(as.character(pooled$all[first + seq_along(distinct)]), pooled$levels)
  structure(
    codes[match(matchable(x), matchable(distinct))],
    names = names(x),
    levels = pooled$levels,
    class = pooled$class
  )
}

# Base R would compare the bits of an integer64 as those of a double.
matchable <- function(x) if (inherits(x, "integer64")) as.character(x) else x

factor_of <- function(x) {
  if (inherits(x, "integer64")) factor(matchable(x), matchable(sort(unique(x)))) else factor(x)
}
