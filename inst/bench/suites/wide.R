# The basic collectives on many ranks. `n` counts the doubles of the whole result. Both peers' typed
# calls are the same calls of MPI, so Rmpi's stand for them.

peers <- alist(
  allreduce = typed_allreduce(x, n),
  reduce_to = typed_reduce(x, n, 0L),
  reduce_scatter = typed_allreduce(x, n)[mine],
  allgather = typed_allgather(x, each),
  bcast = typed_bcast(x, n, 0L)
)

for_each(call = names(peers), n = 2^c(10, 15, 19, 21), function(call, n) {
  cell(
    call,
    n,
    setup = {
      each <- n %/% size
      mine <- shard_of(n)
      x <- runif(if (.(call) == "allgather") each else n)
    },
    tutti = .(as.name(call))(x),
    Rmpi = either(
      .(peers[[call]]),
      ..(expression(typed_reduce_scatter(x, each))[call == "reduce_scatter"])
    )
  )
})
