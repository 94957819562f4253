# The C interface against MPI itself, each in a C loop on the same buffers.

in_c <- function(call, n) {
  cell(
    paste("C", call),
    n,
    setup = {
      x <- runif(n)
      result <- double(if (.(call) == "allgather") size * n else n)
    },
    tutti = c_loop("tutti", .(call), x, result, times),
    C = c_loop("mpi", .(call), x, result, times),
    target = if (n >= 256) 2 else 1
  )
}

c(
  for_each(in_c, call = "allreduce", n = c(1, 32, 256, 1000, 4096, 65536, 2^20, 2^24)),
  for_each(
    in_c,
    call = c("reduce_to", "reduce_with", "bcast", "allgather"),
    n = c(37, 2051, 300007)
  ),
  in_c("barrier", 0)
)
