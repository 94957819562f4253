#' Quantiles of the pooled values
#'
#' Gives just what [quantile()] gives on `c(x_0, x_1, ...)`. The ranks narrow the values that it
#' needs down from samples, so none of them holds more than its own and a few thousand others.
#'
#' @param x A vector or array of numbers, dates or times, or an ordered factor; `NULL` for nothing.
#' @param probs A numeric vector: the probabilities whose quantiles to give, from 0 to 1.
#' @param na.rm A logical: whether to leave out `NA` and `NaN`, which are otherwise an error.
#' @param names A logical: whether to name the result.
#' @param type A whole number from 1 to 9; see [quantile()]. `integer64` has bit64's one type.
#' @inheritParams comm_world
#' @return A value for each of `probs`, the same on every rank.
#' @examples
#' global_quantile(precip[local_indices(length(precip))], c(0.1, 0.5, 0.9))
#' @export
global_quantile <- function(
  x,
  probs = seq(0, 1, 0.25),
  na.rm = FALSE,
  names = TRUE,
  type = 7,
  comm = comm_world()
) {
  is_typed <- !missing(type)
  collective("global_quantile", comm, function(comm) {
    evaluate(x, probs, na.rm, names, type)
    x <- agree(comm, quantile_options(probs, na.rm, names, type), as_quantile_values(x))
    shard <- as_shard(x, comm)
    options <- list(probs = probs, na.rm = na.rm, names = names)
    options$type <- if (is_typed || !inherits(shard$x, "integer64")) type
    pool_quantiles(shard, options, comm)
  })
}

quantile_options <- function(probs, na.rm, names, type) {
  check(is.numeric(probs) || all(is.na(probs)), "`probs` must be numbers from 0 to 1.")
  check(is_flag(na.rm) && is_flag(names), "`na.rm` and `names` must be TRUE or FALSE.")
  check(is_number(type) && type %in% 0:9, "`type` must be a whole number from 1 to 9.")
  list(probs = as.double(probs), na.rm = na.rm, names = names, type = as.double(type))
}

as_quantile_values <- function(x) {
  x <- as_elements(x)
  check(
    typeof(x) %in% c("NULL", "logical", "integer", "double"),
    "`x` must be real numbers, dates, times or an ordered factor."
  )
  if (is.array(x)) `dim<-`(x, NULL) else unname(x)
}

pool_quantiles <- function(shard, options, comm) {
  x <- shard$x
  is_missing <- if (anyNA(x)) is.na(x)
  count <- sum(shard$counts) - allreduce(as.double(sum(is_missing)), comm = comm)
  # quantile() of a sample gives the result's attributes, or raises the error that it would on all.
  rows <- if (is.null(is_missing)) {
    seq_len(length(x) > 0L)
  } else {
    c(which.min(is_missing), which.max(is_missing))
  }
  sample <- allgather(if (!is.null(x)) slice(x, rows), comm = comm)
  model <- agree(comm, value = as_bad_argument(do.call(stats::quantile, c(list(sample), options))))
  if (count == 0 || all(is.na(options$probs))) {
    return(model)
  }
  ordering <- as_ordering(list(if (inherits(x, "integer64")) x else unclass(x)))
  values_at <- function(places) select_rows(ordering, places, shard, comm)
  values <- if (inherits(x, "integer64")) {
    halves <- lapply(values_at(round(1 + options$probs * (count - 1))), bit64::as.integer64)
    halves[[1L]] * bit64::as.integer64(2^32) + halves[[2L]]
  } else {
    check(options$type > 0, "`type` must be a whole number from 1 to 9.")
    quantile_of_sorted(count, function(places) values_at(places)[[1L]], options)
  }
  # Types 1 and 3 pick values, and a class may keep its storage where bare numbers would not.
  if (is.object(model) && (is.double(model) || options$type %in% c(1, 3))) {
    storage.mode(values) <- typeof(model)
  }
  `attributes<-`(values, attributes(model))
}

# Runs base R's own quantile code, whose rounding differs among R's versions, on a stand-in for the
# `count` sorted values. That code calls sort(partial =) with the places that it needs, and may pad
# the values with c() before it takes them with `[`. So those functions are replaced.
quantile_of_sorted <- function(count, values_at, options) {
  method <- utils::getS3method("quantile", "default")
  stand_in <- structure(list(), class = "stand_in")
  is_stand_in <- function(x) identical(x, stand_in)
  places <- values <- NULL
  padding <- 0
  scope <- list2env(
    parent = environment(method),
    list(
      length = function(x) if (is_stand_in(x)) count else base::length(x),
      sort = function(x, partial) {
        values <<- values_at(places <<- partial)
        x
      },
      c = function(...) {
        at <- Position(is_stand_in, list(...))
        if (is.na(at)) {
          return(base::c(...))
        }
        padding <<- at - 1L
        stand_in
      },
      `[` = function(x, i) {
        if (!is_stand_in(x)) {
          return(x[i])
        }
        found <- match(pmin(pmax(i - padding, 1), count), places)
        stopifnot(is.na(found) == is.na(i))
        values[found]
      }
    )
  )
  on_stand_in <- as.function(c(formals(method), body(method)), scope)
  on_stand_in(stand_in, options$probs, names = FALSE, type = options$type)
}
