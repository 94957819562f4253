random_tree <- function(depth) {
  if (depth == 0 || runif(1) < 0.3) {
    return(list(
      type = pick(c("logical", "integer", "double", "complex")),
      n = pick(c(0, 1, 7, 3000))
    ))
  }
  children <- replicate(sample(3, 1), random_tree(depth - 1), simplify = FALSE)
  list(
    children = if (runif(1) < 0.5) {
      stats::setNames(children, letters[seq_along(children)])
    } else {
      children
    }
  )
}

grow <- function(tree) {
  if (is.null(tree$type)) lapply(tree$children, grow) else random_values(tree$type, tree$n, 0)
}

add_trees <- function(a, b) if (is.list(a)) Map(add_trees, a, b) else a + b

shuffle_names <- function(x) {
  if (!is.list(x)) x else lapply(if (is.null(names(x))) x else rev(x), shuffle_names)
}

case("nested lists are reduced leaf by leaf, and names pair in any order", {
  for (trial in 1:12) {
    tree <- list(children = list(a = random_tree(3), b = random_tree(2)))
    pieces <- for_ranks(function(rank) grow(tree))
    expected <- Reduce(
      add_trees,
      pieces,
      rapply(pieces[[1]], function(x) integer(length(x)), how = "list")
    )
    near(allreduce(mine(pieces)), expected)
    near(allreduce(if (me %% 2 == 1) shuffle_names(mine(pieces)) else mine(pieces)), expected)
    near(reduce_to(mine(pieces), root = last), on(last, expected))
  }
})

case("data frames are reduced column by column", needs = c("tibble", "data.table"), {
  x <- mtcars[1:3, 1:2]
  near(allreduce(x), x * size)
  near(allreduce(if (me == last && size > 1) rev(x) else x, "mean"), x)
  same(allreduce(tibble::tibble(a = me, b = 1), "max"), tibble::tibble(a = last, b = 1))
  table <- allreduce(data.table::data.table(a = c(1L, 2L), key = "a"))
  data.table::set(table, j = "b", value = 0)
  same(as.data.frame(table), data.frame(a = 1:2 * size, b = 0))
  same(data.table::key(table), NULL)
})

case("dates and times", {
  days <- as.Date("2020-01-01") + 2 * ranks
  times <- as.POSIXct("2020-01-01", tz = "Asia/Tokyo") + ranks
  spans <- as.difftime(ranks + 1, units = "mins")
  same(allreduce(days[me + 1], max), max(days))
  same(allreduce(days[me + 1], mean), mean(days))
  same(allreduce(days[me + 1], "rank.max"), last)
  same(allreduce(times[me + 1], min), min(times))
  same(allreduce(as.POSIXlt(times[me + 1]), max), max(times))
  same(allreduce(spans[me + 1]), spans[1] * sum(ranks + 1))
  same(allreduce(on(last, days[1]), min), days[1])
  fails(allreduce(days[1]), "tutti_bad_argument", "\"sum\" is not defined for Date")
  fails(allreduce(factor("a")), "tutti_bad_argument", "factor")
})

case("64-bit integers", needs = "bit64", {
  int64 <- bit64::as.integer64
  big <- int64("4611686018427387905")
  for (n in c(1, 20000)) {
    same(as.character(allreduce(rep(int64(-5), n))), rep(as.character(-5 * size), n))
    same(as.character(allreduce(rep(big + me, n), max)), rep(as.character(big + last), n))
  }
  same(allreduce(big + me, "rank.max"), last)
  same(is.na(allreduce(int64(if (me == last) NA else 1))), TRUE)
  same(as.character(allreduce(int64(if (me == last) NA else 1), na.rm = TRUE)), as.character(last))
  same(allreduce(int64(me), mean), mean(int64(ranks)))
  same(global_factor(int64(c(-5, -10, me))), factor(c(-5, -10, me), c(-10, -5, ranks)))
  same(as.character(global_sum(int64(c(-5, 1)))), as.character(-4 * size))
  same(as.character(allreduce_by(1:2, int64(c(-5, -10)))$key), c("-10", "-5"))
  if (size >= 3) {
    same(as.character(allreduce(c(big, big, -big, rep(int64(0), size))[me + 1])), as.character(big))
    warned <- tryCatch(allreduce(big), warning = conditionMessage)
    same(warned, "NAs produced by integer64 overflow")
  }
})

case("32-bit floats", needs = "float", {
  x <- matrix(c(1.5, NA, 3, me), 2)
  total <- allreduce(float::fl(x))
  same(float::is.float(total), TRUE)
  same(
    float::dbl(allgather(if (me == last) float::fl(c(0.5, 2)) else NA)),
    c(rep(NA, last), 0.5, 2)
  )
  same(float::dbl(allgather(scatter_from(float::fl(volcano + 0)))), volcano + 0)
  same(allreduce_by(float::fl(c(0.5, 1)), c(1, 1))$value, 1.5 * size)
  same(float::dbl(total), matrix(c(1.5 * size, NA, 3 * size, sum(ranks)), 2))
  same(float::dbl(allreduce(float::fl(c(NA, me + 0)), max, na.rm = TRUE)), c(NA, last + 0))
})

case("sparse matrices use their own arithmetic", needs = "Matrix", {
  pieces <- for_ranks(function(rank) Matrix::rsparsematrix(6, 5, 0.3))
  total <- allreduce(list(m = mine(pieces), n = 1L))
  same(methods::is(total$m, "sparseMatrix"), TRUE)
  near(as.matrix(total$m), as.matrix(Reduce(`+`, pieces)))
  same(total$n, size)
  near(as.matrix(allreduce(mine(pieces), "prod")), as.matrix(Reduce(`*`, pieces)))
  fails(allreduce(mine(pieces), "any"), "tutti_bad_argument", "its own")
})

case("functions are folded in rank order", {
  text <- paste(letters[ranks %% 26 + 1], collapse = "")
  own <- letters[me %% 26 + 1]
  same(allreduce(own, paste0), text)
  same(allreduce(seq_len(me), c), unlist(lapply(ranks, seq_len)))
  same(allreduce(on(last, "only"), paste0), "only")
  for (root in ranks) {
    same(reduce_to(own, paste0, root), on(root, text))
  }
  same(prefix_reduce(own, paste0), substr(text, 1, me + 1))
  same(prefix_reduce(own, paste0, exclusive = TRUE), if (me > 0) substr(text, 1, me))
  pieces <- for_ranks(function(rank) matrix(sample(3, 4, TRUE) + 0, 2))
  near(allreduce(mine(pieces), `%*%`), Reduce(`%*%`, pieces))
})

case("an error in a function is raised on all ranks", least_ranks = 2, {
  fussy <- function(a, b) if (b == 1) stop("no ones") else a
  fails(allreduce(me, fussy), "tutti_rank_error", "no ones")
  fails(reduce_to(me, fussy, last), "tutti_rank_error", "no ones")
  fails(prefix_reduce(me, fussy), "tutti_rank_error", "no ones")
  fails(allreduce(1, function(a, b) allreduce(a)), "tutti_rank_error", "comm_self")
  fails(allreduce(1, if (me == 0) function(a, b) a else function(a, b) b), "tutti_mismatch", "`op`")
})

# The double nearest to a rational number, ties to even. gmp itself rounds toward zero.
nearest_double <- function(q) {
  low <- as.double(q)
  step <- 2^(max(floor(log2(abs(low))) - (abs(low) < 2^floor(log2(abs(low)))), -1022) - 52)
  high <- low + if (q < 0) -step else step
  twice_gap <- 2 * abs(q - gmp::as.bigq(low))
  is_odd <- (abs(low) / step) %% 2 == 1
  if (twice_gap > gmp::as.bigq(step) || (twice_gap == gmp::as.bigq(step) && is_odd)) high else low
}

awkward_doubles <- function(n) {
  x <- rnorm(n) * 2^sample(c(-1074:-1020, -60:60, 960:1000), n, TRUE)
  sample(c(x, -x[seq_len(n %/% 2)], 2^53, 1, 2^-1074))
}

case("exact sums and means are rounded once", needs = "gmp", {
  for (trial in 1:8) {
    values <- matrix(sample(awkward_doubles(4), 6 * size, TRUE), 6)
    sums <- lapply(1:6, function(i) sum(gmp::as.bigq(values[i, ])))
    times <- pick(c(1, 100))
    x <- rep(values[, me + 1], times)
    same(allreduce(x, exact = TRUE), rep(vapply(sums, nearest_double, 0), times))
    means <- vapply(sums, function(sum) nearest_double(sum / size), 0)
    same(allreduce(x, "mean", exact = TRUE), rep(means, times))
    same(
      allreduce(complex(real = x, imaginary = -x), "mean", exact = TRUE),
      rep(complex(real = means, imaginary = -means), times)
    )
  }
  for (n in c(5, 3000)) {
    x <- awkward_doubles(n)
    own <- x[local_indices(length(x))]
    same(global_sum(own), nearest_double(sum(gmp::as.bigq(x))))
    same(global_mean(own), nearest_double(sum(gmp::as.bigq(x)) / length(x)))
  }
})

case("exact totals of long vectors whose scale drifts", needs = "gmp", {
  for (x in list(
    rnorm(4001),
    rnorm(4001) * 2^seq(-90, 90, length.out = 4001),
    rnorm(4001) * 2^seq(1010, -1074, length.out = 4001),
    c(rep(1 - 2^-53, 2000), 2^-70, rep(-1, 2000)),
    c(numeric(1500), 5e-324, runif(700) * 1e-170)
  )) {
    own <- x[local_indices(length(x))]
    total <- sum(gmp::as.bigq(x))
    same(global_sum(own), nearest_double(total))
    same(global_mean(c(own, NA, own, NaN), na.rm = TRUE), nearest_double(total / length(x)))
    same(c(global_sum(c(own, NA, own, NaN)), global_sum(c(own, -Inf, own))), c(NA, -Inf))
  }
})

case("exact sums that outgrow two doubles part of the way", needs = "gmp", {
  values <- matrix(rnorm(5 * size), 5)
  values[5, ] <- values[5, ] * 2^(150 * ranks %% 4)
  sums <- vapply(1:5, function(i) nearest_double(sum(gmp::as.bigq(values[i, ]))), 0)
  rows <- c(rep(1:4, 5000), 5, 1:4)
  same(allreduce(values[1:4, me + 1], exact = TRUE), sums[1:4])
  x <- values[rows, me + 1]
  same(await(allreduce_async(x, exact = TRUE)), sums[rows])
  allreduce_in_place(x, exact = TRUE)
  same(x, sums[rows])
})

case("names that change in place are seen", needs = "data.table", least_ranks = 2, {
  x <- as.data.frame(as.list(1:9), col.names = letters[1:9])
  same(allreduce(x), x * size)
  data.table::setnames(x, "i", if (me == last) "z" else "i")
  fails(allreduce(x), "tutti_mismatch", "names")
})

case("exact sums of special values", {
  x <- c(Inf, if (me == 0) -Inf else Inf, NaN, if (me == last) NA else NaN, .Machine$double.xmax)
  expected <- c(Inf, if (size > 1) NaN else -Inf, NaN, NA, .Machine$double.xmax * size)
  same(allreduce(x, exact = TRUE), expected)
  same(allreduce(x[3:5], "mean", TRUE, TRUE), c(NaN, NaN, .Machine$double.xmax))
  same(allreduce(1:2, exact = TRUE), 1:2 * size)
})

case("nesting is limited in a reduction, and elsewhere only by the stack", {
  nest <- function(depth) Reduce(function(x, i) list(x), seq_len(depth), 1L)
  same(unlist(allreduce(nest(100))), size)
  same(unlist(allreduce(on(0, nest(100)))), 1L)
  same(bcast(nest(5000)), nest(5000))
  same(await(bcast_async(nest(5000))), nest(5000))
  tree <- as.dendrogram(hclust(dist(cumsum(1:1500)), "single"))
  same(bcast(on(0, tree)), tree)
  fails(allreduce(nest(101)), "tutti_bad_argument", "nested more than 100")
  fails(bcast(nest(1e5)), "tutti_bad_argument", "nested too deeply", 0)
  fails(await(bcast_async(nest(1e5))), "tutti_bad_argument", "nested too deeply", 0)
})
