#' Reduce across ranks
#'
#' Element `i` of the result is `op(c(x_0[i], x_1[i], ...), na.rm = na.rm)`, where `x_r` is the `x`
#' of rank `r`. The result has the attributes of `x` on the lowest rank.
#'
#' @section Ops:
#' | `op` | Result |
#' |---|---|
#' | `"sum"` | Logicals add up to integers. Integer sums that do not fit are exact doubles. |
#' | `"prod"`, `"mean"` | Double; or complex, `float32` or `integer64` for those. |
#' | `"min"`, `"max"` | As `pmin()`: `NA` where `na.rm` leaves nothing. |
#' | `"all"`, `"any"` | Logical. `"land"` and `"lor"` mean the same. |
#' | `"band"`, `"bor"`, `"bxor"` | Bitwise, for integers and raw. |
#' | `"rank.min"`, `"rank.max"` | The lowest rank that holds the extreme; `NA` if that is `NA`. |
#'
#' Letter case does not matter. Base functions mean the same as their names: `sum`, `+`, `prod`,
#' `*`, `min`, `pmin`, `max`, `pmax`, `mean`, `all`, `&`, `any`, `|`, `bitwAnd`, `bitwOr` and
#' `bitwXor`.
#'
#' A function of two values (`merge`), or one of base R that takes `...` (`c`, `rbind`, `paste`), is
#' folded over the ranks' whole objects, of any shape, in rank order. It must be associative, and
#' need not commute.
#'
#' A function that takes the data in one argument (`median`, `var`, `length`, `function(x, ...)`) is
#' a summary, and so is `table`. It gets each element's values across ranks, without the missing
#' ones under `na.rm`, and must give one value.
#'
#' A function that could be either, such as `weighted.mean`, `function(a, b = 0)` or any other that
#' takes `...` first, is refused: wrap it in one of the two forms. An error inside a function is
#' raised on every rank.
#'
#' @section What `x` can be:
#' * Logical, integer, double, complex or raw vectors and arrays; tables and time series.
#' * `bit64::integer64` (as in bit64, a mean is rounded toward zero, and a sum or product that
#'   overflows is `NA`, with a warning) and `float::float32`.
#' * Dates, times and `difftime`, where base R allows the op. A factor is an error.
#' * A list or data frame of these, at any depth. All leaves travel in one exchange. Named leaves
#'   pair by name, and come back in the order of the lowest rank.
#' * Any other classed object, such as a sparse `Matrix`. Its own `+` serves `"sum"` and `"mean"`,
#'   its `*` serves `"prod"`, and `pmin()` and `pmax()` serve the extremes. Only those take
#'   `na.rm`.
#' * `NULL`, also as a leaf, from a rank that has nothing.
#'
#' Ranks must agree on length, `dim`, names and `dimnames`. Types, units and classes may differ; see
#' [tutti-classes].
#'
#' @param x This rank's numbers to reduce: a vector, array, list or data frame; see below.
#' @param op A string or a function that says how to combine the ranks' values; see the ops of
#'   [allreduce()].
#' @param na.rm A logical: whether to leave out `NA` and `NaN`.
#' @param exact A logical: whether to round sums and means only once, so that no layout or order of
#'   ranks changes a bit. Each double then travels as 16 bytes, or as 512 in a mean and where a sum
#'   is not finite or needs more than about 100 bits.
#' @param root A whole number: the rank that gets the result.
#' @param exclusive A logical: whether to leave this rank out. Rank 0 then gets the op's identity
#'   (for the extremes of integers, the highest or lowest integer), or `NULL` for a function.
#' @param ... Must be empty, so that the arguments after it are named.
#' @inheritParams comm_world
#' @return
#' * `allreduce()`: the reduction, on every rank. Like R's arithmetic, it saves time by writing over
#'   a temporary, as in `allreduce(crossprod(x))`, but never over a value that other code can reach.
#' * `reduce_to()`: the reduction on `root`, and `NULL` elsewhere.
#' * `allreduce_in_place()`: acts as `x <- allreduce(x, op)`, and returns `x` invisibly. It
#'   allocates only for a vector that other variables refer to, or whose type changes. If the call
#'   is cut short by a time-out, an interrupt or a lack of memory, `x` may be partly reduced.
#' * `reduce_scatter()`: elements `local_indices(length(x))` of the reduction.
#' * `prefix_reduce()`: the reduction over the ranks up to this one.
#' @examples
#' rows <- local_indices(nrow(mtcars))
#' x <- cbind(1, mtcars$wt[rows])
#' sums <- allreduce(list(xtx = crossprod(x), xty = crossprod(x, mtcars$mpg[rows])))
#' solve(sums$xtx, sums$xty)
#'
#' allreduce(c(a = 1, b = NA), max, na.rm = TRUE)
#' allreduce(letters[comm_rank() + 1], paste0)
#' first_row <- prefix_reduce(length(rows), exclusive = TRUE) + 1
#'
#' counts <- tabulate(mtcars$carb[rows], 8)
#' reduce_to(counts, root = 0)
#' reduce_scatter(counts)
#' allreduce_in_place(counts)
#' @export
allreduce <- function(x, op = "sum", na.rm = FALSE, exact = FALSE, comm = comm_world()) {
  if (nargs() == 1L) {
    return(.External2(C_allreduce))
  }
  .External2(C_allreduce, if (missing(comm)) world else comm)
}

#' @rdname allreduce
#' @export
reduce_to <- function(
  x,
  op = "sum",
  root = 0,
  ...,
  na.rm = FALSE,
  exact = FALSE,
  comm = comm_world()
) {
  .External2(C_reduce_to, if (missing(comm)) world else comm, ...length())
}

#' @rdname allreduce
#' @export
allreduce_in_place <- function(
  x,
  op = "sum",
  ...,
  na.rm = FALSE,
  exact = FALSE,
  comm = comm_world()
) {
  # As count_stack_references(), without the call.
  dummy <- 0
  dummy[[1L]] <- 0
  # pos.to.env() gives the caller's frame, at a fraction of parent.frame()'s cost.
  invisible(
    if (nargs() == 1L) {
      .External2(C_allreduce_in_place, substitute(x), pos.to.env(-1L))
    } else {
      .External2(
        C_allreduce_in_place,
        substitute(x),
        pos.to.env(-1L),
        if (missing(comm)) world else comm,
        ...length()
      )
    }
  )
}

#' @rdname allreduce
#' @export
reduce_scatter <- function(x, op = "sum", ..., na.rm = FALSE, exact = FALSE, comm = comm_world()) {
  .External2(C_reduce_scatter, if (missing(comm)) world else comm, ...length())
}

#' @rdname allreduce
#' @export
prefix_reduce <- function(
  x,
  op = "sum",
  exclusive = FALSE,
  ...,
  na.rm = FALSE,
  exact = FALSE,
  comm = comm_world()
) {
  .External2(C_prefix_reduce, if (missing(comm)) world else comm, ...length())
}

# Byte code may hold a value on its stack. R counts such references only once it meets an assignment
# to a part of a variable.
count_stack_references <- function(dummy) dummy[[1L]] <- 0

assign_part <- function(target, value, env) eval(call("<-", target, call("quote", value)), env)
