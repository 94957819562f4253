all_types <- c("logical", "integer", "double", "complex", "raw", "character", "list")

joins_as <- function(pieces, expected, combine = "rows", info = "") {
  root <- pick(ranks)
  same(allgather(mine(pieces), combine), expected, info)
  same(gather_to(mine(pieces), root, combine), on(root, expected), info)
}

case("vectors of every type, in uneven pieces", {
  for (type in all_types) {
    for (longest in c(3, if (type == "list") 300 else 9000)) {
      pieces <- for_ranks(function(rank) random_values(type, pick(c(0, 1, longest))))
      joins_as(pieces, do.call(c, pieces), info = type)
      joins_as(pieces, pieces, "list", type)
    }
  }
})

case("lengths around every threshold", {
  for (n in lengths_around(4)) {
    same(allgather(seq_len(n) + me), unlist(lapply(ranks, `+`, seq_len(n))), n)
    skewed <- for_ranks(function(rank) seq_len(if (rank == n %% size) n else rank))
    joins_as(skewed, unlist(skewed), info = n)
  }
})

case("matrices and arrays, by rows and by columns", {
  for (type in c("integer", "double", "character", "list")) {
    for (width in c(1, 3, if (type != "list") 700)) {
      pieces <- for_ranks(function(rank) {
        rows <- pick(c(0, 1, 2, 40))
        names <- list(if (runif(1) < 0.3) sample(letters, rows, TRUE), paste0("c", seq_len(width)))
        matrix(random_values(type, rows * width), rows, width, dimnames = names)
      })
      joins_as(pieces, do.call(rbind, pieces), info = type)
      joins_as(lapply(pieces, t), do.call(cbind, lapply(pieces, t)), "columns", type)
    }
  }
  whole <- array(seq_len(6 * (size + 2)), c(size + 2, 2, 3), list(NULL, b = c("x", "y"), NULL))
  same(allgather(whole[local_indices(size + 2), , , drop = FALSE]), whole)
  same(
    allgather(aperm(whole[local_indices(size + 2), 1:2, 1:3, drop = FALSE]), "columns"),
    aperm(whole)
  )
  vectors <- for_ranks(function(rank) c(a = rank, b = 1))
  joins_as(vectors, do.call(cbind, vectors), "columns")
})

case("names, promotion and ranks with nothing", {
  choices <- list(
    NULL,
    logical(),
    NA,
    c(a = TRUE),
    1:2,
    c(x = 1.5, 2),
    numeric(),
    1i,
    array(1:2),
    table(c(1, 1))
  )
  for (trial in 1:25) {
    pieces <- for_ranks(function(rank) pick(choices))
    joins_as(pieces, do.call(c, pieces), info = deparse1(pieces))
  }
  joins_as(for_ranks(function(rank) NULL), NULL)
  joins_as(for_ranks(function(rank) NULL), vector("list", size), "list")
  joins_as(for_ranks(function(rank) if (rank == last) diag(2)), diag(2))
  joins_as(for_ranks(function(rank) if (rank == last) "a" else NA), c(rep(NA, last), "a"))
  joins_as(for_ranks(function(rank) if (rank == last) 1:2 else integer()), cbind(1:2), "columns")
})

case("text in any encoding", {
  word <- "caf\u00e9"
  bytes <- `Encoding<-`("\xff\xfe", "bytes")
  forms <- list(word, iconv(word, "UTF-8", "latin1"), c(NA, "NA", ""), bytes, strrep("x", 1e5))
  pieces <- for_ranks(function(rank) unlist(sample(forms)))
  joins_as(pieces, unlist(pieces))
  same(Encoding(allgather(mine(pieces))), Encoding(unlist(pieces)))
  joins_as(
    for_ranks(function(rank) as.character(1:3000 + rank)),
    as.character(outer(1:3000, ranks, `+`))
  )
})

case("factors, dates and times", {
  makers <- list(
    function(rank) factor(sample(letters, 3)),
    function(rank) factor("b", c("b", "a"), ordered = TRUE),
    function(rank) as.Date("2020-01-01") + rank,
    function(rank) structure(rank, class = "Date"),
    function(rank) as.POSIXct("2020-01-01", tz = if (rank == 1) "UTC" else "Asia/Tokyo"),
    function(rank) as.difftime(rank + 1, units = if (rank == 1) "mins" else "hours"),
    function(rank) as.POSIXlt("2020-01-01", tz = "UTC"),
    function(rank) numeric_version(paste0(rank, ".1"))
  )
  for (make in makers) {
    pieces <- for_ranks(make)
    same(all.equal(allgather(mine(pieces)), do.call(c, pieces)), TRUE, class(pieces[[1]])[1])
  }
  for (model in list(factor("a"), as.Date("2020-01-01"), as.POSIXct("2020-01-01", tz = "UTC"))) {
    joins_as(for_ranks(function(rank) if (rank == last) model else NA), model[c(rep(NA, last), 1)])
    joins_as(for_ranks(function(rank) if (rank == last) model else character()), model)
  }
})

case("64-bit integers", needs = "bit64", {
  joined <- allgather(if (me == last) bit64::as.integer64("-9007199254740993") else NA)
  same(as.character(joined), c(rep(NA, last), "-9007199254740993"))
})

random_frame <- function(rows) {
  frame <- data.frame(
    i = random_values("integer", rows),
    d = random_values(pick(c("integer", "double")), rows),
    s = random_values("character", rows),
    f = factor(sample(sample(letters, 4), rows, TRUE)),
    day = as.Date("2020-01-01") + seq_len(rows)
  )
  frame$l <- random_values("list", rows)
  frame$m <- matrix(rnorm(2 * rows), rows, 2, dimnames = list(NULL, c("u", "v")))
  frame
}

case("data frames are joined as by rbind()", {
  for (trial in 1:8) {
    pieces <- for_ranks(function(rank) random_frame(pick(c(if (rank != last) 0, 1, 5, 600))))
    if (trial %% 2 == 0) {
      pieces <- lapply(pieces, sample)
    }
    pieces <- lapply(pieces, function(piece) if (nrow(piece) > 0 || trial > 4) piece)
    joins_as(pieces, do.call(rbind, pieces))
  }
  for (whole in list(iris, mtcars)) {
    same(allgather(whole[local_indices(nrow(whole)), ]), whole)
  }
  for (rows in list(1:2, 3:4)) {
    joins_as(for_ranks(function(rank) iris[rows, ]), do.call(rbind, rep(list(iris[rows, ]), size)))
    joins_as(
      for_ranks(function(rank) mtcars[rows, ]),
      do.call(rbind, rep(list(mtcars[rows, ]), size))
    )
  }
  joins_as(for_ranks(function(rank) if (rank == last) iris[0, ]), iris[0, ])
  joins_as(for_ranks(function(rank) if (rank == last) iris else data.frame()), iris)
  blanks <- for_ranks(function(rank) data.frame(a = if (rank == last) factor("x") else NA))
  joins_as(blanks, data.frame(a = factor(c(rep(NA, last), "x"))))
  sides <- for_ranks(function(rank) stats::setNames(data.frame(1:2 + rank), paste0("r", rank)))
  joins_as(sides, do.call(cbind, sides), "columns")
})

case("tibbles and data.tables stay valid", needs = c("tibble", "data.table"), {
  make <- function(rank) {
    tibble::tibble(a = rank, inner = tibble::tibble(b = factor(rank)), l = list(rank))
  }
  expected <- tibble::tibble(
    a = ranks,
    inner = tibble::tibble(b = factor(ranks)),
    l = as.list(ranks)
  )
  joins_as(for_ranks(make), expected)
  joins_as(for_ranks(function(rank) if (rank == last) make(rank)), make(last))
  own <- data.table::data.table(a = c(0L, size) - me, key = "a")
  for (table in list(
    allgather(own),
    bcast(data.table::copy(own)),
    scatter_from(own),
    allgather(own, "list")[[1]]
  )) {
    before <- data.table::address(table)
    data.table::set(table, j = "b", value = table$a)
    same(c(names(table), data.table::address(table)), c("a", "b", before))
  }
  same(data.table::key(allgather(data.table::data.table(a = -me, key = "a"))), NULL)
})

case("sparse matrices use their own rbind()", needs = "Matrix", {
  pieces <- for_ranks(function(rank) Matrix::rsparsematrix(rank + 2, 4, 0.5))
  joins_as(pieces, do.call(rbind, pieces))
})

case("conflicts are named", least_ranks = 2, {
  odd <- function(usual, other) if (me == last) other else usual
  mismatch <- function(x, pattern, ...) fails(gather_to(x, ...), "tutti_mismatch", pattern)
  mismatch(odd(1, "a"), "class of `x`.*numeric vector.*character vector")
  mismatch(odd(data.frame(a = 1), NA), "class of `x`")
  mismatch(odd(factor("a"), 1), "class of `x`")
  mismatch(odd(diag(2), diag(3)), "number of columns")
  mismatch(odd(diag(2), 1:2), "drop = FALSE")
  mismatch(odd(cbind(a = 1), cbind(b = 1)), "names of the columns")
  mismatch(odd(1:2, 1:3), "number of rows", combine = "columns")
  mismatch(
    odd(data.frame(a = 1, b = 1), data.frame(a = 1, c = 1)),
    "Not on every rank: \"b\", \"c\""
  )
  mismatch(odd(data.frame(a = 1, b = 1), data.frame(a = 1, b = "x")), "class of column `b`")
  mismatch(odd(data.frame(a = Sys.Date()), data.frame(a = 1)), "class of column `a`")
  fails(allgather(odd(1, sum)), "tutti_bad_argument", "combine = \"list\"", last)
})
