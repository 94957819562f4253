#' Summaries over all elements of all ranks
#'
#' Each gives what the base function gives on `c(x_0, x_1, ...)`. The ranks' vectors may have any
#' lengths. Sums are exact until their one rounding, so the result has the same bits however the
#' elements are divided among however many ranks. An integer sum that does not fit is a double.
#'
#' A data frame counts as its cells, and `float32` as double. The ranks' classes may differ as in
#' [allgather()]. The sum, mean or variance of a class with its own arithmetic, such as `units`, is
#' left to its methods, on the values pooled on rank 0.
#'
#' `global_var()` of a matrix or data frame is the covariance matrix of the pooled rows; `na.rm`
#' then leaves out whole rows. Its last bits may depend on the number of ranks.
#'
#' @param x A vector, an array or a data frame of numbers; `NULL` for nothing. Dates and times, and
#'   for the extremes text, where the base function allows them. A variance needs real numbers.
#' @inheritParams allreduce
#' @return One value or the covariance matrix, the same on every rank.
#' @examples
#' mine <- airquality$Ozone[local_indices(nrow(airquality))]
#' standardized <- (mine - global_mean(mine, na.rm = TRUE)) / sqrt(global_var(mine, na.rm = TRUE))
#' c(global_min(mine, na.rm = TRUE), global_max(mine, na.rm = TRUE), global_sum(is.na(mine)))
#' c(global_any(mine > 150), global_all(mine > 0, na.rm = TRUE))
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

# The summaries that C leaves to R: of classes, complex numbers, text and data frames.
summarise_differing <- function(name, x, na.rm, comm) {
  op <- substring(name, 8L)
  load_methods_everywhere(list(x), comm)
  if (op == "var" && allreduce(length(dims_of(x)) == 2L, "any", comm = comm)) {
    return(global_covariance(x, na.rm, comm))
  }
  x <- agree(comm, value = as_elements(x))
  switch(
    op,
    any = global_any(agree(comm, value = summarise_own(any, x, na.rm)), comm = comm),
    all = global_all(agree(comm, value = summarise_own(all, x, na.rm)), comm = comm),
    min = global_extreme(min, x, na.rm, comm),
    max = global_extreme(max, x, na.rm, comm),
    global_moment(op, x, na.rm, comm)
  )
}

# Base R gives the result its class, or warns that there is no extreme.
summary_like <- function(name, value, x) {
  baseenv()[[substring(name, 8L)]](`attributes<-`(value, if (is.object(x)) other_attributes(x)))
}

as_elements <- function(x) {
  if (is_columnless(x)) {
    return(NULL)
  }
  if (is.data.frame(x)) {
    return(tryCatch(
      join_pieces(lapply(unname(unclass(x)), function(x) {
        as_elements(if (is.array(x)) c(x) else x)
      })),
      tutti_mismatch = function(error) {
        classes <- unique(vapply(x, function(column) class(column)[[1L]], ""))
        stop_bad_argument(paste("The columns of `x` have no common class:", format_value(classes)))
      }
    ))
  }
  x <- as_computable(x)
  check(is.null(x) || is.atomic(x) || isS4(x), "`x` must be a vector, an array or a data frame.")
  if (.Call(C_joined_form, x) == "bare") as.vector(x) else x
}

summarise_own <- function(summary, x, na.rm) as_bad_argument(summary(x, na.rm = na.rm))

global_extreme <- function(extreme, x, na.rm, comm) {
  own <- agree(comm, value = {
    if (length(x) == 0L || (anyNA(x) && (is_blank(x) || na.rm) && all(is.na(x)))) {
      unname(slice(x, seq_len(length(x) > 0L && !na.rm)))
    } else if (is.factor(x)) {
      # The pooled class decides the order.
      unique(x)
    } else if (is.object(x) && !isS4(x) && !reduces_itself(oldClass(x))) {
      keep_attributes(as.vector(summarise_own(extreme, x, na.rm)), x)
    } else {
      summarise_own(extreme, x, na.rm)
    }
  })
  pooled <- allgather(own, comm = comm)
  result <- summarise_own(extreme, pooled, na.rm)
  # Text sorts by the locale.
  if (is.character(pooled)) bcast(result, comm = comm) else result
}

global_moment <- function(op, x, na.rm, comm) {
  kernel <- if (op == "sum") "sum" else "mean"
  is_foreign <- agree(comm, value = {
    check(op != "var" || !(is.complex(x) || is.character(x)), "`x` must be real numbers.")
    (length(x) > 0L || is.object(x)) && reduced_form(x, kernel) == "foreign"
  })
  if (allreduce(is_foreign, "any", comm = comm)) {
    pooled <- gather_to(x, comm = comm)
    summary <- list(sum = sum, mean = mean, var = stats::var)[[op]]
    return(on_first(summarise_own(summary, pooled, na.rm), comm))
  }
  x <- conform(if (is.array(x)) `dim<-`(x, NULL) else x, comm) %||% logical()
  if (op == "var") {
    return(global_var(as.double(x), na.rm, comm))
  }
  if (inherits(x, "integer64")) {
    return(global_integer64(op, x, na.rm, comm))
  }
  total <- if (op == "sum") global_sum else global_mean
  if (is.complex(x)) {
    x <- as.complex(if (na.rm) x[!is.na(x)] else x)
    return(complex(1L, total(Re(x), comm = comm), total(Im(x), comm = comm)))
  }
  # This raises the error where the class does not allow the op.
  reduced_form(x, op)
  like(total(unclass(x), na.rm, comm), if (is.object(x)) get(op)(sample_of(x)))
}

global_integer64 <- function(op, x, na.rm, comm) {
  if (op == "sum") {
    return(allreduce(sum(x, na.rm = na.rm), comm = comm))
  }
  count <- length(x) - if (na.rm) sum(is.na(x)) else 0
  sums <- allreduce(c(lapply(halves_of(x), sum, na.rm = na.rm), count = count), comm = comm)
  mean_of_halves(sums, sums$count)
}

# The upper and lower 32 bits of 64-bit integers, whose sums cannot overflow.
halves_of <- function(x) {
  # bit64 would recycle an empty vector against a scalar.
  if (length(x) == 0L) {
    return(list(high = x, low = x))
  }
  high <- x %/% bit64::as.integer64(2^32)
  list(high = high, low = x - high * bit64::as.integer64(2^32))
}

# Rounds toward zero, as bit64's mean() does, whichever way its `%/%` rounds.
mean_of_halves <- function(sums, count) {
  if (length(count) == 0L) {
    return(sums$high)
  }
  base <- bit64::as.integer64(2^32)
  count <- bit64::as.integer64(replace(count, count == 0, NA))
  high <- sums$high %/% count
  rest <- (sums$high - high * count) * base + sums$low
  mean <- high * base + rest %/% count
  rest <- rest - rest %/% count * count
  mean - (mean > 0L & rest < 0L) + (mean < 0L & rest > 0L)
}

global_covariance <- function(x, na.rm, comm) {
  columns <- agree(comm, value = if (!is.null(x)) numeric_columns(x))
  columns <- as.list(conform(if (length(columns) > 0L) frame_of(columns), comm))
  x <- matrix(as.double(unlist(lapply(columns, as.double), FALSE, FALSE)), ncol = length(columns))
  if (na.rm) {
    x <- x[!rowSums(is.na(x)), , drop = FALSE]
  }
  sums <- allreduce(list(rows = as.double(nrow(x)), columns = colSums(x)), comm = comm)
  x <- x - rep(sums$columns / sums$rows, each = nrow(x))
  # What the centred columns still add up to is the rounding error of their means.
  centred <- allreduce(list(products = crossprod(x), columns = colSums(x)), comm = comm)
  covariance <- (centred$products - tcrossprod(centred$columns) / sums$rows) / (sums$rows - 1)
  is_missing <- allreduce(colSums(is.na(x) & !is.nan(x)) > 0, "any", comm = comm) | sums$rows < 2
  covariance[outer(is_missing, is_missing, `|`)] <- NA
  if (any(nzchar(names(columns)))) {
    `dimnames<-`(covariance, rep(list(names(columns)), 2L))
  } else {
    covariance
  }
}

numeric_columns <- function(x) {
  check(length(dim(x)) == 2L, "`x` must be a matrix or a data frame, as on the other ranks.")
  x <- if (inherits(x, "float32")) float::dbl(x) else x
  names <- colnames(x) %||% character(ncol(x))
  columns <- if (is.data.frame(x)) {
    unlist(.mapply(split_column, list(x, names), NULL), FALSE)
  } else {
    matrix_columns(x, names)
  }
  columns <- lapply(columns, as_column)
  is_real <- vapply(
    columns,
    function(x) length(x) == 0L || is.numeric(unclass(x)) || is.logical(x),
    NA
  )
  check(all(is_real & !vapply(columns, is.factor, NA)), "The columns of `x` must be real numbers.")
  columns
}

# A column as a list of vectors, named as by as.matrix(). That itself would lose their classes.
split_column <- function(x, name) {
  if (!is.matrix(x)) {
    return(`names<-`(list(x), name))
  }
  labels <- colnames(x) %||% seq_len(ncol(x))
  matrix_columns(x, if (ncol(x) == 1L) name else sprintf("%s.%s", name, labels))
}

matrix_columns <- function(x, names) `names<-`(lapply(seq_len(ncol(x)), function(i) x[, i]), names)
