# repartition(), global_sort() and global_quantile().

own_shard <- function(x) {
  shard <- rows_of(x, local_indices(NROW(x)))
  if (is.vector(shard) && length(shard) == 0) unname(shard) else shard
}

random_keys <- function(n) {
  switch(
    sample(8, 1),
    random_values("double", n),
    replace(rnorm(n), runif(n) < 0.1, pick(c(NA, NaN, -0))),
    random_values("integer", n),
    random_values("logical", n),
    random_values("character", n),
    paste0("a long common start ", sample(n, n, TRUE))[seq_len(n)],
    factor(random_values("character", n), rev(letters)),
    .Date(rep(pick(c(1, NA)), n))
  )
}

random_rows <- function(n) {
  frame <- data.frame(id = seq_len(n), text = random_values("character", n), key = random_keys(n))
  frame$matrix <- matrix(runif(2 * n), n, 2)
  frame$list <- random_values("list", min(n, 50))[rep_len(1:50, n)]
  named <- `row.names<-`(frame[1:2], if (n > 0) sprintf("r%d", seq_len(n)))
  pick(list(
    frame,
    named,
    as.matrix(named),
    frame$matrix,
    frame$key,
    `names<-`(frame$id, if (n > 0) frame$text)
  ))
}

# As a reader gives them: numbered on each rank.
own_rows <- function(x, rows) {
  own <- rows_of(x, rows)
  if (is.data.frame(x) && .row_names_info(x) <= 0) `row.names<-`(own, NULL) else own
}

sizes <- c(0, 1, size + 1, 300, 9000, 30000)

case("repartition() evens the shares out", {
  for (n in rep(sizes, 3)) {
    x <- random_rows(n)
    same(repartition(own_rows(x, uneven_rows(n))), own_shard(x), n)
  }
  same(repartition(on(last, iris)), own_shard(iris))
  same(repartition(NULL), NULL)
  same(repartition(on(0, iris[0]))[0], own_shard(iris[0]))
})

case("rows that had one name on two ranks are numbered afresh", {
  same(.row_names_info(repartition(data.frame(a = 1, row.names = "x"), 1)) <= 0, size > 1 || me > 0)
})

case("repartition() puts each key on one rank, in pooled order", {
  for (n in rep(sizes, 3)) {
    x <- data.frame(id = seq_len(n), a = random_keys(n), b = random_keys(n))
    own <- own_rows(x, uneven_rows(n))
    moved <- repartition(own, own[c("a", "b")])
    same(moved, x[sort(moved$id), ], n)
    same(sort(allgather(moved$id)), x$id)
    same(allreduce(nrow(unique(moved[-1]))), nrow(unique(x[-1])))
  }
})

case("a key's rank depends only on its value", needs = "bit64", {
  ids <- local_indices(200)
  place <- function(keys) repartition(ids, keys)
  for (keys in list(ids + 0, factor(ids), as.character(ids), bit64::as.integer64(ids))) {
    same(place(keys), place(ids))
  }
  text <- paste0("\u00e9", ids)
  same(place(iconv(text, "UTF-8", "latin1")), place(factor(text)))
  same(place(as.difftime(ids, units = "hours")), place(ids))
  same(place(list(ids, text)), place(list(text, ids)))
  same(length(place(ids)) > 100 / size, TRUE)
})

case("global_sort() is order()'s", {
  for (n in rep(sizes, 4)) {
    x <- random_rows(n)
    keys <- replicate(sample(3, 1), random_keys(n), FALSE)
    decreasing <- sample(c(TRUE, FALSE), pick(c(1, length(keys))), TRUE)
    rows <- uneven_rows(n)
    sorted <- do.call(order, c(keys, list(decreasing = decreasing, method = "radix")))
    same(
      global_sort(own_rows(x, rows), lapply(keys, `[`, rows), decreasing),
      own_shard(rows_of(x, sorted)),
      n
    )
    same(global_sort(keys[[1]][rows]), own_shard(keys[[1]][order(keys[[1]], method = "radix")]), n)
  }
  same(global_sort(own_shard(mtcars)), own_shard(mtcars[do.call(order, unname(mtcars)), ]))
  same(global_sort(own_shard(20000:1)), own_shard(1:20000))
})

case("keys that only their class can compare are sorted by it", {
  registerS3method("xtfrm", "by_last_digit", function(x) {
    rank(unclass(x) %% 10, ties.method = "min")
  })
  registerS3method("[", "by_last_digit", function(x, i) structure(unclass(x)[i], class = class(x)))
  x <- sample(100)
  own <- own_shard(x)
  same(global_sort(own, structure(own, class = "by_last_digit")), own_shard(x[order(x %% 10)]))
})

case("a sorted data.table loses its key, and takes new columns", needs = "data.table", {
  table <- global_sort(data.table::data.table(a = 1:3, b = 3:1, key = "a"), 3:1)
  same(data.table::key(table), NULL)
  data.table::set(table, NULL, "c", 1)
  same(names(table), c("a", "b", "c"))
})

case("global_quantile() is identical to quantile()", {
  for (n in sizes) {
    for (type in 1:9) {
      x <- pick(list(
        rnorm(n),
        random_values("double", n),
        random_values("integer", n),
        sort(runif(n)),
        rep(1L, n)
      ))
      probs <- pick(list(0:10 / 10, c(runif(3), NA), 0.5, numeric(), ppoints(400)))
      same(
        global_quantile(x[uneven_rows(n)], probs, TRUE, type = type),
        quantile(x, probs, TRUE, type = type),
        paste(n, type)
      )
    }
  }
  x <- sample(1000, 200)
  for (x in list(
    x > 500,
    .POSIXct(x, "Asia/Tokyo"),
    as.difftime(x, units = "days"),
    matrix(x, 100)
  )) {
    same(global_quantile(own_shard(x), names = FALSE), quantile(x, names = FALSE))
  }
  for (x in list(ordered(x), .Date(c(x)))) {
    same(global_quantile(own_shard(x), type = 1), quantile(x, type = 1))
  }
  same(global_quantile(NULL), quantile(NULL))
  same(global_quantile(on(last, 1:9)), quantile(1:9))
})

case("quantiles of integer64 are bit64's", needs = "bit64", {
  x <- bit64::as.integer64(sample(-500:500)) * bit64::as.integer64(2^52) + 1L
  same(global_quantile(own_shard(x), c(0, 0.3, 1)), quantile(x, c(0, 0.3, 1)))
})

case("bad rows, keys and options are errors", {
  fails(repartition(iris, "Species"), "tutti_bad_argument", "150, 1.*x\\[by\\]")
  fails(repartition(sum), "tutti_bad_argument", "vector, a matrix or a data frame")
  fails(global_sort(1:2, decreasing = NA), "tutti_bad_argument", "`decreasing`")
  fails(global_sort(1:2, decreasing = c(TRUE, TRUE)), "tutti_bad_argument", "1 key")
  fails(global_sort(1i), "tutti_bad_argument", "no order")
  fails(global_quantile(c(1, on(last, NA))), "tutti_bad_argument", "na.rm")
  fails(global_quantile(1, 2), "tutti_bad_argument", "probs")
  fails(global_quantile("a"), "tutti_bad_argument", "real numbers")
  if (size > 1) {
    fails(global_sort(1, decreasing = me == 0), "tutti_mismatch", "`decreasing`")
    fails(global_quantile(1, me / size), "tutti_mismatch", "`probs`")
    fails(repartition(if (me == 0) iris else cars), "tutti_mismatch", "columns")
    fails(global_sort(if (me == 0) 1 else "a"), "tutti_mismatch", "class")
  }
})
