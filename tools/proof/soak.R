# Random mixed collectives, with delays, sub-communicators and mistakes. Every result is checked,
# and memory must stay flat. All ranks draw the same random numbers. Argument: a count of calls.
library(tutti)

count <- as.integer(commandArgs(trailingOnly = TRUE))
set.seed(1)
world_rank <- comm_rank()

resident_mib <- function() {
  gc()
  as.numeric(gsub("\\D", "", grep("VmRSS", readLines("/proc/self/status"), value = TRUE))) / 1024
}

fails_with <- function(class, code) inherits(tryCatch(code, error = identity), class)

# `x` is `base + rank`. Each returns whether its result was right.
calls <- list(
  function(x, base, me, size, root, comm) {
    identical(allreduce(x, comm = comm), base * size + sum(seq_len(size) - 1L))
  },
  function(x, base, me, size, root, comm) {
    identical(reduce_to(x / 2, max, root, comm = comm), if (me == root) (base + size - 1) / 2)
  },
  function(x, base, me, size, root, comm) identical(bcast(x, root, comm), base + root),
  function(x, base, me, size, root, comm) {
    identical(allgather(x, comm = comm), base + rep(seq_len(size) - 1L, each = length(x)))
  },
  function(x, base, me, size, root, comm) {
    identical(gather_to(x, root, "list", comm)[[size]], if (me == root) base + size - 1L)
  },
  function(x, base, me, size, root, comm) {
    identical(
      scatter_from(x, root, comm = comm),
      (base + root)[local_indices(length(x), comm = comm)]
    )
  },
  function(x, base, me, size, root, comm) {
    identical(alltoall(rep(list(x), size), comm)[[root + 1]], base + root)
  },
  function(x, base, me, size, root, comm) {
    identical(
      sendrecv(x, (me + root) %% size, (me - root) %% size, comm),
      base + (me - root) %% size
    )
  },
  function(x, base, me, size, root, comm) {
    identical(prefix_reduce(x, comm = comm), base * (me + 1L) + sum(0:me))
  },
  function(x, base, me, size, root, comm) is.null(barrier(comm)),
  function(x, base, me, size, root, comm) {
    identical(await(allreduce_async(x, min, comm = comm)), base)
  },
  function(x, base, me, size, root, comm) {
    identical(allreduce(if (me == root) x, comm = comm), base + root)
  },
  function(x, base, me, size, root, comm) {
    size == 1 || fails_with("tutti_mismatch", allreduce(c(x, if (me == root) 0L), comm = comm))
  },
  function(x, base, me, size, root, comm) {
    size == 1 ||
      fails_with(
        "tutti_mismatch",
        if (me == root) bcast(x, comm = comm) else allgather(x, comm = comm)
      )
  },
  function(x, base, me, size, root, comm) {
    fails_with(
      "tutti_rank_error",
      together(if (me == root) stop("planned") else allreduce(x, comm = comm), comm)
    )
  },
  function(x, base, me, size, root, comm) {
    fails_with("error", allreduce(if (me == root) stop("planned") else x, comm = comm))
  },
  function(x, base, me, size, root, comm) {
    request <- tryCatch(
      allgather_async(if (me == root) stop("planned") else x, comm = comm),
      error = function(error) NULL
    )
    is.null(request) || fails_with("tutti_rank_error", await(request))
  },
  function(x, base, me, size, root, comm) {
    fails_with(
      "tutti_rank_error",
      together(if (me == root) stop("planned") else await(bcast_async(x, comm = comm)), comm)
    )
  },
  function(x, base, me, size, root, comm) {
    size == 1 ||
      fails_with(
        "tutti_mismatch",
        if (me == root) sendrecv(x, (me + 1) %% size, comm = comm) else barrier(comm)
      )
  }
)
weights <- c(rep(30, 10), 4, 2, 1, 1, 1, 2, 1, 0.1, 0.02)

comms <- list(comm_world(), comm_world(), comm_within(), comm_split(0))
sizes <- numeric()
for (step in seq_len(count)) {
  draws <- runif(4)
  if (step %% 1000 == 0) {
    comms[[4]] <- comm_split(
      sample(2, comm_size(), TRUE)[world_rank + 1],
      runif(comm_size())[world_rank + 1]
    )
  }
  if (draws[1] < 0.002 && step %% comm_size() == world_rank) {
    Sys.sleep(draws[1])
  }
  comm <- comms[[ceiling(draws[2] * 4)]]
  me <- comm_rank(comm)
  size <- comm_size(comm)
  base <- seq_len(if (draws[3] < 0.99) 1 + draws[3] * 20 else 10^(3 + 200 * (draws[3] - 0.99))) +
    step
  kind <- sample.int(length(calls), 1, prob = weights)
  if (!calls[[kind]](base + me, base, me, size, as.integer(draws[4] * size), comm)) {
    stop("Call ", step, ", of kind ", kind, ", is wrong.")
  }
  if (step %% (count %/% 10) == 0) sizes <- c(sizes, allreduce(resident_mib(), max))
}
cat_root(count, "calls right. Largest resident size in MiB at each tenth:", round(sizes), "\n")
stopifnot(max(sizes[6:10]) < max(sizes[1:5]) + 20)
