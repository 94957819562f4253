case("the topology follows the nodes", {
  map <- topology()
  labels <- strsplit(Sys.getenv("TUTTI_NODES", strrep("0,", size)), ",")[[1]]
  place <- paste(allgather(Sys.info()[["nodename"]]), labels)
  same(map$rank, ranks)
  same(map$node, match(place, unique(place)) - 1L)
  same(map$local_rank, ave(ranks, place, FUN = seq_along) - 1L)
  same(allgather(me, comm = comm_within()), ranks[place == place[me + 1]])
  leaders <- ranks[map$local_rank == 0]
  same(is.null(comm_between()), !me %in% leaders)
  if (me %in% leaders) {
    same(allgather(me, comm = comm_between()), leaders)
  }
  same(allgather(me, comm = comm_self()), me)
  same(mpi_info()$path, if (Sys.getenv("TUTTI_SHARED_MEMORY") == "false") "plain" else "tuned")
})

case("split communicators know their ranks and nodes", {
  for (trial in 1:4) {
    colors <- sample(c("a", "b", NA), size, TRUE, c(3, 2, 1))
    keys <- sample(3, size, TRUE) / 2
    part <- comm_split(colors[me + 1], keys[me + 1])
    same(is.null(part), is.na(colors[me + 1]))
    if (is.null(part)) {
      next
    }
    members <- intersect(order(keys), which(colors == colors[me + 1])) - 1L
    same(allgather(me, comm = part), members)
    same(allreduce(rep(me, 50000), comm = part), rep(sum(members), 50000))
    world_nodes <- topology()$node[members + 1]
    same(topology(part)$node, match(world_nodes, unique(world_nodes)) - 1L)
    if (trial %% 2 == 0) {
      comm_free(part)
      same(class(tryCatch(barrier(part), error = identity))[1], "tutti_bad_argument")
    }
  }
})

case("the relatives of a split work beside it, and split again", {
  part <- comm_split(0, -me)
  within <- comm_within(part)
  neighbours <- rev(ranks[topology()$node == topology()$node[me + 1]])
  requests <- lapply(list(part, within), function(comm) allreduce_async(rep(me, 1e5), comm = comm))
  if (length(neighbours) > 1) {
    gave <- tryCatch(
      allreduce(if (me == neighbours[2]) stop("first call") else 1, comm = within),
      error = conditionMessage
    )
    same(grepl("first call", gave), TRUE)
  }
  same(allgather(me, comm = within), neighbours)
  same(allgather(me, comm = comm_split(0, me, within)), rev(neighbours))
  same(await(requests), list(rep(sum(ranks), 1e5), rep(sum(neighbours), 1e5)))
  if (size > 1) {
    same(allgather(me, comm = comm_from_handle(comm_handle(within))), neighbours)
  }
})

case("an error on a split gives the ranks' numbers in the job", least_ranks = 3, {
  part <- comm_split(0, -me)
  fails(
    allreduce(seq_len(1 + (me == last)), comm = part),
    "tutti_mismatch",
    paste("job, 0 is", last),
    0
  )
})

case("a communicator that one rank has collected does no harm", {
  part <- comm_split(0)
  if (me == 0) {
    rm(part)
    gc()
  }
  same(allreduce(1L, comm = comm_split(0)), size)
})

case("local_indices() shares a range out", {
  for (n in c(0, 1, size - 1, size, 10 * size + 1)) {
    shares <- lapply(ranks, function(rank) local_indices(n, rank))
    same(unlist(shares), seq_len(n))
    same(lengths(shares), as.integer(n %/% size + (ranks < n %% size)))
  }
  huge <- local_indices(2^40, last)
  same(huge[length(huge)], 2^40)
})

case("no call touches the random stream", {
  before <- .Random.seed
  list(allreduce(1), allgather("a"), comm_split(1), allreduce_by(1, 1), node_shared(1), on_root(1))
  same(.Random.seed, before)
})

case("64-bit integers are colors and keys like other numbers", needs = "bit64", {
  big <- function(x) bit64::as.integer64(2)^60L * -1L + x
  same(comm_size(comm_split(big(me))), 1L)
  same(comm_size(comm_split(if (me > 0) bit64::as.integer64(1e5) else 1e5)), size)
  same(comm_rank(comm_split(1, big(-me))), last - me)
})
