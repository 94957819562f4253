# The C interface against MPI itself, each in a C loop on the same buffers.

list(
  ranks = 2,
  cases = for_each(n = as.integer(c(1, 32, 256, 1000, 4096, 65536, 2^20, 2^24)), function(n) {
    case(
      paste("tutti_allreduce double", n),
      n = n,
      times = times_for(n * 8, 1e-6),
      target = if (n >= 256) 2 else 1,
      against = "C",
      setup = {
        x <- runif(n)
        result <- double(n)
      },
      forms = list(
        tutti = c(tutti = c_loop("tutti", x, result, times, comm_world())),
        C = c(loop = c_loop("allreduce", x, result, times))
      )
    )
  })
)
