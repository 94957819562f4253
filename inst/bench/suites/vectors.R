# The basic collectives on plain vectors, with a new result from every call.

plain <- function(call, type, n) {
  peer <- switch(
    call,
    allreduce = bquote(typed_allreduce(x, n, type = .(type))),
    allgather = bquote(typed_allgather(x, n, .(type))),
    bcast = bquote(typed_bcast(x, n, 0L, .(type)))
  )
  is_short <- n <= 256 && Sys.getenv("BENCH_RANKS", "2") == "2"
  cell(
    paste(call, type),
    n,
    x <- as.vector(sample.int(1000L, n, TRUE), .(type)),
    .(as.name(call))(x),
    .(peer),
    target = if (!is_short) 2 else c(4, 6)[[(call == "allreduce") + 1]]
  )
}

in_place <- function(type, n) {
  cell(
    paste("allreduce_in_place", type),
    n,
    setup = {
      x <- vector(.(type), n)
      result <- vector(.(type), n)
    },
    tutti = {
      allreduce_in_place(x)
      NULL
    },
    C = c_loop("mpi", "allreduce", x, result, times)
  )
}

sizes <- c(1, 16, 256, 1000, 4096, 30000, 65536, 300000, 2^20, 5e6, 2^24)
types <- c("integer", "double")

c(
  cell("allreduce, pbdMPI's default", 1, x <- 1, allreduce(x), pbdMPI = allreduce(x), target = 30),
  for_each(plain, call = c("allreduce", "allgather", "bcast"), type = types, n = sizes),
  for_each(in_place, type = "integer", n = sizes[sizes >= 2^13]),
  for_each(in_place, type = "double", n = sizes[sizes >= 2^12])
)
