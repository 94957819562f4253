case("requests give the blocking calls' results, awaited in any order", {
  for (n in c(1, 60000)) {
    x <- sqrt(seq_len(n)) + me
    frame <- data.frame(f = factor(me), x = x)
    starts <- list(
      allreduce_async(x),
      allreduce_async(list(a = x, b = me), "max"),
      allgather_async(x),
      allgather_async(frame),
      allgather_async(cbind(x), "columns"),
      allgather_async(frame, "list"),
      bcast_async(frame, last),
      allreduce_async(on(last, x)),
      allreduce_async(if (me == 0) 0.5 else me),
      allreduce_async(rep(.Machine$integer.max, n)),
      allreduce_async(me, c),
      allgather_async(factor(rep("a", n))),
      allgather_async(if (me == last) x else seq_len(me)),
      allgather_async(rbind(a = x, b = me)),
      allgather_async(NULL)
    )
    blocking <- list(
      allreduce(x),
      allreduce(list(a = x, b = me), "max"),
      allgather(x),
      allgather(frame),
      allgather(cbind(x), "columns"),
      allgather(frame, "list"),
      bcast(frame, last),
      allreduce(on(last, x)),
      allreduce(if (me == 0) 0.5 else me),
      allreduce(rep(.Machine$integer.max, n)),
      allreduce(me, c),
      allgather(factor(rep("a", n))),
      allgather(if (me == last) x else seq_len(me)),
      allgather(rbind(a = x, b = me)),
      NULL
    )
    order <- if (me %% 2 == 0) seq_along(starts) else rev(seq_along(starts))
    same(await(starts[order]), blocking[order])
    same(is_ready(starts), rep(TRUE, length(starts)))
    same(await(starts[[1]]), blocking[[1]])
  }
})

case("starting a request waits for no one", least_ranks = 2, {
  if (me == 0) {
    request <- allreduce_async(1L)
    same(is_ready(request), FALSE)
  }
  barrier()
  if (me != 0) {
    request <- allreduce_async(1L)
  }
  same(await(request), size)
})

case("the input may change, and the request may be dropped", needs = "data.table", {
  x <- rep(1, 2e5)
  table <- data.table::data.table(a = rep(1, 2e4))
  requests <- list(allreduce_async(x), allgather_async(table))
  x[] <- 0
  data.table::set(table, 1:2e4, "a", 0)
  allreduce_async(rep(2, 3e5))
  rm(x)
  gc()
  same(await(allreduce_async(1L)), size)
  same(await(requests[[1]]), rep(as.double(size), 2e5))
  same(sum(await(requests[[2]])$a), 2e4 * size)
})

case("errors come from await(), with the request's name", least_ranks = 2, {
  fails(
    await(allreduce_async(seq_len(1 + (me == 0)), name = "sizes")),
    "tutti_mismatch",
    "\"sizes\".*length"
  )
  fails(await(if (me == 0) bcast_async(1) else allgather_async(1)), "tutti_mismatch", "bcast_async")
  fails(
    await(allreduce_async(1, if (me == last) "nope" else "sum")),
    "tutti_bad_argument",
    "`op`",
    last
  )
  fails(await(allreduce_async(if (me == last) "a" else 1)), "tutti_bad_argument", "character", last)
  error <- tryCatch(await(bcast_async(name = if (me == 0) "a" else "b")), error = identity)
  same(grepl("disagree on `name`", conditionMessage(error)), TRUE)
  same(await(bcast_async(me)), 0L)
})
