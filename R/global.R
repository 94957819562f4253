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
  .External2(C_summarise, if (missing(comm)) world else comm, "global_sum")
}

#' @rdname global_sum
#' @export
global_mean <- function(x, na.rm = FALSE, comm = comm_world()) {
  .External2(C_summarise, if (missing(comm)) world else comm, "global_mean")
}

#' @rdname global_sum
#' @export
global_var <- function(x, na.rm = FALSE, comm = comm_world()) {
  .External2(C_summarise, if (missing(comm)) world else comm, "global_var")
}

#' @rdname global_sum
#' @export
global_min <- function(x, na.rm = FALSE, comm = comm_world()) {
  .External2(C_summarise, if (missing(comm)) world else comm, "global_min")
}

#' @rdname global_sum
#' @export
global_max <- function(x, na.rm = FALSE, comm = comm_world()) {
  .External2(C_summarise, if (missing(comm)) world else comm, "global_max")
}

#' @rdname global_sum
#' @export
global_any <- function(x, na.rm = FALSE, comm = comm_world()) {
  .External2(C_summarise, if (missing(comm)) world else comm, "global_any")
}

#' @rdname global_sum
#' @export
global_all <- function(x, na.rm = FALSE, comm = comm_world()) {
  .External2(C_summarise, if (missing(comm)) world else comm, "global_all")
}

# What C hands back: classes, complex numbers and text.
summarise_unusual <- function(name, x, na.rm, comm) {
  switch(
    name,
    global_sum = global_total(global_sum, "sum", x, na.rm, comm),
    global_mean = global_total(global_mean, "mean", x, na.rm, comm),
    global_var = global_var(agree_on_summary(x, na.rm, comm, as_real), na.rm, comm),
    global_min = global_extreme(min, x, na.rm, comm),
    global_max = global_extreme(max, x, na.rm, comm),
    global_any = global_any(agree_on_summary(x, na.rm, comm, any), comm = comm),
    global_all = global_all(agree_on_summary(x, na.rm, comm, all), comm = comm)
  )
}

# With base R's warning.
extreme_of_nothing <- function(name) if (name == "global_min") min(numeric()) else max(numeric())

as_real <- function(x, na.rm) {
  check(!is.complex(x) && !is.character(x) && !is.factor(x), "`x` must be real numbers.")
  as.double(x)
}

# Returns this rank's elements as a vector, or `summary` of those.
agree_on_summary <- function(x, na.rm, comm, summary = function(x, na.rm) x) {
  agree(comm, value = {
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

global_total <- function(total, op, x, na.rm, comm) {
  x <- agree_on_summary(x, na.rm, comm)
  if (op == "mean" && inherits(x, "integer64")) {
    x <- as.double(x)
  }
  # An empty vector settles the type and class, and refuses what has no such total.
  model <- allreduce(unname(x[0L]), op, comm = comm)
  if (inherits(model, "integer64")) {
    return(allreduce(if (!is.null(x)) sum(x, na.rm = na.rm), comm = comm))
  }
  x <- unclass(x)
  if (!is.complex(model)) {
    return(like(total(x, na.rm, comm), model))
  }
  x <- as.complex(if (na.rm) x[!is.na(x)] else x)
  like(complex(1L, total(Re(x), comm = comm), total(Im(x), comm = comm)), model)
}

like <- function(value, model) {
  if (is.object(model)) {
    attributes(value) <- attributes(model)
  }
  value
}

global_extreme <- function(extreme, x, na.rm, comm) {
  own <- agree_on_summary(x, na.rm, comm, function(x, na.rm) {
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
  collective("global_factor", comm, function(comm) pool_factor(x, comm))
}

pool_factor <- function(x, comm) {
  force(x)
  groups <- agree(comm, value = {
    check(is.null(x) || is.atomic(x) || inherits(x, "POSIXlt"), "`x` must be a vector or a factor.")
    keys <- if (typeof(x) %in% c("complex", "raw", "list", "NULL")) match(x, x) else x
    .Call(C_group_rows, list(keys))
  })
  distinct <- unname((if (is.array(x)) c(x) else x)[groups$first_row])
  pooled <- factor_of(allgather(distinct, comm = comm))
  levels <- bcast(levels(pooled), comm = comm)
  # The labels are the pooled values': a number's text can depend on its type and its company.
  first <- prefix_reduce(length(distinct), exclusive = TRUE, comm = comm)
  codes <- match(levels(pooled), levels)[unclass(pooled)[first + seq_along(distinct)]]
  `attributes<-`(
    codes[groups$of_row],
    list(names = names(x), levels = levels, class = class(pooled))
  )
}

# Base R would compare the bits of an integer64 as those of a double.
factor_of <- function(x) {
  if (inherits(x, "integer64")) {
    factor(as.character(x), as.character(sort(unique(x))))
  } else {
    factor(x)
  }
}
