# Every way through the bridge, with a garbage collection at each allocation. Run it on 2 ranks.
library(tutti)

rank <- comm_rank()
big <- sqrt(1:9000)
frame <- data.frame(a = rank, s = "x", f = factor(rank))
mixed <- data.frame(a = if (rank == 0) 1L else 0.5, f = factor(rank))
days <- .Date(1:2)
single <- float::fl(1:3 / 2)
labelled <- cbind(a = c(x = 1, y = 2))
quick <- expression(
  allreduce(1),
  allreduce(c(a = 1L), max),
  allreduce(list(a = big, b = list(2L))),
  allreduce(c(1L, .Machine$integer.max)),
  reduce_to(big),
  reduce_scatter(1:3),
  prefix_reduce(1L),
  allgather(c(a = "x")),
  allgather(matrix(big, 3)),
  allgather(list(sum, 1), "list"),
  gather_to(cbind(a = 1)),
  bcast(list(frame, big, quote(f(x)))),
  scatter_from(matrix(big, 3)),
  alltoall(list(big, "a")),
  sendrecv(list(big, "a"), 1 - rank),
  allreduce(if (rank == 0) 1 else 1L),
  allreduce(setNames(1:9, letters[1:9])),
  allreduce(single),
  allgather(if (rank == 0) 1:2),
  allgather(days),
  allgather(frame),
  allgather(if (rank == 0) frame),
  allgather(mixed),
  allreduce(if (rank == 0) list(a = labelled, b = 1L)),
  scatter_from(labelled),
  global_var(big),
  global_max(1:3 + 0),
  topology(),
  barrier(),
  local({
    x <- big + 0
    allreduce_in_place(x)
  })
)
slow <- expression(
  allreduce(list(if (rank == 0) 1 else 1L)),
  await(allgather_async(big)),
  allgather(if (rank == 0) days else NA),
  allreduce(as.difftime(1, units = c("mins", "days")[[rank + 1]])),
  allgather(as.hexmode(rank)),
  await(allgather_async(mixed)),
  await(allreduce_async(if (rank == 0) 1:2)),
  await(allreduce_async(list(big, 1L))),
  await(bcast_async(frame)),
  node_shared(matrix(big, 3, 45000)),
  global_mean(days),
  allreduce_by(1:2, c("a", "b"), max),
  global_sort(frame),
  repartition(labelled, c("a", "b")),
  allreduce_by(1:2, c("a", "b"), median),
  on_root(frame),
  allgather(matrix(big, 3, 45000), shared = TRUE),
  comm_size(comm_split(0)),
  tryCatch(allreduce(seq_len(rank + 1)), error = conditionMessage),
  tryCatch(bcast(1, rank - 1), error = conditionMessage)
)

# R code allocates so often that the calls which run much of it get a collection less often.
steps <- c(rep(1, length(quick)), rep(as.integer(commandArgs(trailingOnly = TRUE)), length(slow)))
for (i in seq_along(steps)) {
  call <- c(quick, slow)[[i]]
  expected <- eval(call)
  gctorture2(steps[[i]])
  result <- eval(call)
  gctorture2(0)
  stopifnot(identical(result, expected))
}
cat_root(length(steps), "calls gave the same results under gctorture\n")
