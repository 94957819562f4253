# A shard is a rank's rows, cast so that they are alike on all ranks. It is a list of those rows
# `x`, every rank's `counts`, how many rows come `before` this rank's, and whether any rank
# `has_names`.

as_shard <- function(x, comm) {
  facts <- agree(comm, value = {
    check(
      is.null(x) || is.atomic(x) || is.list(x) || is.object(x),
      "`x` must be a vector, a matrix or a data frame."
    )
    check(NROW(x) < 2^31, "A rank can have at most 2^31 - 1 rows.")
    names <- if (has_row_names(x)) .row_names_info(x, 0L)
    c(
      NROW(x),
      .Call(C_rows_shape, x),
      has_row_names(x) && .row_names_info(x) > 0L,
      is.character(names)
    )
  })
  facts <- matrix(allgather(facts, comm = comm), 4L)
  rows <- conform(x, comm, facts[2L, ])
  # A class's own length() may only just have been loaded.
  counts <- if (anyNA(facts)) allgather(as.double(NROW(rows)), comm = comm) else facts[1L, ]
  shard <- list(
    x = rows,
    counts = counts,
    before = sum(counts[seq_len(comm_rank(comm))]),
    has_names = any(facts[3L, ] > 0)
  )
  if (has_row_names(shard$x)) {
    is_given <- facts[3L, comm_rank(comm) + 1L] > 0
    names <- if (is_given) attr(x, "row.names") else row_numbers(shard)
    attr(shard$x, "row.names") <- if (any(facts[4L, ] > 0)) as.character(names) else names
  }
  shard
}

is_plain_frame <- function(x) is.list(x) && .Call(C_joined_form, x) == "list"

is_foreign <- function(x) is.object(x) && .Call(C_joined_form, x) == "foreign"

has_row_names <- function(x) is_plain_frame(x) && !inherits(x, c("data.table", "tbl_df"))

# Past R's integers, each rank counts from 1.
row_numbers <- function(shard) {
  rows <- NROW(shard$x)
  before <- if (sum(shard$counts) < 2^31) shard$before else 0
  if (rows > 0L) (before + 1):(before + rows) else integer()
}

# Names that were unique on each rank need not be once rows have moved.
settle_row_names <- function(x, shard) {
  may_repeat <- has_row_names(x) && (shard$has_names || sum(shard$counts) >= 2^31)
  if (may_repeat && anyDuplicated(attr(x, "row.names"))) `row.names<-`(x, NULL) else x
}

# Gives `x` the classes, and then the levels, of the pooled rows. `shapes` has every rank's.
conform <- function(x, comm, shapes = allgather(.Call(C_rows_shape, x), comm = comm)) {
  if (!anyNA(shapes) && all(shapes == shapes[[1L]])) {
    return(x)
  }
  if (anyNA(shapes)) {
    load_methods_everywhere(list(x), comm)
  }
  for (cast in list(cast_class, cast_levels)) {
    sample <- agree(comm, value = if (!is.null(x)) slice(x, telling_rows(x)))
    model <- allgather(sample, comm = comm)
    x <- agree(comm, value = cast_rows(x, model, cast))
  }
  x
}

# The first row, and any that show a column not to be blank.
telling_rows <- function(x) {
  if (is_plain_frame(x)) {
    return(unique(c(seq_len(NROW(x) > 0L), unlist(lapply(unclass(x), telling_rows), FALSE, FALSE))))
  }
  if (is.logical(x) && length(x) > 0L) {
    (which.max(!is.na(x)) - 1L) %% NROW(x) + 1L
  } else {
    seq_len(NROW(x) > 0L)
  }
}

cast_rows <- function(x, model, cast) {
  if (NROW(x) == 0L) {
    return(if (!is.null(model)) slice(model, integer()))
  }
  if (!is_plain_frame(model)) {
    return(cast(x, model))
  }
  columns <- Map(cast_rows, align_elements(x, names(model)), unclass(model), list(cast))
  frame_like(columns, model, .set_row_names(NROW(x)))
}

cast_class <- function(x, model) {
  if (is_foreign(model)) {
    return(
      if (is_blank(x)) {
        missing_rows(model, length(x))
      } else {
        bind_rows(list(slice(model, 0L), x), model)
      }
    )
  }
  is_alike <- identical(.Call(C_rows_shape, x), .Call(C_rows_shape, model))
  if (is_alike && identical(other_attributes(x), other_attributes(model))) {
    x
  } else {
    cast_piece(x, model, FALSE)
  }
}

cast_levels <- function(x, model) {
  if (!is.factor(model) || identical(other_attributes(x), other_attributes(model))) {
    return(x)
  }
  levels <- comparable(levels(model))
  codes <- match(comparable(levels(x)), levels)[unclass(x)]
  codes[is.na(codes)] <- match(NA, levels)
  `attributes<-`(codes, c(list(names = names(x)), other_attributes(model)))
}

frame_like <- function(columns, model, row_names) {
  kept <- c(list(names = names(model), row.names = row_names), other_attributes(model))
  renew_table(`attributes<-`(columns, kept))
}

cut_rows <- function(x, counts) {
  Map(function(end, count) slice(x, end - count + seq_len(count)), cumsum(counts), counts)
}

# Sends the first `counts[[1]]` rows to rank 0, the next to rank 1, and so on. Gives those that
# arrive.
shuffle_rows <- function(x, counts, comm, is_nested = FALSE) {
  if (is_foreign(x)) {
    pieces <- alltoall(cut_rows(x, counts), comm)
    return(agree(comm, value = bind_foreign(pieces, "`x`", FALSE)))
  }
  if (!is_plain_frame(x)) {
    return(.Call(C_shuffle_rows, x, as.double(counts), comm))
  }
  has_names <- has_row_names(x) && !is_nested
  # One more column holds the row names, or stands for the rows of a frame that has no others.
  columns <- c(unname(unclass(x)), if (has_names || length(x) == 0L) list(attr(x, "row.names")))
  is_flat <- !vapply(columns, function(column) is.data.frame(column) || is_foreign(column), NA)
  if (any(is_flat)) {
    moved <- .Call(C_shuffle_rows, frame_of(columns[is_flat]), as.double(counts), comm)
    columns[is_flat] <- if (sum(is_flat) == 1L) list(moved) else moved
  }
  columns[!is_flat] <- lapply(columns[!is_flat], shuffle_rows, counts, comm, TRUE)
  last <- columns[[length(columns)]]
  frame_like(columns[seq_along(x)], x, if (has_names) last else .set_row_names(NROW(last)))
}

# Puts the rows in another order: with `in_c()` for the columns that C can move, and by slicing the
# `rows` for others.
rearrange <- function(x, in_c, rows, is_nested = FALSE) {
  if (is_plain_frame(x)) {
    names <- if (has_row_names(x) && !is_nested) {
      in_c(attr(x, "row.names"))
    } else {
      .set_row_names(NROW(x))
    }
    return(frame_like(
      lapply(unclass(x), function(column) rearrange(column, in_c, rows, TRUE)),
      x,
      names
    ))
  }
  if (is_simple(x)) in_c(x) else slice(x, rows)
}

is_simple <- function(x) {
  switch(typeof(x), logical = , integer = , double = , character = TRUE, FALSE) &&
    (is.null(attributes(x)) || !(any(names(attributes(x)) %in% shape_attributes) || is_foreign(x)))
}

permute <- function(x, rows) {
  rearrange(
    x,
    function(x) {
      check(
        length(x) == length(rows),
        "`x` has a column with another number of rows than the others."
      )
      .Call(C_take, x, rows)
    },
    rows
  )
}

# `sizes` counts the rows in each bucket. The buckets follow each other in `order`, or by number.
sort_by_bucket <- function(x, buckets, sizes, order = NULL) {
  in_c <- function(x) .Call(C_sort_by_bucket, x, buckets, sizes, order)
  rearrange(x, in_c, in_c(seq_along(buckets)))
}

# Bucket i goes to rank i - 1.
send_buckets <- function(x, buckets, comm, sizes = tabulate(buckets, comm_size(comm))) {
  shuffle_rows(agree(comm, value = sort_by_bucket(x, buckets, sizes)), sizes, comm)
}

# The last of each rank's local_indices(); for a rank that has none, the last before it.
local_ends <- function(total, comm) {
  ranks <- seq_len(comm_size(comm))
  ranks * (total %/% length(ranks)) + pmin(ranks, total %% length(ranks))
}
