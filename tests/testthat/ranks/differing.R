# Ranks that differ in type, class, attributes or labels. shards.R has other packages' classes.

odd <- function(usual, other) if (me == last) other else usual
pieces_of <- function(usual, other) for_ranks(function(rank) if (rank == last) other else usual)

# The first call agrees on a prototype, the second remembers it, and a request does without.
joins_thrice <- function(pieces, expected, info = "") {
  same(allgather(mine(pieces)), expected, info)
  same(allgather(mine(pieces)), expected, info)
  same(await(allgather_async(mine(pieces))), expected, info)
}

plain_makers <- list(
  function(n) random_values(pick(c("logical", "integer", "double")), n),
  function(n) random_values("character", n),
  function(n) factor(sample(sample(letters, 3), n, TRUE), exclude = NULL)[seq_len(n)],
  function(n) addNA(factor(sample(c("a", "b", NA), n, TRUE)), ifany = TRUE),
  function(n) ordered(sample(2, n, TRUE), pick(list(1:2, 1:3))),
  function(n) .Date(pick(list(as.integer, as.double))(seq_len(n))),
  function(n) .POSIXct(seq_len(n), pick(c("UTC", "Asia/Tokyo"))),
  function(n) as.difftime(seq_len(n), units = pick(c("mins", "days"))),
  function(n) {
    matrix(random_values(pick(c("integer", "double")), 2 * n), n, 2, dimnames = list(NULL, 1:2))
  }
)

case("C's joins of plain kinds are those of their own methods", {
  for (make in rep(plain_makers, 4)) {
    pieces <- for_ranks(function(rank) if (rank == last || runif(1) < 0.8) make(sample(3, 1)))
    present <- Filter(length, pieces)
    bind <- if (is.matrix(present[[1]])) rbind else c
    joins_thrice(
      pieces,
      if (length(present) > 1) do.call(bind, present) else present[[1]],
      deparse1(pieces)
    )
    frames <- lapply(pieces, function(x) {
      if (!is.null(x)) `$<-`(data.frame(i = seq_len(NROW(x))), "x", x)
    })
    joins_thrice(frames, do.call(rbind, frames), deparse1(pieces))
  }
})

case("C's reductions of plain kinds are those of their own methods", {
  for (make in rep(plain_makers[6:8], 4)) {
    pieces <- for_ranks(function(rank) if (rank == last || runif(1) < 0.8) make(1))
    pooled <- do.call(c, Filter(length, pieces))
    for (op in rep(c("min", "max", "mean"), 2)) {
      result <- allreduce(mine(pieces), op)
      same(all.equal(result, get(op)(pooled), check.tzone = FALSE), TRUE, deparse1(pieces))
      same(allgather(result, "list"), rep(list(result), size))
    }
  }
})

case("what is remembered is used only for the same shapes", least_ranks = 2, {
  for (trial in 1:150) {
    n <- sample(90, 1)
    pieces <- for_ranks(function(rank) pick(list(NULL, seq_len(n), rep(0.5, n), rep(NA, n))))
    pieces[[sample(size, 1)]] <- rep(2L, n)
    op <- pick(c("sum", "mean"))
    near(allreduce(mine(pieces), op), pooled(Filter(length, pieces), op))
    if (runif(1) < 0.3 && me == 0) {
      # This rank alone learns other prototypes.
      await(allreduce_async(list(1L), comm = comm_self()))
    }
    same(allgather(mine(pieces)), unlist(pieces))
  }
  pair <- comm_split(me < 2)
  for (comm in list(pair, comm_world(), pair)) {
    same(
      allreduce(if (comm_rank(comm) > 0) c(x = 1), comm = comm),
      if (comm_size(comm) > 1) c(x = comm_size(comm) - 1)
    )
  }
})

case("attributes are the same on all ranks", least_ranks = 2, {
  x <- structure(1:2, labels = odd(c(a = 1), c(b = 1)))
  same(allreduce(x), structure(1:2 * size, labels = c(a = 1)))
  scaled <- for_ranks(function(rank) scale(matrix(rnorm(6), 3)))
  same(attr(allreduce(mine(scaled)), "scaled:center"), attr(scaled[[1]], "scaled:center"))
  latin1 <- iconv("caf\u00e9", "UTF-8", "latin1")
  same(Encoding(names(allreduce(`names<-`(1, odd(latin1, "caf\u00e9"))))), "latin1")
  frames <- pieces_of(data.frame(a = structure(1, label = "A")), data.frame(a = 2L))
  joins_thrice(frames, do.call(rbind, frames))
})

case("a class that nobody knows is never read as bare storage", least_ranks = 2, {
  degrees <- function(x, scale) structure(x, scale = scale, class = "degrees")
  same(allgather(degrees(me, "C")), degrees(ranks, "C"))
  same(scatter_from(degrees(ranks, "C")), degrees(me, "C"))
  fails(allgather(degrees(1, odd("C", "K"))), "tutti_mismatch", "do not join")
  fails(allreduce(degrees(1, odd("C", "K"))), "tutti_mismatch", "attributes of `x`")
  fails(allgather(odd(degrees(1, "C"), 1)), "tutti_mismatch", "class of `x`")
  fails(scatter_from(degrees(1:3, c("C", "K", "C"))), "tutti_bad_argument", "no `\\[` method")
  tenths <- function(x) structure(x, class = c("tenths", "difftime"), units = "secs")
  registerS3method("+", "tenths", function(e1, e2) tenths(10 * unclass(e1) + unclass(e2)))
  same(allreduce(on(0, tenths(1))), tenths(1))
  same(allreduce(if (me < 2) tenths(me + 1)), tenths(12))
  counts <- xtabs(~cyl, mtcars)
  same(allreduce(counts, na.rm = TRUE), counts * size)
})

case("classes that base R would lose are kept", least_ranks = 2, {
  joins_thrice(pieces_of(factor("a"), "b"), c(rep("a", last), "b"))
  noon <- as.POSIXct("2020-01-02 12:00", "UTC")
  joins_thrice(pieces_of(as.Date("2020-01-01"), noon), noon - c(rep(36 * 3600, last), 0))
  joins_thrice(
    pieces_of(data.frame(f = I(factor("a"))), data.frame(f = I(factor("b")))),
    data.frame(f = I(factor(c(rep("a", last), "b"))))
  )
  fails(allgather(data.frame(zip = odd(1234, "01234"))), "tutti_mismatch", "class of column `zip`")
})

case("summaries pool classes first", {
  spans <- pieces_of(as.difftime(c(30, 90), units = "mins"), as.difftime(2:3, units = "hours"))
  near(global_var(mine(spans)), var(do.call(c, spans)))
  same(global_mean(odd(NA, as.Date("2020-01-01")), TRUE), as.Date("2020-01-01"))
  fails(global_sum(iris), "tutti_bad_argument", "no common class")
  own <- airquality[local_indices(nrow(airquality)), ]
  near(global_var(if (me %% 2 == 1) rev(own) else own), var(airquality))
  near(global_var(as.matrix(own), TRUE), var(airquality, na.rm = TRUE))
  near(global_var(on(last, diag(3) + 1e9)), var(diag(3)))
  fails(global_var(iris), "tutti_bad_argument", "real numbers")
})

case("64-bit integers are summarised as by bit64", needs = "bit64", {
  int64 <- bit64::as.integer64
  same(global_sum(on(0, data.frame(a = 1:3, b = int64(rep(4e9, 3))))), int64(12000000006))
  for (trial in 1:20) {
    x <- int64(sample(c(-1, 1), size, TRUE, runif(2))) *
      int64(pick(c(7, 2^62))) +
      int64(sample(9, size, TRUE))
    # bit64 adds in long double, which rounds past 2^64.
    exact <- function(x) if (size <= 3 || abs(x[1]) < 99) mean(x) else allreduce(x[me + 1], mean)
    same(as.character(allreduce(x[me + 1], mean)), as.character(exact(x)))
    same(as.character(global_mean(x[me + 1])), as.character(exact(x)))
    same(as.character(allreduce_by(x[me + 1], 1, mean)$value), as.character(exact(x)))
  }
  same(as.character(allreduce(int64(odd(2, 3^30)), prod)), as.character(int64(3^30) * 2^last))
  same(as.character(allreduce(int64(odd(2^40, 0)), prod)), "0")
  if (size > 1) {
    same(
      tryCatch(allreduce(int64(2^40), prod), warning = conditionMessage),
      "NAs produced by integer64 overflow"
    )
    same(allgather(odd(0.5, int64(3e9))), c(rep(0.5, last), 3e9))
    fails(allgather(odd(0.5, int64(2^60) + 1L)), "tutti_bad_argument", "precision", last)
  }
})

case("keys and categories keep their bytes, and have one order", {
  bytes <- function(x) lapply(x, charToRaw)
  locale <- Sys.getlocale("LC_CTYPE")
  collation <- Sys.getlocale("LC_COLLATE")
  for (category in c("LC_CTYPE", "LC_COLLATE")) {
    Sys.setlocale(category, if (me %% 2 == 0) "C" else "C.UTF-8")
  }
  unmarked <- rawToChar(as.raw(c(0x63, 0xc3, 0xa9)))
  invalid <- rawToChar(as.raw(c(0x63, 0xe9)))
  same(bytes(allreduce_by(1:2, c(unmarked, invalid))$key), bytes(c(unmarked, invalid)))
  same(allreduce_by(1L, odd(unmarked, "c\u00e9"))$value, size)
  same(bytes(names(allreduce_by(`names<-`(1, invalid)))), bytes(invalid))
  same(allreduce_by(c(b = 1L, A = 2L, a = 3L)), c(A = 2L, a = 3L, b = 1L) * size)
  same(levels(global_factor(c("b", "A", "a"))), c("A", "a", "b"))
  same(as.integer(allgather(factor(odd(unmarked, "c\u00e9")))), rep(1L, size))
  Sys.setlocale("LC_CTYPE", locale)
  Sys.setlocale("LC_COLLATE", collation)
  same(allreduce_by(1L, I(factor("a")))$key, I(factor("a")))
  twins <- allreduce_by(list(v = 1L, v = 0.8), 1, max)
  same(unname(as.list(twins)), list(1, 1L, 0.8))
})

case("tables and factors pool as if they were made of the pooled values", least_ranks = 2, {
  own <- mtcars[local_indices(32), c("am", "vs")]
  same(allreduce_by(table(odd(own, rev(own)))), table(mtcars[c("am", "vs")]))
  fails(allreduce_by(table(odd(100000L, 100000))), "tutti_mismatch", "1e\\+05.*global_factor")
  times <- as.POSIXct("2020-01-01", "UTC") + odd(0, 0:1)
  # Before R 4.3, a time's label depends on the other times.
  if (getRversion() < "4.3") {
    fails(allreduce_by(table(times)), "tutti_mismatch", "two ways")
  } else {
    same(allreduce_by(table(times)), table(times = allgather(times)))
  }
  same(c(allreduce_by(table(global_factor(odd(100000L, 100000))))), c(`1e+05` = size))
  fails(allreduce_by(as.table(c(a = 1, a = 2))), "tutti_bad_argument", "two categories named \"a\"")
  for (x in list(c(10, 9, 10, 2, 33, 1), c("10", "9", "2", "b", "a", "1"), c("z", "y", "x"))) {
    rows <- local_indices(length(x))
    same(global_factor(factor(x[rows])), factor(x)[rows])
    same(global_factor(ordered(x[rows])), factor(x, ordered = is.numeric(x))[rows])
  }
  same(levels(global_factor(odd(factor("z", c("z", "y")), factor("a")))), c("z", "a"))
})

case("attributes that describe rows are never kept without their methods", least_ranks = 2, {
  indexed <- structure(1:2, index = 1:2, class = "series")
  grouped <- structure(data.frame(g = 1:2), groups = data.frame(g = 1:2))
  class(grouped) <- c("by_group", "data.frame")
  for (x in list(indexed, grouped)) {
    fails(allgather(x), "tutti_bad_argument", "Load its package")
    fails(scatter_from(x), "tutti_bad_argument", "Load its package")
  }
  same(allreduce(grouped), data.frame(g = 1:2 * size))
  same(scatter_from(dist(1:4)), dist(1:4)[local_indices(6)])
  span <- structure(odd(2, 500), unit = odd("km", "m"), class = "span")
  fails(global_max(span), "tutti_mismatch", "do not join")
  fails(global_sum(list2DF(list(a = span))), "tutti_mismatch", "do not join")
})

case("extremes of factors are those of the pooled class", least_ranks = 2, {
  levels <- ordered(c("lo", "hi"), c("lo", "hi"))
  same(global_max(odd(levels, "b")), "lo")
  same(global_min(odd(factor(c("z", NA)), "b"), TRUE), "b")
  same(global_max(levels), levels[2])
})

case("a rank with nothing is left out of tables and covariances", least_ranks = 2, {
  same(allreduce_by(on(0, table(x = c(1, 1))), op = min), table(x = c(1, 1)))
  near(global_var(if (me == 0) cars else data.frame()), var(cars))
})

case("unmarked text of a Latin-1 locale is that text everywhere", least_ranks = 2, {
  locale <- Sys.getlocale("LC_CTYPE")
  same(nzchar(Sys.setlocale("LC_CTYPE", odd("C.UTF-8", "de_DE.ISO-8859-1"))), TRUE)
  text <- rawToChar(as.raw(odd(c(0xc3, 0xa9), 0xe9)))
  same(allreduce_by(1L, text)$value, size)
  same(enc2utf8(allgather(text)[[size]]), "\u00e9")
  Sys.setlocale("LC_CTYPE", locale)
})

case("names of the same bytes in two encodings differ", least_ranks = 2, {
  name <- `Encoding<-`("\u00e9", if (me == last) "latin1" else "UTF-8")
  fails(allreduce(setNames(1, name)), "tutti_mismatch", "names")
})

case("contrasts go when the levels grow, as in rbind()", least_ranks = 2, {
  pieces <- for_ranks(function(rank) data.frame(f = C(factor(c("a", letters[rank + 2])), sum)))
  same(allgather(mine(pieces)), suppressWarnings(do.call(rbind, pieces)))
})
