# The basic collectives on plain vectors, with a new result from every call.

plain <- function(call, type, n) {
  peer <- switch(
    call,
    allreduce = bquote(typed_allreduce(x, n, type = .(type))),
    allgather = bquote(typed_allgather(x, n, .(type))),
    bcast = bquote(typed_bcast(x, n, 0L, .(type)))
  )
  cell(
    paste(call, type),
    n,
    x <- as.vector(sample.int(1000L, n, TRUE), .(type)),
    .(as.name(call))(x),
    .(peer)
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
    before_check = x <- as.vector(sample.int(1000L, n, TRUE), .(type)),
    tutti = {
      allreduce_in_place(x)
      NULL
    },
    C = c_loop("mpi", "allreduce", x, result, times)
  )
}

temporary <- function(n) {
  cell(
    "allreduce temporary",
    n,
    x <- runif(n),
    allreduce(x + 1),
    typed_allreduce(x + 1, n),
    idle = x + 1,
    target = 3
  )
}

sizes <- c(1, 16, 256, 1000, 4096, 30000, 65536, 300000, 2^20, 5e6, 2^24)

c(
  cell("allreduce, pbdMPI's default", 1, x <- 1, allreduce(x), pbdMPI = allreduce(x), target = 30),
  for_each(plain, call = c("allreduce", "allgather", "bcast"), type = "double", n = sizes),
  for_each(plain, call = "allreduce", type = "integer", n = sizes[c(TRUE, FALSE)]),
  temporary(sizes[sizes >= 2^12]),
  for_each(in_place, type = "integer", n = c(30000, 2^20)),
  for_each(in_place, type = "double", n = sizes[sizes >= 2^12])
)
