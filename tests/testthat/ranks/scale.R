# A short pass over every algorithm, for jobs with many ranks.

case("reductions", {
  for (n in c(1, 900, 9000, 300000)) {
    x <- seq_len(n) + me
    expected <- seq_len(n) * size + sum(ranks)
    same(allreduce(x), expected, n)
    same(reduce_to(x, root = last - 1), on(last - 1, expected), n)
    same(prefix_reduce(x), seq_len(n) * (me + 1L) + sum(0:me), n)
  }
  same(allreduce(rep(.Machine$integer.max, 5e4)), rep(size * as.double(.Machine$integer.max), 5e4))
  # This overflows within one group of ranks.
  same(allreduce(c(.Machine$integer.max * (me >= last - 1), integer(5e4)))[[1]], 2^32 - 2)
  # One sum often has the same bits in two orders.
  pieces <- for_ranks(function(rank) rnorm(20) * 10^(rank %% 9))
  long <- allreduce(rep(mine(pieces), 1e4))
  near(long, rep(pooled(pieces), 1e4))
  if (mpi_info()$path == "tuned") {
    same(long, rep(allreduce(mine(pieces)), 1e4))
  }
  same(allreduce(me, c), ranks)
})

case("moving data", {
  for (n in c(1, 300, 20000)) {
    pieces <- for_ranks(function(rank) seq_len(n * (rank %% 3)) + rank)
    same(allgather(mine(pieces)), unlist(pieces), n)
    same(gather_to(mine(pieces), last), on(last, unlist(pieces)), n)
    same(scatter_from(on(5, pieces), 5, "list"), mine(pieces), n)
    same(bcast(on(last, unlist(pieces)), last), unlist(pieces), n)
    same(alltoall(lapply(pieces, `-`, me)), lapply(ranks, function(from) mine(pieces) - from), n)
  }
})

case("rows", {
  pieces <- for_ranks(function(rank) sample(500, 400 * (rank %% 3), TRUE))
  whole <- unlist(pieces)
  same(global_sort(mine(pieces)), sort(whole)[local_indices(length(whole))])
  same(
    allreduce_by(mine(pieces), mine(pieces) %% 7, median)$value + 0,
    c(tapply(whole + 0, whole %% 7, median), use.names = FALSE)
  )
})

case("errors", {
  fails(allreduce(seq_len(1 + (me == 7))), "tutti_mismatch", "rank 7: 2", 7)
  fails(together(if (me == last) stop("last") else barrier()), "tutti_rank_error", "last", last)
})
