# Keys, as `by` gives them: their columns, their order, and the selection of pooled rows by it.

as_columns <- function(x, lone_name, prefix) {
  if (is.atomic(x) && is.null(attributes(x))) {
    return(`names<-`(list(x), lone_name))
  }
  if (is.matrix(x)) {
    x <- as.data.frame(x)
  }
  columns <- if (is_table_like(x)) as.list(x) else `names<-`(list(x), lone_name)
  names <- names(columns) %||% character(length(columns))
  names[!nzchar(names)] <- paste0(prefix, seq_along(names))[!nzchar(names)]
  `names<-`(lapply(columns, as_column), names)
}

# What a rank has that found no file, or bound no rows.
is_columnless <- function(x) is.data.frame(x) && length(x) == 0L && nrow(x) == 0L

is_table_like <- function(x) is.matrix(x) || (is.list(x) && !inherits(x, "POSIXlt"))

as_column <- function(x) {
  if (is.atomic(x) && is.null(attributes(x))) {
    return(x)
  }
  x <- as_computable(x)
  check(is.atomic(x) && length(dim(x)) < 2L, "The columns of `x` and `by` must be vectors.")
  unname(normal_piece(x, FALSE))
}

# `rows` has the lengths of the columns that the keys go with.
as_keys <- function(by, rows) {
  keys <- as_columns(by %||% logical(), "key", "Group.")
  check(length(keys) > 0L, "`by` must have a column.")
  for (key in keys) {
    check(!is.complex(key) && !is.raw(key), "Complex and raw keys have no order.")
  }
  rows <- c(rows, lengths(keys, FALSE))
  check(
    all(rows == rows[[1L]]),
    "`x` and `by` must have the same number of rows, not ",
    format_value(unique(rows)),
    ".",
    if (is.character(by)) " To use columns of `x`, pass `x[by]`."
  )
  keys
}

# The keys of a shard's rows, alike on all ranks. A rank with no rows need have none.
shard_keys <- function(by, shard, comm) {
  rows <- NROW(shard$x)
  keys <- agree(comm, value = if (rows > 0L || !is.null(by)) frame_of(as_keys(by, rows)))
  as.list(conform(keys, comm))
}

# The keys as a vector whose stored values compare as the keys do, in any locale.
sortable <- function(key) {
  if (is.character(key)) {
    comparable(if (is.null(attributes(key))) key else `attributes<-`(key, NULL))
  } else if (is_foreign(key)) {
    as.vector(unclass(xtfrm(key)))
  } else {
    key
  }
}

# Replaces the keys that only their class can compare by numbers that compare across ranks.
portable_keys <- function(keys, comm) {
  for (i in which(vapply(keys, function(key) is_foreign(key) && !is.character(key), NA))) {
    key <- keys[[i]]
    keys[[i]] <- agree(comm, value = sortable(key))
    is_stored <- identical(as.double(keys[[i]]), as.double(unclass(key)))
    if (!allreduce(is_stored, "all", comm = comm)) {
      counts <- allgather(length(key), comm = comm)
      pooled <- gather_to(key, comm = comm)
      keys[[i]] <- scatter_counts(agree(comm, value = sortable(pooled)), counts, comm)
    }
  }
  keys
}

# Gives rank 0 the first `counts[[1]]` of the root's rows, rank 1 the next, and so on.
scatter_counts <- function(x, counts, comm) {
  force(x)
  scatter_from(if (is_root(comm)) cut_rows(x, counts), 0L, "list", comm)
}

# Bare `keys` that sort as these do, each with whether it is `decreasing`.
as_ordering <- function(keys, decreasing = FALSE) {
  columns <- lapply(keys, function(key) {
    if (inherits(key, "integer64")) {
      lapply(halves_of(key), as.double)
    } else {
      list(unclass(sortable(key)))
    }
  })
  list(
    keys = unlist(columns, FALSE, FALSE),
    decreasing = rep(rep_len(decreasing, length(keys)), lengths(columns))
  )
}

order_by <- function(ordering) {
  do.call(order, c(ordering$keys, list(decreasing = ordering$decreasing, method = "radix")))
}

# Some of `count` rows, evenly spread. Their places follow no period that the data might have.
spread_sample <- function(count, fraction) {
  size <- min(ceiling(count * fraction), count)
  jitter <- if (size < count) (seq_len(size) * 0.6180339887 + fraction) %% 1 else 0
  ceiling((seq_len(size) - jitter) * (count / size))
}

# All ranks' keys of those `rows`, sorted, with their `places` as one more column.
pool_sorted <- function(ordering, rows, places, comm) {
  pooled <- as.list(allgather(
    frame_of(c(lapply(ordering$keys, `[`, rows), list(places))),
    comm = comm
  ))
  lapply(
    pooled,
    `[`,
    order_by(list(keys = pooled[-length(pooled)], decreasing = ordering$decreasing))
  )
}

# The keys of the rows that sort to `targets`, as pool_sorted() gives them. Each pass cuts the rows
# at some of a sample, and keeps only the buckets that hold a target.
select_rows <- function(ordering, targets, shard, comm) {
  sample_size <- max(2^13, 32 * length(targets))
  total <- sum(shard$counts)
  rows <- NULL
  repeat {
    drawn <- spread_sample(length(rows %||% ordering$keys[[1L]]), sample_size / total)
    drawn <- if (is.null(rows)) drawn else rows[drawn]
    sample <- pool_sorted(ordering, drawn, shard$before + drawn, comm)
    size <- length(sample[[1L]])
    if (size == total) {
      return(lapply(sample, `[`, targets))
    }
    splitters <- lapply(sample, `[`, splitter_places(targets / total * size, size))
    buckets <- .Call(
      C_bucket_by_order,
      ordering$keys,
      rows,
      splitters,
      ordering$decreasing,
      shard$before
    )
    own <- tabulate(buckets, length(splitters[[1L]]) + 1L)
    sizes <- allreduce(as.double(own), comm = comm)
    holding <- findInterval(targets, cumsum(sizes), left.open = TRUE) + 1L
    is_kept <- seq_along(sizes) %in% holding
    targets <- targets - cumsum(sizes * !is_kept)[holding]
    total <- sum(sizes[is_kept])
    kept <- .Call(C_which_in_buckets, buckets, is_kept, sum(own[is_kept]))
    rows <- if (is.null(rows)) kept else rows[kept]
  }
}

# Where to cut the sorted sample: three standard deviations to either side of where each target is
# expected. If those ranges would cover much of the sample, at every place.
splitter_places <- function(expected, size) {
  margin <- 3 * sqrt(expected * (1 - expected / size)) + 2
  places <- unique(round(c(expected - margin, expected + margin)))
  if (2 * sum(margin[!duplicated(round(expected))]) > size / 4) {
    seq_len(size)
  } else {
    sort(places[places >= 1 & places <= size])
  }
}
