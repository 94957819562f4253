# Rows across ranks, against one thread on the pooled data, and against pbdMPI. `n` counts all rows.

sizes <- c(1e6, 1e7)

# Every rank makes the `whole`, but only the serial peer keeps it. Results are compared by their
# start.
with_rows <- function(make) {
  bquote({
    data.table::setDTthreads(1)
    set.seed(1)
    whole <- .(make)
    mine <- if (is.null(dim(whole))) whole[shard_of(n)] else whole[shard_of(n), ]
    whole <- if (rank == 0L && contender$forms == "serial") whole
    start <- function(x) if (!is.null(x) && rank == 0L) as.list(utils::head(x, 9))
    file <- file.path(arguments[[4]], paste0(contender$forms, ".csv"))
  })
}

table_of <- quote(data.table::data.table(
  id = sample(n),
  x = round(rnorm(n), 6),
  state = sample(state.name, n, TRUE),
  day = data.table::as.IDate(18000L + sample(999L, n, TRUE))
))

against_one <- function(name, make, tutti, serial, target, before = NULL) {
  cell(
    name,
    sizes,
    setup = {
      .(with_rows(make))
      .(substitute(before))
    },
    tutti = start(.(substitute(tutti))),
    serial = if (rank == 0L) start(.(substitute(serial))),
    target = target
  )
}

sorted <- function(name, keys) {
  eval(bquote(against_one(
    paste("global_sort", name),
    table_of,
    global_sort(mine, as.list(mine)[.(keys)]),
    data.table::setorderv(data.table::copy(whole), .(keys)),
    1.3
  )))
}

keys <- alist(
  integer = list(id),
  text = list(sprintf("id%06d", seq_len(groups))[id]),
  date = list(.Date(id + 0)),
  `text and date` = list(sprintf("id%06d", seq_len(groups))[(id + 4L) %/% 5L], .Date(id %% 5))
)

grouped <- function(op, key, groups) {
  make <- bquote({
    groups <- .(groups)
    id <- sample(groups, n, TRUE)
    data.table::setDT(c(.(keys[[key]]), list(x = rnorm(n))))
  })
  by <- paste0("V", seq_len(length(keys[[key]]) - 1L))
  eval(bquote(against_one(
    sprintf("allreduce_by %s, %s keys, %.0f groups", op, key, groups),
    make,
    allreduce_by(mine$x, as.list(mine)[.(by)], .(as.name(op))),
    whole[, .(as.name(op))(x), keyby = .(by)],
    1.5
  )))
}

against_pbd <- function(name, make, tutti, peer, target, before = NULL) {
  cell(
    paste0(name, ", against pbdMPI"),
    1e6,
    setup = {
      .(with_rows(make))
      .(substitute(before))
    },
    tutti = start(.(substitute(tutti))),
    pbdMPI = start(.(substitute(peer))),
    target = target
  )
}

c(
  against_one(
    "read_rows",
    table_of,
    read_rows(file),
    data.table::fread(file),
    1.5,
    before = write_rows(mine, file)
  ),
  against_one("write_rows", table_of, write_rows(mine, file), data.table::fwrite(whole, file), 1.5),
  against_one(
    "global_sort vector",
    quote(rnorm(n)),
    global_sort(mine),
    data.table::setorderv(data.table::data.table(whole))$whole,
    1.3
  ),
  sorted("table by number", "x"),
  sorted("table by text and date", c("state", "day")),
  against_one("global_quantile", quote(rnorm(n)), global_quantile(mine), quantile(whole), 2),
  for_each(grouped, op = c("sum", "median"), key = names(keys), groups = c(10, 2e5)),
  against_pbd(
    "read_rows",
    quote(data.frame(id = sample(n), x = round(rnorm(n), 6))),
    read_rows(file),
    comm.read.csv(file),
    20,
    before = {
      if (rank == 0L) {
        data.table::fwrite(rbind(mine, mine), file)
      }
      job$barrier()
    }
  ),
  against_pbd("global_sort", quote(rnorm(n)), global_sort(mine), comm.sort(mine), 20),
  against_pbd(
    "repartition",
    quote(matrix(rnorm(4 * n), n)),
    repartition(mine),
    comm.load.balance(mine),
    3,
    before = mine <- if (rank == 0L) rbind(mine, mine[-(1:1e5), ]) else mine[1:1e5, ]
  )
)
