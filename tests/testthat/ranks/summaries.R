cut_up <- function(x) {
  owner <- sort(sample(ranks, NROW(x), TRUE))
  if (is.data.frame(x)) x[owner == me, , drop = FALSE] else x[owner == me]
}

case("global summaries match base R, and one rank's bits", {
  summaries <- list(
    sum = global_sum,
    mean = global_mean,
    var = global_var,
    min = global_min,
    max = global_max
  )
  for (x in list(
    rnorm(5000),
    c(rnorm(3), NA),
    random_values("integer", 50),
    c(TRUE, FALSE, TRUE),
    c(1, Inf),
    7
  )) {
    own <- cut_up(x)
    for (name in names(summaries)) {
      for (na.rm in c(FALSE, TRUE)) {
        result <- summaries[[name]](own, na.rm)
        near(result, get(name)(x, na.rm = na.rm), name)
        same(result, summaries[[name]](x, na.rm, comm_self()), name)
      }
    }
  }
  for (x in list(c(TRUE, NA), c(FALSE, NA), logical(), c(TRUE, TRUE))) {
    same(
      c(global_any(cut_up(x)), global_all(cut_up(x)), global_all(cut_up(x), TRUE)),
      c(any(x), all(x), all(x, na.rm = TRUE))
    )
  }
})

case("global summaries of other types, and of nothing", {
  same(global_sum(rep(.Machine$integer.max, 3)), 3 * size * .Machine$integer.max)
  same(global_sum(if (me == 0) 0.5 else 1L), last + 0.5)
  same(global_sum(c(1 + 2i, NA, 1i), TRUE), (1 + 3i) * size)
  same(global_sum(if (me == 0) 1i else 1), last + 1i)
  same(global_sum(cut_up(data.frame(a = 1:9, b = 2L))), 63L)
  same(list(global_sum(NULL), global_mean(numeric()), global_var(NULL)), list(0L, NaN, NA_real_))
  same(suppressWarnings(global_min(integer())), Inf)
  same(suppressWarnings(global_max(c(NA, NaN), TRUE)), -Inf)
  same(list(global_max(c(NaN, 1, on(last, NA))), global_min(c(1, NaN))), list(NA_real_, NaN))
  same(list(global_max(me > 0), global_min(if (me == 0) 7.5 else 9L)), list(min(last, 1L), 7.5))
  same(list(global_max(seq_len(1e5)), global_sum(seq_len(100))), list(100000L, 5050L * size))
  same(list(global_any(on(last, 1L)), global_all(NULL)), list(TRUE, TRUE))
  near(global_var(cut_up(1:2000)), var(1:2000))
  days <- as.Date("2020-01-01") + c(0, 2, 7)
  same(list(global_mean(cut_up(days)), global_max(cut_up(days))), list(mean(days), max(days)))
  same(global_sum(cut_up(diff(days))), sum(diff(days)))
  same(global_max(cut_up(letters)), "z")
  fails(global_sum(days), "tutti_bad_argument", "Date")
  fails(global_sum(if (me == last) "a" else 1), "tutti_bad_argument", "character", last)
  fails(global_max(factor("a")), "tutti_bad_argument", "factor")
})

case("global_factor() has the pooled levels", {
  days <- as.Date("2020-01-01") + c(9, 1, 1, NA)
  for (x in list(
    c(10, 9, 2, NA, 9),
    random_values("character", 9),
    factor(c("z", "a"), c("z", "q", "a")),
    days,
    ordered(3:1),
    c(a = TRUE),
    c(2i, 1, 2i),
    c("caf\u00e9", iconv("caf\u00e9", "UTF-8", "latin1"), "x"),
    c(0.3, 0.1 + 0.2, NaN, 0, -0)
  )) {
    own <- local_indices(length(x))
    result <- global_factor(x[own])
    same(unname(result), unname(factor(x)[own]))
  }
})

by_base <- function(x, key, op, na.rm = FALSE) {
  keys <- sort(unique(key), na.last = TRUE, method = "radix")
  values <- lapply(seq_along(keys), function(i) reduce_values(x[key %in% keys[i]], op, na.rm))
  data.frame(key = keys, value = unlist(values))
}

case("allreduce_by() matches base R for every op and kind of key", {
  keys <- list(
    sample(c(1:4, NA), 60, TRUE),
    sample(c(-2e9, 7, 2e9), 60, TRUE),
    random_values("character", 60),
    factor(sample(letters[1:3], 60, TRUE), c("c", "a", "b")),
    as.Date("2020-01-01") + sample(3, 60, TRUE),
    random_values("logical", 60),
    as.integer(sample(c(-2e9, 2e9), 60, TRUE))
  )
  for (op in c("sum", "prod", "min", "max", "mean", "any", "bxor")) {
    for (type in c("integer", if (op != "bxor") "double")) {
      for (na.rm in c(FALSE, TRUE)) {
        rows <- data.frame(x = random_values(type, 60, 0.05), key = pick(keys))
        own <- cut_up(rows)
        near(
          allreduce_by(own$x, own$key, op, na.rm),
          by_base(rows$x, rows$key, op, na.rm),
          paste(op, type)
        )
      }
    }
  }
  many <- allreduce_by(rep(1L, 30000), as.character(1:30000 + me))
  same(c(nrow(many), sum(many$value)), c(30000L + last, 30000L * size))
})

case("allreduce_by() with columns, classes and functions", {
  own <- cut_up(mtcars)
  expected <- aggregate(mtcars[c("mpg", "hp")], mtcars[c("cyl", "am")], mean)
  expected <- `rownames<-`(expected[order(expected$cyl, expected$am), ], NULL)
  near(allreduce_by(own[c("mpg", "hp")], own[c("cyl", "am")], mean), expected)
  same(allreduce_by(rep(.Machine$integer.max, 2), c(1, 1))$value, 2 * size * .Machine$integer.max)
  same(allreduce_by(as.Date("2020-01-01") + me, "a", max)$value, as.Date("2020-01-01") + last)
  same(allreduce_by(c(me, -me), 1:2, "rank.max")$value, c(last, 0L))
  same(allreduce_by(c("x", me), c(1, 1), paste0)$value, paste0("x", ranks, collapse = ""))
  same(allreduce_by(on(last, 2), on(last, "a")), data.frame(key = "a", value = 2))
  same(allreduce_by(integer(), character()), data.frame(key = character(), value = integer()))
  word <- "caf\u00e9"
  same(
    allreduce_by(1:2, c(word, iconv(word, "UTF-8", "latin1"))),
    data.frame(key = word, value = 3L * size)
  )
  fails(
    allreduce_by(1:3, if (me == last) 1:2 else 1:3),
    "tutti_bad_argument",
    "same number of rows",
    last
  )
})

case("allreduce_by() pools tables and named vectors", {
  for (x in list(
    sample(c(2, 10, 33), 6, TRUE),
    sample(letters, 9, TRUE),
    factor(sample(3, 5, TRUE), 3:1)
  )) {
    same(allreduce_by(table(v = cut_up(x))), table(v = x))
  }
  own <- cut_up(mtcars)
  same(allreduce_by(table(own[c("carb", "gear")])), table(mtcars[c("carb", "gear")]))
  same(allreduce_by(c(b = 1L, a = 2L, b = 1L)), c(a = 2L, b = 2L) * size)
  same(allreduce_by(stats::setNames(1, 5 * me)), stats::setNames(rep(1, size), 5 * ranks))
})

case("a sum that lies halfway between two doubles rounds to the even one", {
  same(global_sum(on(0, c(1, 2^-53))), 1)
  same(global_sum(on(last, c(1 + 2^-52, 2^-53))), 1 + 2^-51)
})

case("a covariance survives a mean that no double holds", {
  x <- cbind(sample(0:3, 999, TRUE), sample(0:1, 999, TRUE))
  near(global_var(2^50 + x[uneven_rows(999), , drop = FALSE]), var(x))
})

case("the alphabet does not rank an ordered factor's levels", least_ranks = 2, {
  grades <- ordered(if (me == 0) c("low", "mid") else "high", c("low", "mid", "high"))
  same(is.ordered(global_factor(droplevels(grades))), FALSE)
  same(global_factor(grades), grades)
})

case("a matrix in a data frame has a covariance for each column", {
  x <- data.frame(a = rnorm(20), b = I(matrix(rnorm(40), 20)))
  near(global_var(x[local_indices(20), ]), var(x))
  near(global_var(x[if (me == 0) 1:20 else 0L, ]), var(x))
  x$scaled <- scale(rnorm(20))
  x$named <- cbind(u = rnorm(20), v = rnorm(20))
  x$a <- 1:20
  expected <- var(x)
  x$a <- bit64::as.integer64(x$a)
  near(global_var(x[local_indices(20), ]), expected)
})
