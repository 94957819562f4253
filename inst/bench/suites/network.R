# The basic collectives on integers, between hosts. Set BENCH_HOSTS.

# pbdMPI has two-stage forms of two calls, and flat ones of the rest.
pbd_forms <- alist(
  allreduce = pbdMPI:::api.allreduce.integer(x),
  reduce_to = typed_reduce(x, n, 0L, "integer"),
  allgather = either(pbdMPI:::api.allgather.integer(x), typed_allgather(x, n, "integer")),
  gather_to = typed_gather(x, n, 0L, "integer"),
  bcast = typed_bcast(x, n, 0L, "integer")
)

for_each(call = names(pbd_forms), n = c(1, 4096, 65536, 2^18, 2^20), function(call, n) {
  made <- cell(
    call,
    n,
    setup = {
      x <- sample.int(1000L, n, TRUE)
      result <- if (grepl("gather", .(call))) integer(size * n) else x + 0L
    },
    tutti = .(as.name(call))(x),
    pbdMPI = .(pbd_forms[[call]]),
    C = c_loop("mpi", .(call), x, result, times)
  )
  list(c(made[[1]], bytes = 4 * n))
})
