# Every call that only moves data, on inputs of the kinds that users bring.

odd <- c(37, 100003)
last <- as.integer(Sys.getenv("BENCH_RANKS", "2")) - 1L

inputs <- alist(
  `data frame` = data.frame(
    a = runif(n),
    b = sample(n),
    f = factor(sample(letters, n, TRUE), letters),
    s = sample(month.name, n, TRUE)
  ),
  `wide data frame` = as.data.frame(matrix(runif(300 * (n %/% 300 + 2)), ncol = 300)),
  `repeated strings` = sample(state.name, n, TRUE),
  `unique strings` = paste0("id", rank, "-", sample(n)),
  named = setNames(runif(n), paste0("v", rank, "-", 1:n)),
  `list of vectors` = lapply(seq_len(n %/% 10), function(i) runif(i %% 19)),
  `matrix, dimnames` = matrix(runif(3 * n), n, dimnames = list(NULL, c("a", "b", "c"))),
  `fitted model` = lm(
    as.formula("a ~ b + c", globalenv()),
    data.frame(a = runif(n), b = runif(n), c = runif(n))
  )
)

# Cells run in order of size, and those with many new strings leave R's heap large and cold.
sizes_for <- function(input) odd + c(0, if (input %in% c("unique strings", "named")) 16 else 0)

# The peers gather every rank's object, and then join them.
joined <- function(input, join, target = 2) {
  cell(
    paste("allgather", input),
    sizes_for(input),
    x <- .(inputs[[input]]),
    allgather(x),
    do.call(.(substitute(join)), gather_objects(x)),
    do.call(.(substitute(join)), allgather(x)),
    target = target
  )
}

by_rows <- function(shape, rows, columns) {
  cell(
    paste("allgather", shape, "matrix"),
    odd,
    x <- matrix(runif(3 * n), .(rows)),
    allgather(x),
    peer = either(
      t(`dim<-`(typed_allgather(t(x), 3L * n), c(.(columns), size * .(rows)))),
      do.call(rbind, gather_objects(x))
    )
  )
}

gathers <- c(
  joined("data frame", rbind, 4),
  joined("wide data frame", rbind, 4),
  joined("repeated strings", c, 4),
  joined("unique strings", c, 4),
  joined("named", c),
  joined("list of vectors", c),
  by_rows("tall", quote(n), 3L),
  by_rows("wide", 3L, quote(n)),
  cell(
    "allgather columns",
    odd,
    x <- matrix(runif(3 * n), n),
    allgather(x, "columns"),
    `dim<-`(typed_allgather(x, 3L * n), c(n, 3L * size))
  ),
  cell("allgather skewed", odd, x <- runif(if (rank == 1L) n else 3), allgather(x), {
    counts <- typed_allgather(length(x), 1L, "integer")
    typed_allgatherv(x, counts)
  }),
  cell(
    "allgather ALTREP",
    odd,
    NULL,
    allgather(seq_len(n)),
    typed_allgather(seq_len(n), n, "integer")
  ),
  cell(
    "allgather factor",
    odd,
    x <- factor(sample(letters, n, TRUE), letters),
    allgather(x),
    `attributes<-`(typed_allgather(x, n, "integer"), attributes(x))
  ),
  cell(
    "allgather Date",
    odd,
    x <- .Date(round(2e4 * runif(n))),
    allgather(x),
    `oldClass<-`(typed_allgather(x, n), "Date")
  ),
  cell(
    "allgather, NULL on a rank",
    odd,
    x <- if (rank > 0L) runif(n),
    allgather(x),
    peer = {
      counts <- typed_allgather(length(x), 1L, "integer")
      typed_allgatherv(as.double(x), counts)
    }
  ),
  cell(
    "allgather as list",
    odd,
    x <- list(id = "a", values = runif(n)),
    allgather(x, "list"),
    gather_objects(x),
    allgather(x)
  ),
  cell("allgather_async", odd, x <- runif(n), await(allgather_async(x)), typed_allgather(x, n)),
  cell(
    "gather_to last rank",
    c(odd, 1000003),
    x <- runif(n),
    gather_to(x, .(last)),
    typed_gather(x, n, .(last))
  ),
  cell(
    "gather_to data frame",
    odd,
    x <- .(inputs$`data frame`),
    gather_to(x),
    pbdMPI = do.call(rbind, as.list(gather(x))),
    target = 4
  )
)

broadcasts <- c(
  for_each(input = setdiff(names(inputs), c("wide data frame", "named")), function(input) {
    cell(
      paste("bcast", input),
      sizes_for(input),
      x <- .(inputs[[input]]),
      bcast(x, .(last)),
      bcast_object(x, .(last))
    )
  }),
  cell(
    "node_shared data frame",
    2000003,
    x <- .(inputs$`data frame`)[1:3],
    node_shared(x),
    bcast_object(x, 0L)
  ),
  cell(
    "allgather shared",
    2000003,
    x <- runif(n),
    allgather(x, shared = TRUE),
    typed_allgather(x, n)
  ),
  cell("bcast last rank", odd, x <- runif(n), bcast(x, .(last)), typed_bcast(x, n, .(last))),
  cell("bcast ALTREP", odd, NULL, bcast(seq_len(n)), bcast_object(seq_len(n), 0L)),
  cell("bcast_async", odd, x <- runif(n), await(bcast_async(x)), typed_bcast(x, n, 0L)),
  cell("on_root", odd, x <- runif(n), on_root(x), bcast_object(x, 0L)),
  cell(
    "node_shared",
    c(odd, 5000011),
    x <- runif(n),
    node_shared(x),
    typed_bcast(x, n, 0L)
  )
)

scatters <- c(
  cell(
    "scatter_from",
    c(odd, 1000003),
    setup = {
      x <- runif(n)
      counts <- lengths(lapply(0:.(last), shard_of, n = n))
    },
    scatter_from(x, .(last)),
    typed_scatterv(x, counts, .(last))
  ),
  for_each(input = c("matrix, dimnames", "data frame"), function(input) {
    cell(
      paste("scatter_from", input),
      odd,
      setup = {
        x <- .(inputs[[input]])
        shards <- lapply(0:.(last), shard_of, n = n)
      },
      scatter_from(x),
      scatter_objects(if (rank == 0L) lapply(shards, function(rows) x[rows, , drop = FALSE]), 0L)
    )
  }),
  cell(
    "alltoall",
    c(odd, 1000003),
    x <- replicate(size, runif(n), simplify = FALSE),
    alltoall(x),
    peer = {
      pieces <- x
      for (step in seq_len(size - 1L)) {
        to <- (rank + step) %% size
        from <- (rank - step) %% size
        pieces[[from + 1L]] <- typed_sendrecv(x[[to + 1L]], n, to, from)
      }
      pieces
    }
  ),
  cell(
    "sendrecv",
    c(odd, 1000003),
    setup = {
      x <- runif(n)
      to <- (rank + 1L) %% size
      from <- (rank - 1L) %% size
    },
    sendrecv(x, to, from),
    typed_sendrecv(x, n, to, from)
  )
)

scripts <- c(
  cell("barrier", 0, NULL, barrier(), typed_barrier()),
  cell("together", 1, x <- 1, together(x), peer = {
    value <- tryCatch(x, error = identity)
    if (typed_allreduce(as.integer(inherits(value, "error")), 1L, type = "integer") > 0L) {
      stop()
    }
    value
  }),
  cell(
    "cat_ranks",
    5,
    x <- runif(n),
    cat_ranks(x, "\n"),
    pbdMPI = comm.cat(x, "\n", all.rank = TRUE)
  ),
  cell(
    "spmd_lapply",
    c(37, 10007),
    x <- 1 / seq_len(n),
    spmd_lapply(x, exp, .progress = FALSE),
    pbdMPI = task.pull(seq_len(n), function(i) exp(x[[i]]), bcast = TRUE)
  ),
  cell(
    "spmd_lapply, uneven naps",
    53,
    naps <- qexp(ppoints(n), 1 / 0.004)[order(sin(seq_len(n)))],
    spmd_lapply(naps, Sys.sleep, .progress = FALSE),
    pbdMPI = task.pull(seq_len(n), function(i) Sys.sleep(naps[[i]]), bcast = TRUE)
  )
)

c(gathers, broadcasts, scatters, scripts)
