# How read_rows() cuts files into chunks, and parses them. A chunk is its file's layout with the
# offsets, `from` and `to`, of some whole records.
#
# A `reader` is an environment with the `options` for fread(), the path of a `scratch` file in
# memory, and the path at which a compressed file is `unpacked`.

# The most that is parsed at once, which bounds the scratch file.
max_chunk_bytes <- 2^25

# Divides the files' bytes evenly among the ranks, with no regard for records. For each chunk, gives
# its `file`, its `rank`, and its offsets `from` and `to` in that file.
divide_files <- function(sizes, comm) {
  file_ends <- cumsum(sizes)
  rank_ends <- local_ends(sum(sizes), comm)
  rank_starts <- c(0, rank_ends[-length(rank_ends)])
  per_rank <- ceiling(max(rank_ends[[1L]], 1) / max_chunk_bytes)
  within_rank <- floor(outer(seq_len(per_rank) / per_rank, rank_ends - rank_starts))
  cuts <- sort(unique(c(0, file_ends, rep(rank_starts, each = per_rank) + within_rank)))
  from <- cuts[-length(cuts)]
  file <- findInterval(from, file_ends) + 1L
  before <- (file_ends - sizes)[file]
  list(
    file = file,
    rank = findInterval(from, rank_ends),
    from = from - before,
    to = cuts[-1L] - before
  )
}

# The state of quoting at the end of each chunk. That depends on the state at its start, which its
# rank cannot know yet. So each rank works out both cases, and then all follow the chain.
quoting_at_ends <- function(division, own, layouts, comm) {
  for_each_start <- function(i) {
    layout <- layouts[[division$file[[i]]]]
    if (layout$top_bytes < layout$size) {
      .Call(C_pass_quotes, layout$path, layout$marks, c(division$from[[i]], division$to[[i]]))
    } else {
      c(irregular, irregular)
    }
  }
  ends <- allgather(together(unlist(lapply(own, for_each_start)), comm), comm = comm)
  # A row for each state at the start, and a column for each chunk.
  ends <- rbind(matrix(as.integer(ends), 2L), rep(irregular, length(division$file)))
  quoting <- integer(length(division$file))
  for (i in seq_along(quoting)) {
    start <- if (division$from[[i]] == 0) outside else quoting[[i - 1L]]
    quoting[[i]] <- ends[start + 1L, i]
  }
  quoting
}

# Chunk `i` of the division, with its offsets moved to the ends of records; NULL if it then has no
# bytes. The first chunk of a file that `is_whole` gets all of that file.
cut_chunk <- function(i, division, layouts, is_whole) {
  file <- division$file[[i]]
  chunk <- layouts[[file]]
  record_end <- function(offset, quoting) {
    if (offset == 0) {
      0
    } else if (is_whole[[file]] || offset == chunk$size) {
      chunk$size
    } else {
      max(.Call(C_record_end, chunk$path, chunk$marks, offset, quoting), chunk$top_bytes)
    }
  }
  if (division$to[[i]] == chunk$size) {
    check_quotes_closed(chunk, division$quoting[[i]])
  }
  chunk$from <- record_end(division$from[[i]], division$quoting[i - 1L])
  chunk$to <- record_end(division$to[[i]], division$quoting[[i]])
  if (chunk$from < chunk$to) chunk
}

# A list of columns. They start with as many rows of the file's top as the attribute `copied_rows`
# says. If `classes` are given, only the columns that they name are read, as those classes.
read_chunk <- function(chunk, reader, classes = NULL) {
  if (chunk$is_packed && compression_of(chunk$path) != "file") {
    chunk <- unpack_file(chunk, reader)
  }
  if (chunk$size == 0) {
    return(NULL)
  }
  chunk$copied_bytes <- if (chunk$from > 0) chunk$top_bytes else 0
  chunk$source <- if (chunk$to - chunk$from == chunk$size) chunk$path else reader$scratch
  if (chunk$source == reader$scratch) {
    copy_bytes(chunk$path, 0, chunk$copied_bytes, reader$scratch, 0, FALSE)
    copy_bytes(chunk$path, chunk$from, chunk$to, reader$scratch, chunk$copied_bytes)
  } else if (!is.null(chunk$marks) && !is.finite(chunk$options$nrows %||% Inf)) {
    quoting <- .Call(C_pass_quotes, chunk$path, chunk$marks, c(0, chunk$size))[[1L]]
    check_quotes_closed(chunk, quoting)
  }
  rows <- if (is.null(classes)) parse_chunk(chunk) else parse_columns(chunk, classes)
  structure(lapply(rows, identity), copied_rows = if (chunk$from > 0) chunk$top_rows else 0L)
}

# A compressed file's text, as one chunk. The latest stays on disk, as a column may have to be read
# again; to keep them all could fill the disk.
unpack_file <- function(chunk, reader) {
  if (!identical(reader$latest$name, chunk$name)) {
    decompress(chunk$path, reader$unpacked, reader$scratch)
    layout <- lay_out_file(reader$unpacked, reader, chunk$name)
    reader$latest <- c(layout, from = 0, to = layout$size)
  }
  reader$latest
}

parse_chunk <- function(chunk) {
  warnings <- character()
  rows <- withCallingHandlers(
    parse_file(chunk$source, chunk, chunk$options),
    warning = function(warning) {
      warnings <<- c(warnings, conditionMessage(warning))
      invokeRestart("muffleWarning")
    }
  )
  if (length(warnings) > 0L) {
    heed_warnings(warnings, chunk)
  }
  rows
}

parse_columns <- function(chunk, classes) {
  options <- chunk$options[!names(chunk$options) %in% c("drop", "colClasses")]
  names <- chunk$columns %||% names(parse_quietly(chunk$source, chunk, for_whole_table(options)))
  places <- match(names(classes), make.unique(names))
  options$select <- split(places, classes)
  parse_quietly(chunk$source, chunk, options)[match(places, unlist(options$select))]
}

# R reads a compressed stream that is cut short as if it were whole. So this appends a second
# stream, the seal, to a copy of the file: R reaches that only if the first is whole.
decompress <- function(path, target, scratch) {
  seal <- charToRaw("the end of the file")
  copy_bytes(path, 0, file.size(path), scratch, 0)
  sealed <- match.fun(compression_of(path))(scratch, "ab")
  writeBin(seal, sealed)
  close(sealed)
  source <- gzfile(scratch, "rb")
  sink <- file(target, "wb")
  ending <- raw()
  tryCatch(
    while (length(bytes <- readBin(source, "raw", 2^22)) > 0L) {
      writeBin(bytes, sink)
      ending <- utils::tail(c(ending, utils::tail(bytes, length(seal))), length(seal))
    },
    warning = function(warning) ending <<- conditionMessage(warning),
    finally = lapply(list(source, sink), close)
  )
  check(
    identical(ending, seal),
    "Cannot unpack '",
    path,
    "': ",
    if (is.raw(ending)) "it is cut short or damaged." else ending
  )
  .Call(C_truncate_file, target, file.size(target) - length(seal))
}

# Where fread() leaves rows out, it only warns. Those warnings become errors.
heed_warnings <- function(warnings, chunk) {
  lines_before <- function(offset) {
    if (offset > 0) .Call(C_count_lines, chunk$path, chunk$marks, offset) else 0
  }
  number_of <- function(line) line - lines_before(chunk$copied_bytes) + lines_before(chunk$from)
  if (!is.null(chunk$field_count)) {
    check_field_counts(.Call(C_count_fields, chunk$source, chunk$marks), chunk, number_of)
  }
  for (text in warnings) {
    if (grepl("^Stopped early on line [0-9]+", text, useBytes = TRUE)) {
      line <- number_of(as.double(sub("^[^0-9]*([0-9]+).*", "\\1", text, useBytes = TRUE)))
      stop_bad_argument(sprintf(
        "Line %.0f of '%s' does not fit the rows before it.",
        line,
        chunk$name
      ))
    }
    check(
      !startsWith(text, "Discarded single-line footer"),
      "The last line of '",
      chunk$name,
      "' does not fit the rows before it."
    )
    warning("In '", chunk$name, "': ", text, call. = FALSE)
  }
}

# A sample of each column. Their names are made unique.
samples_read <- function(rows) {
  if (length(rows) > 0L) `names<-`(lapply(rows, sample_of), make.unique(names(rows)))
}

class_read <- function(x) if (is_blank(x)) "blank" else class(x)[[1L]]

# A sample of the column that fread() would make of the whole, given a sample from each chunk. That
# is the widest class, if all are on one ladder; otherwise it is text.
pool_column <- function(samples) {
  classes <- vapply(samples, class_read, "")
  present <- setdiff(classes, "blank")
  ladders <- list(
    c("integer", "integer64", "numeric"),
    c("IDate", "POSIXct"),
    c("character", "factor"),
    present[1L]
  )
  for (ladder in ladders) {
    if (all(present %in% ladder)) {
      return(samples[[which.max(match(classes, ladder, 0L))]])
    }
  }
  ""
}

# A sample of each pooled column. For each chunk that has rows, `samples` has those of its columns,
# and `files` the name of its file.
pool_columns <- function(samples, files) {
  first <- names(samples[[1L]])
  for (i in which(!duplicated(files))) {
    odd <- c(setdiff(first, names(samples[[i]])), setdiff(names(samples[[i]]), first))
    check(
      length(odd) == 0L,
      "'",
      files[[1L]],
      "' and '",
      files[[i]],
      "' have different columns: ",
      format_value(odd),
      "."
    )
  }
  do.call(Map, c(function(...) pool_column(list(...)), lapply(unique(samples), `[`, first)))
}

# A chunk's columns in the order and with the classes of the `pooled` samples. Factors become text,
# as their levels are pooled later.
with_classes <- function(rows, chunk, pooled, reader) {
  as_text <- function(x) if (is.factor(x)) as.character(x) else x
  columns <- lapply(`names<-`(rows, make.unique(names(rows)))[names(pooled)], as_text)
  own <- vapply(columns, class_read, "")
  wanted <- vapply(lapply(pooled, as_text), class_read, "")
  # A cast of these loses nothing. Others are read again: text must keep its leading zeros.
  is_cast <- own != wanted & own %in% c("blank", "integer", "IDate") & wanted != "character"
  columns[is_cast] <- Map(cast_values, columns[is_cast], pooled[is_cast])
  differs <- own != wanted & !is_cast
  if (any(differs)) {
    columns[differs] <- read_chunk(chunk, reader, wanted[differs])
  }
  columns
}
