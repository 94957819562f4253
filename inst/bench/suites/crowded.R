# More ranks than cores.

list(
  ranks = 8,
  skip = "floor",
  cases = for_each(
    function(call, type, n) vector_cases(call, type, n, 2, max(times_for(n * 64, 4e-5), 10)),
    call = c("allreduce", "allgather", "bcast"),
    type = c("integer", "double"),
    n = as.integer(c(1, 4096, 2^20))
  )
)
