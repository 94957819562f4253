#' Move rows among ranks
#'
#' `repartition(x)` evens the ranks' shards out, and keeps the rows in order. With `by`, it puts all
#' rows of a key on one rank, in their pooled order. That rank depends only on the key's value and
#' the number of ranks: `1L` counts as `1`, a factor as its labels, and text the same in any
#' encoding. So two tables that are repartitioned by their keys line up for a local [merge()].
#'
#' `global_sort()` sorts the pooled rows as `order(method = "radix")` does: stably, with `NA` last,
#' and text by its bytes in UTF-8. The shards are even however many rows have one key.
#'
#' Columns may differ among ranks as in [allgather()], and come out alike. A row of a data frame
#' keeps its name, or its number in the pooled rows; where a rank would get one name twice, it
#' numbers its rows afresh. A rank can have up to 2^31 - 1 rows, and needs memory for about three
#' times its shard.
#'
#' @param x This rank's rows: a vector, a matrix or a data frame; `NULL` for none.
#' @param by A vector of keys, or a list or data frame of those, with a key for each row of `x`.
#' @param decreasing A logical, or one for each column of `by`: whether the largest keys come first.
#' @inheritParams comm_world
#' @return This rank's rows. Except for `repartition()` with `by`, those are its
#'   [local_indices()] of the pooled rows.
#' @examples
#' mine <- mtcars[local_indices(nrow(mtcars)), ]
#' thrifty <- repartition(mine[mine$mpg > 25, ])
#' by_cylinders <- repartition(mine, mine$cyl)
#' ranked <- global_sort(mine, mine[c("cyl", "mpg")], decreasing = c(FALSE, TRUE))
#' @export
repartition <- function(x, by, comm = comm_world()) {
  has_keys <- !missing(by)
  collective("repartition", comm, function(comm) {
    evaluate(x, if (has_keys) by)
    agree(comm, list(by = if (has_keys) "given" else "missing"))
    shard <- as_shard(x, comm)
    if (!is.null(shard$x)) {
      moved <- if (has_keys) move_by_key(shard, by, comm) else even_out(shard, comm)
      settle_row_names(moved, shard)
    }
  })
}

even_out <- function(shard, comm) {
  ends <- pmin(pmax(local_ends(sum(shard$counts), comm) - shard$before, 0), NROW(shard$x))
  shuffle_rows(shard$x, diff(c(0, ends)), comm)
}

move_by_key <- function(shard, by, comm) {
  keys <- lapply(shard_keys(by, shard, comm), hashable)
  buckets <- if (length(keys) > 0L) .Call(C_bucket_by_hash, keys, comm_size(comm)) else integer()
  send_buckets(shard$x, buckets, comm)
}

hashable <- function(key) {
  if (is.factor(key)) {
    comparable(levels(key))[key]
  } else if (is.character(key)) {
    sortable(key)
  } else {
    key
  }
}

#' @rdname repartition
#' @export
global_sort <- function(x, by = x, decreasing = FALSE, comm = comm_world()) {
  collective("global_sort", comm, function(comm) {
    evaluate(x, by, decreasing)
    agree(comm, list(decreasing = decreasing), {
      check(
        is.logical(decreasing) && length(decreasing) > 0L && !anyNA(decreasing),
        "`decreasing` must be TRUE or FALSE, or one of those for each key."
      )
    })
    shard <- as_shard(x, comm)
    # Keys are pooled by a data frame's rules. Those may give another class than a vector's, so a
    # vector that is its own key is pooled first.
    is_own_key <- allreduce(identical(by, x), "all", comm = comm)
    keys <- shard_keys(if (is_own_key) shard$x else by, shard, comm)
    if (sum(shard$counts) == 0) {
      shard$x
    } else {
      settle_row_names(sort_shard(shard, keys, decreasing, comm), shard)
    }
  })
}

sort_shard <- function(shard, keys, decreasing, comm) {
  check(
    length(decreasing) %in% c(1L, length(keys)),
    "`decreasing` must have one value, or one for each of the ",
    count_of(length(keys), "key"),
    "."
  )
  x <- shard$x
  keys <- portable_keys(keys, comm)
  if (comm_size(comm) > 1L) {
    ordering <- as_ordering(keys, decreasing)
    last_rows <- select_rows(
      ordering,
      utils::head(local_ends(sum(shard$counts), comm), -1L),
      shard,
      comm
    )
    buckets <- .Call(
      C_bucket_by_order,
      ordering$keys,
      NULL,
      last_rows,
      ordering$decreasing,
      shard$before
    )
    sizes <- tabulate(buckets, comm_size(comm))
    homes <- columns_with(keys, x, comm)
    x <- send_buckets(x, buckets, comm, sizes)
    keys[homes > 0L] <- columns_of(x)[homes]
    keys[homes == 0L] <- lapply(keys[homes == 0L], send_buckets, buckets, comm, sizes)
  }
  permute(x, order_by(as_ordering(keys, decreasing)))
}

columns_of <- function(x) if (is_plain_frame(x)) unclass(x) else list(x)

# For each key, the column of `x` that has it on all ranks, so that it need not travel twice; or 0.
columns_with <- function(keys, x, comm) {
  find <- function(key) {
    Position(function(column) identical(column, key), columns_of(x), nomatch = 0L)
  }
  homes <- vapply(keys, find, 0L, USE.NAMES = FALSE)
  homes <- common_values(if (NROW(x) > 0L) homes, comm)
  replace(homes, is.na(homes), 0L)
}
