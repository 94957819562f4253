ordered_ops <- c("sum", "prod", "min", "max", "mean", "all", "any", "rank.min", "rank.max")
ops_for <- list(
  logical = c(ordered_ops, "band"),
  integer = c(ordered_ops, "band", "bor", "bxor"),
  double = ordered_ops,
  complex = c("sum", "prod", "mean"),
  raw = c("band", "bor", "bxor")
)

case("every op on every type matches base R", {
  for (type in names(ops_for)) {
    for (op in ops_for[[type]]) {
      for (na.rm in c(FALSE, TRUE)) {
        pieces <- for_ranks(function(rank) random_values(type, 41, missing = 0.6 / size))
        expected <- pooled(pieces, op, na.rm)
        info <- paste(type, op, na.rm)
        near(allreduce(mine(pieces), op, na.rm), expected, info)
        long <- rep(mine(pieces), 450)
        near(allreduce(long, op, na.rm), rep(expected, 450), info)
      }
    }
  }
})

case("lengths around every threshold", {
  for (type in c("integer", "double")) {
    for (n in lengths_around(if (type == "integer") 4 else 8)) {
      x <- as.vector(seq_len(n) * (me + 1L), type)
      expected <- as.vector(seq_len(n) * sum(ranks + 1L), type)
      root <- n %% size
      same(allreduce(x), expected, n)
      same(reduce_to(x, root = root), on(root, expected), n)
      allreduce_in_place(x)
      same(x, expected, n)
    }
  }
})

case("an NA on any rank wins, at any length", {
  for (holder in ranks) {
    for (n in c(1, 1000, 30000)) {
      for (op in c("sum", "max", "min", "prod", "mean")) {
        same(allreduce(rep(if (me == holder) NA_real_ else NaN, n), op), rep(NA_real_, n), op)
      }
      same(allreduce(rep(if (me == holder) NA else me, n), "max"), rep(NA_integer_, n))
      same(allreduce(rep(if (me == holder) NA_integer_ else 2L, n)), rep(NA_integer_, n))
    }
  }
  same(allreduce(c(NA, NaN), "min", na.rm = TRUE), c(NA, NaN))
  same(allreduce(NA_integer_, "mean", na.rm = TRUE), NaN)
})

case("integer sums are exact", least_ranks = 2, {
  most <- .Machine$integer.max
  same(allreduce(TRUE), size)
  for (n in c(1, 100000)) {
    for (at in unique(c(1, n %/% 2 + 1, n))) {
      x <- replace(rep(1L, n), at, most)
      expected <- replace(rep(as.double(size), n), at, as.double(most) * size)
      same(allreduce(x), expected)
      same(reduce_to(x, root = last), on(last, expected))
      same(reduce_scatter(x), expected[local_indices(n)])
      allreduce_in_place(x)
      same(x, expected)
    }
  }
  same(allreduce(c(-most, -1L, rep(0L, size))[me + 1]), -2^31)
  same(allreduce(list(a = most, b = 1L)), list(a = as.double(most) * size, b = size))
})

case("totals that leave the range and come back", least_ranks = 3, {
  most <- .Machine$integer.max
  for (n in c(1, 70000)) {
    for (shift in ranks) {
      place <- (me + shift) %% size + 1
      x <- rep(c(most, most, -most, rep(0L, size))[place], n)
      same(allreduce(x), rep(most, n))
      allreduce_in_place(x)
      same(x, rep(most, n))
    }
    near(allreduce(rep(c(1e308, 1e308, -1e308, rep(0, size))[me + 1], n)), rep(1e308, n))
    near(allreduce(rep(1e308, n), "mean"), rep(1e308, n))
    near(
      allreduce(rep(c(1e-200, 1e-200, 1e300, rep(1, size))[me + 1], n), "prod") * 1e100,
      rep(1, n)
    )
  }
})

case("every rank gets the same bits, wherever the element lies", {
  x <- for_ranks(function(rank) rnorm(5) * 10^(rank %% 3 * 5))
  total <- allreduce(rep(mine(x), 20000))
  same(bcast(total), total)
  same(allreduce(rep(mine(x), 20000)), total)
  if (mpi_info()$path == "tuned") same(total, rep(allreduce(mine(x)), 20000))
})

case("attributes are kept", {
  x <- matrix(1:6, 2, dimnames = list(side = c("a", "b"), NULL))
  same(allreduce(x), x * size)
  same(allreduce(x, "all"), x > 0)
  same(allreduce(c(a = 1, b = 2), max), c(a = 1, b = 2))
  same(allreduce(array(1, 2:4)), array(1, 2:4) * size)
  same(allreduce(table(mtcars$cyl)), table(rep(mtcars$cyl, size)))
  same(allreduce(ts(1:3, start = 2000)), ts(1:3, start = 2000) * size)
  same(allreduce(structure(1, note = "kept")), structure(as.double(size), note = "kept"))
})

case("types are promoted", least_ranks = 2, {
  types <- c("logical", "integer", "double", "complex")
  for (n in c(3, 20000)) {
    for (highest in 2:4) {
      pieces <- for_ranks(function(rank) {
        random_values(types[if (rank == last) highest else highest - 1], n, 0)
      })
      pieces <- lapply(pieces, function(x) replace(x, !is.finite(x), TRUE))
      near(allreduce(mine(pieces)), Reduce(`+`, pieces))
    }
  }
  same(allreduce(list(a = if (me == 0) 1 else 1L, b = 1L)), list(a = as.double(size), b = size))
})

case("ranks with nothing are left out", {
  same(allreduce(NULL), NULL)
  same(allreduce(list(a = NULL, b = 1L)), list(a = NULL, b = size))
  same(allreduce(numeric()), numeric())
  for (trial in 1:12) {
    holders <- sort(sample(size, sample(size, 1))) - 1L
    op <- pick(c("sum", "prod", "min", "max", "mean", "all"))
    pieces <- for_ranks(function(rank) random_values("double", 9))
    na.rm <- trial %% 2 == 0
    times <- pick(c(1, 3000))
    x <- if (me %in% holders) matrix(mine(pieces), 9, times)
    near(allreduce(x, op, na.rm), matrix(pooled(pieces[holders + 1], op, na.rm), 9, times), op)
  }
  same(allreduce(on(last, Inf), "rank.min"), last)
  same(reduce_to(on(last, c(a = 1L))), on(0, c(a = 1L)))
})

case("ops have several spellings", {
  x <- c(me, 5L)
  for (op in list("SUM", sum, `+`, "+")) {
    same(allreduce(x, op), c(sum(ranks), 5L * size))
  }
  for (op in list("Max", max, pmax, pmax.int)) {
    same(allreduce(x, op), c(last, 5L))
  }
  for (op in list("land", all, `&`)) {
    same(allreduce(x, op), c(FALSE, TRUE))
  }
  same(allreduce(x, if (me == 0) "lor" else any), c(size > 1, TRUE))
  same(allreduce(x, mean), c(mean(ranks), 5))
  same(allreduce(x, bitwOr), c(Reduce(bitwOr, ranks), 5L))
})

case("input in other forms gives the plain result", {
  for (n in c(5L, 50000L)) {
    same(allreduce(if (me == 0) 1:n else 1:n + 0L), 1:n * size)
    same(allreduce(as.numeric(1:n)), as.numeric(1:n) * size)
  }
  same(c(allreduce(matrix(1L, dimnames = on(last, list(NULL, NULL))))), size)
  same(allreduce(array(1:3)), array(1:3) * size)
  if (size > 1) {
    same(allreduce(if (me == 0) array(1:3) else 1:3), 1:3 * size)
  }
  name <- "caf\u00e9"
  x <- stats::setNames(1L, if (me == last) iconv(name, "UTF-8", "latin1") else name)
  same(allreduce(x), stats::setNames(size, name))
  same(reduce_to(1L, root = if (me == 0) as.double(last) else last), on(last, size))
})

case("an in-place reduction changes no other variable", {
  for (n in c(2, 40000)) {
    x <- rep(1, n)
    y <- x
    allreduce_in_place(x)
    same(list(x, y), list(rep(as.double(size), n), rep(1, n)))
  }
  constant <- compiler::cmpfun(function() {
    x <- 1
    allreduce_in_place(x)
    x
  })
  same(c(constant(), constant()), as.double(c(size, size)))
  inner <- function(x) allreduce_in_place(x)
  outer <- function(...) c(inner(...), ..1)
  same(outer(1 + me * 0), c(size, 1))
  leaf <- rep(1, 3)
  inner_list <- list(rep(1, 3))
  parts <- list(leaf, inner_list, rep(1, 3), TRUE)
  allreduce_in_place(parts)
  same(list(leaf, inner_list), list(rep(1, 3), list(rep(1, 3))))
  same(parts, list(leaf * size, list(leaf * size), leaf * size, size))
  copy <- parts
  allreduce_in_place(parts)
  same(copy[[3]], leaf * size)
  enclosing <- c(1, 2)
  local(allreduce_in_place(enclosing))
  same(enclosing, c(1, 2))
  fit <- list(coef = c(a = 1L))
  before <- fit
  allreduce_in_place(fit$coef, "mean")
  same(list(fit, before), list(list(coef = c(a = 1)), list(coef = c(a = 1L))))
})

case("an in-place reduction, and a change to a result, allocate nothing", {
  x <- allreduce(runif(1e5))
  parts <- list(a = runif(1e5), b = list(runif(1e5), 1L))
  gc(reset = TRUE)
  before <- gc()["Vcells", "max used"]
  allreduce_in_place(x)
  allreduce_in_place(x, "max", na.rm = TRUE)
  x[1] <- 0
  allreduce_in_place(parts)
  allreduce_in_place(parts)
  same(gc()["Vcells", "max used"] - before < 5e4, TRUE)
})

case("reduce_scatter() gives each rank its share", {
  for (n in c(0, 1, size + 1, 50001)) {
    same(reduce_scatter(seq_len(n) + me, "max"), (seq_len(n) + last)[local_indices(n)])
  }
  x <- c(a = 1L, b = 2L, c = 3L)
  same(reduce_scatter(x), (x * size)[local_indices(3)])
  same(reduce_scatter(as.list(x)), as.list(x * size)[local_indices(3)])
})

case("prefix_reduce() reduces over the ranks so far", {
  for (op in c("sum", "prod", "min", "mean", "any", "rank.max")) {
    for (times in c(1, 2500)) {
      pieces <- for_ranks(function(rank) random_values("double", 15))
      x <- rep(mine(pieces), times)
      near(prefix_reduce(x, op, na.rm = TRUE), rep(pooled(pieces[0:me + 1], op, TRUE), times), op)
      before <- prefix_reduce(x, op, exclusive = TRUE)
      if (me > 0) near(before, rep(pooled(pieces[1:me], op), times), op)
    }
  }
  same(prefix_reduce(c(n = 2L), exclusive = TRUE), c(n = 2L * me))
  same(prefix_reduce(2, "prod", TRUE), 2^me)
  same(prefix_reduce(1, "min", TRUE), if (me == 0) Inf else 1)
  same(prefix_reduce(on(last, 1L)), on(last, 1L))
  for (n in c(1, 70000)) {
    most <- .Machine$integer.max
    same(prefix_reduce(rep(most, n)), rep(if (me == 0) most else most * (me + 1), n))
  }
})

case("an overflow inside one node reaches the others", least_ranks = 2, {
  for (partner in ranks[-size]) {
    x <- c(if (me %in% c(partner, last)) .Machine$integer.max else 0L, integer(4e4))
    same(allreduce(x), c(2 * .Machine$integer.max, numeric(4e4)), partner)
  }
})
