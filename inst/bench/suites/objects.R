# Objects, and the collectives beyond the basic three, on 2 ranks. Each peer form is the fastest way
# found to get the same result. Rmpi's object calls run gc(), so its forms serialize by hand.

# The forms run in the global environment.
evalq(envir = globalenv(), {
  # Every rank's object, by typed calls and native serialization.
  gather_bytes <- function(x, counts_of, bytes_of) {
    bytes <- serialize(x, NULL, xdr = FALSE)
    counts <- counts_of(length(bytes))
    source <- rawConnection(bytes_of(bytes, counts))
    on.exit(close(source))
    lapply(counts, function(count) unserialize(source))
  }
  pbd_objects <- function(x) {
    gather_bytes(x, function(n) spmd.allgather.integer(n, integer(size)), function(bytes, counts) {
      spmd.allgatherv.raw(bytes, raw(sum(counts)), counts, c(0L, cumsum(counts)))
    })
  }
  rmpi_objects <- function(x) {
    gather_bytes(x, function(n) mpi.allgather(n, 1L, integer(size), 0L), function(bytes, counts) {
      mpi.allgatherv(bytes, 4L, raw(sum(counts)), counts, 0L)
    })
  }
  pbd_bcast <- function(x) {
    bytes <- if (rank == 0L) serialize(x, NULL, xdr = FALSE)
    count <- spmd.bcast.integer(length(bytes))
    bytes <- spmd.bcast.raw(if (rank == 0L) bytes else raw(count))
    if (rank == 0L) x else unserialize(bytes)
  }
})

# A case in which the peers gather every rank's object and then apply `join`.
joined <- function(label, n, setup, ours, join, target = 2, times = times_for(n * 200, 4e-5)) {
  eval(bquote(case(
    paste(label, n),
    n = n,
    setup = .(substitute(setup)),
    times = times,
    target = target,
    forms = list(
      tutti = c(tutti = .(substitute(ours))),
      pbdMPI = c(
        object = .(substitute(join))(allgather(x)),
        bytes = .(substitute(join))(pbd_objects(x))
      ),
      Rmpi = c(bytes = .(substitute(join))(rmpi_objects(x)))
    )
  )))
}

joins <- for_each(n = c(10, 1e5), function(n) {
  c(
    joined(
      "data frame",
      n,
      target = 4,
      {
        x <- data.frame(
          a = runif(n),
          b = sample(n),
          f = factor(sample(letters, n, TRUE), letters),
          s = sample(month.name, n, TRUE)
        )
        bind <- function(pieces) do.call(rbind, pieces)
      },
      allgather(x),
      bind
    ),
    joined(
      "repeated strings",
      n,
      x <- sample(state.name, n, TRUE),
      allgather(x),
      unlist,
      target = 4
    ),
    joined(
      "unique strings",
      n,
      x <- paste0("id", rank, "-", sample(n)),
      allgather(x),
      unlist,
      target = 4
    ),
    joined(
      "function as op",
      n,
      {
        x <- runif(n)
        larger <- function(a, b) if (a[1] > b[1]) a else b
        fold <- function(pieces) Reduce(larger, pieces)
      },
      allreduce(x, larger),
      fold,
      times = times_for(n * 16, 4e-5)
    )
  )
})

fused <- case(
  "list of 200 vectors",
  setup = x <- replicate(200, runif(5), simplify = FALSE),
  times = 200,
  target = 10,
  forms = list(
    tutti = c(tutti = allreduce(x)),
    pbdMPI = c(typed = lapply(x, function(leaf) spmd.allreduce.double(leaf, double(5L)))),
    Rmpi = c(typed = lapply(x, mpi.allreduce, 2L, "sum", 0L))
  )
)

keyed <- for_each(keys = c(10, 1e5), function(keys) {
  case(
    paste("allreduce_by, 1e6 rows, keys:", keys),
    keys = keys,
    times = 6,
    target = 3,
    setup = {
      x <- runif(1e6)
      by <- sample.int(keys, 1e6, TRUE)
      twice <- function(gather) {
        sums <- rowsum(x, by, reorder = FALSE)
        pieces <- gather(list(unique(by), c(sums)))
        rowsum(unlist(lapply(pieces, `[[`, 2)), unlist(lapply(pieces, `[[`, 1)))
      }
    },
    forms = list(
      tutti = c(tutti = allreduce_by(x, by)),
      pbdMPI = c(bytes = twice(pbd_objects)),
      Rmpi = c(bytes = twice(rmpi_objects))
    )
  )
})

models <- for_each(n = c(32, 1e5), function(n) {
  case(
    paste("bcast of a fitted model", n),
    n = n,
    times = times_for(n * 100, 1e-4),
    setup = x <- lm(
      as.formula("a ~ b + c", globalenv()),
      data.frame(a = runif(n), b = runif(n), c = runif(n))
    ),
    forms = list(tutti = c(tutti = bcast(x)), pbdMPI = c(object = bcast(x), bytes = pbd_bcast(x)))
  )
})

vector_case <- function(label, n, ours, pbd, rmpi) {
  eval(bquote(case(
    paste(label, n),
    n = n,
    half = n %/% 2L,
    times = times_for(n * 8, 6e-6),
    setup = x <- runif(n),
    forms = list(
      tutti = c(tutti = .(substitute(ours))),
      pbdMPI = c(typed = .(substitute(pbd))),
      Rmpi = c(typed = .(substitute(rmpi)))
    )
  )))
}

others <- for_each(n = c(10L, 1000000L), function(n) {
  c(
    vector_case(
      "reduce_to",
      n,
      reduce_to(x),
      spmd.reduce.double(x, double(n)),
      mpi.reduce(x, 2L, "sum", 0L, 0L)
    ),
    vector_case(
      "gather_to",
      n,
      gather_to(x),
      spmd.gather.double(x, double(if (rank == 0L) 2L * n else 1L)),
      mpi.gather(x, 2L, double(if (rank == 0L) 2L * n else 1L), 0L, 0L)
    ),
    vector_case(
      "scatter_from",
      n,
      scatter_from(x),
      spmd.scatter.double(x, double(half)),
      mpi.scatter(x, 2L, double(half), 0L, 0L)
    ),
    vector_case(
      "sendrecv",
      n,
      sendrecv(x, 1L - rank),
      spmd.sendrecv.double(x, double(n), 1L - rank, 0L, 1L - rank, 0L),
      mpi.sendrecv(x, 2L, 1L - rank, 0L, double(n), 2L, 1L - rank, 0L, 0L)
    ),
    vector_case(
      "alltoall",
      n,
      alltoall(list(x, x)),
      {
        all <- spmd.alltoall.double(c(x, x), double(2L * n), n, n)
        list(all[1:n], all[(n + 1L):(2L * n)])
      },
      list(x, mpi.sendrecv(x, 2L, 1L - rank, 0L, double(n), 2L, 1L - rank, 0L, 0L))
    ),
    vector_case(
      "reduce_scatter",
      n,
      reduce_scatter(x),
      spmd.allreduce.double(x, double(n))[(rank * half + 1L):(rank * half + half)],
      mpi.allreduce(x, 2L, "sum", 0L)[(rank * half + 1L):(rank * half + half)]
    ),
    vector_case(
      "prefix_reduce",
      n,
      prefix_reduce(x),
      drop(matrix(spmd.allgather.double(x, double(2L * n)), n) %*% (0:1 <= rank)),
      drop(matrix(mpi.allgather(x, 2L, double(2L * n), 0L), n) %*% (0:1 <= rank))
    )
  )
})

summed <- for_each(n = c(1e5, 1e7), function(n) {
  case(
    paste("global_sum against the local sum()", n),
    n = n,
    times = times_for(n * 8),
    target = 0.5,
    setup = x <- rnorm(n),
    forms = list(tutti = c(tutti = global_sum(x)), Rmpi = c(base = sum(x)))
  )
})

list(ranks = 2, cases = c(joins, fused, keyed, models, others, summed))
