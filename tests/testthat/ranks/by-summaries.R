# Functions that summarise, and lists of ops.

by_base <- function(x, keys, f) {
  keys <- as.data.frame(keys)
  order <- do.call(order, c(unname(keys), method = "radix"))
  is_first <- !duplicated(keys[order, , drop = FALSE])
  groups <- unname(split(x[order], cumsum(is_first)))
  values <- lapply(groups, f)
  result <- `row.names<-`(keys[order[is_first], , drop = FALSE], NULL)
  result$value <- unname(do.call(c, values))
  result
}

case("a summary gets all of a group's values, in order", {
  summaries <- list(
    median,
    length,
    function(x) x[1],
    function(x, ...) toString(tail(x, 3)),
    var,
    IQR
  )
  for (n in c(1, 40, 9000, 20000)) {
    for (f in summaries) {
      distinct <- pick(c(1, 7, if (n < 9000 || identical(f, median)) n else 300))
      x <- pick(list(rnorm(n), sample(9L, n, TRUE), sample(c(Inf, 1, 1, -Inf), n, TRUE)))
      keys <- list(
        a = sample(c(NA, paste0("k", seq_len(distinct))), n, TRUE),
        b = .Date(sample(2, n, TRUE))
      )
      rows <- uneven_rows(n)
      same(allreduce_by(x[rows], lapply(keys, `[`, rows), f), by_base(x, keys, f), n)
    }
  }
})

case("many groups give what few do", {
  n <- 30000
  keys <- list(key = sample(c(NA, 1:9000), n, TRUE))
  x <- random_values("integer", n)
  rows <- uneven_rows(n)
  for (op in c("sum", "mean", "max", "median", "length")) {
    present <- function(x) if (op == "max" && all(is.na(x))) NA else get(op)(x[!is.na(x)])
    near(allreduce_by(x[rows], keys$key[rows], get(op), TRUE), by_base(x, keys, present), op)
  }
  same(allreduce_by(x[rows], keys$key[rows], median), by_base(x, keys, median))
  same(
    allreduce_by(as.character(x)[rows], keys$key[rows], paste0),
    by_base(x, keys, function(x) Reduce(paste0, as.character(x)))
  )
})

own_cars <- mtcars[local_indices(nrow(mtcars)), ]

case("a list of ops gives a column for each", {
  ops <- list(n = length, mid = median, top = "max", joined = function(a, b) a + b)
  f <- function(x) c(n = length(x), mid = median(x), top = max(x), joined = sum(x))
  expected <- do.call(data.frame, aggregate(mtcars[c("mpg", "hp")], mtcars["cyl"], f))
  result <- allreduce_by(own_cars[c("mpg", "hp")], own_cars["cyl"], ops)
  same(all.equal(result, expected), TRUE)
  same(names(allreduce_by(own_cars$mpg, own_cars$cyl, ops)), c("key", names(ops)))
  fails(allreduce_by(1, 1, list(length)), "tutti_bad_argument", "name of its own")
})

case("several values for a group make a matrix or a list, as in aggregate()", {
  for (f in list(quantile, unique, function(x) range(x))) {
    same(
      allreduce_by(own_cars["hp"], own_cars["cyl"], f),
      aggregate(mtcars["hp"], mtcars["cyl"], f)
    )
  }
  fails(
    allreduce_by(own_cars["hp"], own_cars["cyl"], c),
    "tutti_error",
    "function\\(x\\) f\\(x\\)"
  )
})

case("several integer64 values stay that", needs = "bit64", {
  x <- bit64::as.integer64(c(1, 5))
  same(allreduce_by(x, c(1, 1), function(x) range(x))$value, list(x))
})

case("min and max take text and ordered factors", {
  x <- random_values("character", 200, 0.02)
  keys <- list(key = sample(9, 200, TRUE))
  rows <- uneven_rows(200)
  same(allreduce_by(x[rows], keys$key[rows], min), by_base(x, keys, min))
  for (x in list(x, ordered(x))) {
    same(
      allreduce_by(x[rows], keys$key[rows], max, TRUE),
      by_base(x, keys, function(x) max(x, na.rm = TRUE))
    )
  }
})

case("elsewhere a summary gets an element's values across ranks", {
  pieces <- for_ranks(function(rank) matrix(rnorm(6), 2, dimnames = list(c("a", "b"), NULL)))
  across <- function(f, upto = size) apply(simplify2array(pieces[seq_len(upto)]), 1:2, f)
  x <- mine(pieces)
  same(allreduce(x, median), across(median))
  same(allreduce(list(m = x, n = on(0, 1:2)), length), list(m = across(length), n = c(1L, 1L)))
  same(reduce_to(x, var, last), on(last, across(var)))
  same(prefix_reduce(x, median), across(median, me + 1))
  same(reduce_scatter(x, median), across(median)[local_indices(6)])
  same(await(allreduce_async(x, function(x, ...) mean(x, ...))), across(mean))
  same(allreduce(if (me == 0) NA else 1, length, na.rm = TRUE), size - 1L)
  same(allreduce(.Date(me), median), median(.Date(ranks)))
  if (size > 1) {
    fails(allreduce(seq_len(me + 1), median), "tutti_mismatch", "length")
  }
})

case("a function is never silently misread", {
  for (f in list(weighted.mean, function(a, b = 0) a + b, function(x, y = NULL) c(x, y))) {
    fails(allreduce(1, f), "tutti_bad_argument", "Say which")
    fails(allreduce_by(1, 1, f), "tutti_bad_argument", "Say which")
  }
  same(allreduce(me, function(x, p = 0.5) quantile(x, p)), quantile(ranks, 0.5, names = FALSE))
  same(allreduce(me, function(a, b) a), 0L)
  same(nrow(allreduce(data.frame(id = 1), merge)), 1L)
  same(allreduce(me, union), ranks)
  fails(allreduce(1, union, na.rm = TRUE), "tutti_bad_argument", "two values")
})

case("table() is a summary, although it takes `...`", {
  same(
    allreduce_by(own_cars["gear"], own_cars["cyl"], table),
    aggregate(mtcars["gear"], mtcars["cyl"], table)
  )
})

case("both zeros are one key, and a group's sum is as accurate as sum()", {
  x <- c(2^53, 1, -2^53)
  same(allreduce_by(on(last, x), on(last, c(0, -0, 0))), data.frame(key = 0, value = sum(x)))
})

case("medians of integers stay integers unless one is a mean of two", {
  x <- c(1:3, NA, 5L)
  keys <- list(key = c(1, 1, 1, 2, 2))
  rows <- uneven_rows(5)
  same(allreduce_by(x[rows], keys$key[rows], median), by_base(x, keys, median))
})

case("a function of `...` from outside base R is refused, as it may be a summary", {
  for (op in list(function(...) mean(c(...)), Negate(anyNA))) {
    fails(allreduce_by(own_cars$mpg, own_cars$cyl, op), "tutti_bad_argument", "Say which")
    fails(allreduce(me, op), "tutti_bad_argument", "Say which")
  }
  same(
    allreduce_by(own_cars["hp"], own_cars["cyl"], range, na.rm = TRUE),
    aggregate(mtcars["hp"], mtcars["cyl"], range)
  )
})

case("a data frame with no columns is a rank with no rows", {
  x <- if (me == last) data.frame(a = 1:2) else data.frame()
  same(allreduce_by(x, x$a), data.frame(key = 1:2, a = 1:2))
  same(global_sum(x), 3L)
})
