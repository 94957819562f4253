# How read_rows() cuts files into pieces, and parses them.

# The most that is parsed at once, which bounds the scratch file.
piece_bytes <- 2^25

# Stretches of the files' bytes, each in one `file` and on one `rank`.
plan_pieces <- function(sizes, comm) {
  ends <- cumsum(sizes)
  shares <- share_ends(sum(sizes), comm)
  starts <- c(0, shares[-length(shares)])
  parts <- ceiling(max(shares[[1L]], 1) / piece_bytes)
  cuts <- rep(starts, each = parts) + floor(outer(seq_len(parts) / parts, shares - starts))
  cuts <- sort(unique(c(0, ends, cuts)))
  from <- cuts[-length(cuts)]
  file <- findInterval(from, ends) + 1L
  before <- (ends - sizes)[file]
  list(
    file = file,
    rank = findInterval(from, shares),
    from = from - before,
    to = cuts[-1L] - before
  )
}

# The quoting at the end of each piece. Its rank finds that for either quoting at its start.
quoting_at_ends <- function(pieces, own, layouts, comm) {
  passes <- together(
    comm = comm,
    lapply(own, function(i) {
      layout <- layouts[[pieces$file[[i]]]]
      if (layout$head < layout$size) {
        .Call(C_pass_quotes, layout$path, layout$marks, c(pieces$from[[i]], pieces$to[[i]]))
      } else {
        c(irregular, irregular)
      }
    })
  )
  passes <- rbind(
    matrix(as.integer(allgather(unlist(passes), comm = comm)), 2L),
    rep(irregular, length(pieces$file))
  )
  quoting <- integer(length(pieces$file))
  for (i in seq_along(quoting)) {
    quoting[[i]] <- passes[(if (pieces$from[[i]] == 0) outside else quoting[[i - 1L]]) + 1L, i]
  }
  quoting
}

# A piece's layout with the records that it has, `from` one offset `to` another; NULL if it has
# none.
cut_piece <- function(i, pieces, layouts, is_whole) {
  layout <- layouts[[pieces$file[[i]]]]
  cut <- function(offset, quoting) {
    if (offset == 0) {
      0
    } else if (is_whole[[pieces$file[[i]]]] || offset == layout$size) {
      layout$size
    } else {
      max(.Call(C_record_end, layout$path, layout$marks, offset, quoting), layout$head)
    }
  }
  if (pieces$to[[i]] == layout$size) {
    require_closed(layout, pieces$quoting[[i]])
  }
  layout$from <- cut(pieces$from[[i]], pieces$quoting[i - 1L])
  layout$to <- cut(pieces$to[[i]], pieces$quoting[[i]])
  if (layout$from < layout$to) layout
}

# A data frame that starts with `repeated` rows of the head. `classes` picks columns to read as
# those.
read_piece <- function(piece, reader, classes = NULL) {
  if (piece$is_packed && compression_of(piece$path) != "file") {
    path <- tempfile()
    on.exit(unlink(path))
    decompress(piece$path, path, reader$scratch)
    piece <- c(lay_out_file(path, reader, piece$name), from = 0, to = file.size(path))
  }
  if (piece$size == 0) {
    return(NULL)
  }
  piece$repeated <- if (piece$from > 0) piece$head else 0
  piece$source <- if (piece$to - piece$from == piece$size) piece$path else reader$scratch
  if (piece$source == reader$scratch) {
    copy_bytes(piece$path, 0, piece$repeated, reader$scratch, 0, FALSE)
    copy_bytes(piece$path, piece$from, piece$to, reader$scratch, piece$repeated)
  } else if (!is.null(piece$marks) && !is.finite(piece$options$nrows %||% Inf)) {
    require_closed(piece, .Call(C_pass_quotes, piece$path, piece$marks, c(0, piece$size))[[1L]])
  }
  rows <- if (is.null(classes)) parse_piece(piece) else parse_columns(piece, classes)
  structure(lapply(rows, identity), repeated = if (piece$from > 0) piece$head_rows else 0L)
}

parse_piece <- function(piece) {
  warnings <- character()
  rows <- withCallingHandlers(
    parse_file(piece$source, piece, piece$options),
    warning = function(warning) {
      warnings <<- c(warnings, conditionMessage(warning))
      invokeRestart("muffleWarning")
    }
  )
  if (length(warnings) > 0L) {
    heed_warnings(warnings, piece)
  }
  rows
}

parse_columns <- function(piece, classes) {
  options <- piece$options[!names(piece$options) %in% c("drop", "colClasses")]
  names <- piece$columns %||% names(parse_quietly(piece$source, piece, as_text_options(options)))
  places <- match(names(classes), make.unique(names))
  options$select <- split(places, classes)
  parse_quietly(piece$source, piece, options)[match(places, unlist(options$select))]
}

# R reads a stream that is cut short as if it were whole, but then misses one that follows it.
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

# fread() only warns where it leaves rows out.
heed_warnings <- function(warnings, piece) {
  lines_before <- function(offset) {
    if (offset > 0) .Call(C_count_lines, piece$path, piece$marks, offset) else 0
  }
  number_of <- function(line) line - lines_before(piece$repeated) + lines_before(piece$from)
  if (!is.null(piece$fields)) {
    stop_at_bad_line(.Call(C_count_fields, piece$source, piece$marks), piece, number_of)
  }
  for (text in warnings) {
    if (grepl("^Stopped early on line [0-9]+", text, useBytes = TRUE)) {
      line <- number_of(as.double(sub("^[^0-9]*([0-9]+).*", "\\1", text, useBytes = TRUE)))
      stop_bad_argument(sprintf(
        "Line %.0f of '%s' does not fit the rows before it.",
        line,
        piece$name
      ))
    }
    check(
      !startsWith(text, "Discarded single-line footer"),
      "The last line of '",
      piece$name,
      "' does not fit the rows before it."
    )
    warning("In '", piece$name, "': ", text, call. = FALSE)
  }
}

# A sample of each column, by names that are made unique.
samples_read <- function(rows) {
  if (length(rows) > 0L) `names<-`(lapply(rows, sample_of), make.unique(names(rows)))
}

class_read <- function(x) if (is_blank(x)) "blank" else class(x)[[1L]]

# A sample of what fread() makes of a column whose parts have these.
pool_parts <- function(samples) {
  classes <- vapply(samples, class_read, "")
  present <- setdiff(classes, "blank")
  for (ladder in list(
    c("integer", "integer64", "numeric"),
    c("IDate", "POSIXct"),
    c("character", "factor"),
    present[1L]
  )) {
    if (all(present %in% ladder)) {
      return(samples[[which.max(match(classes, ladder, 0L))]])
    }
  }
  ""
}

# Samples of the pooled columns, from those of each piece that has rows, and the name of its file.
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
  do.call(Map, c(function(...) pool_parts(list(...)), lapply(unique(samples), `[`, first)))
}

# The columns in the order and with the classes of the `pooled` samples, but factors as text.
with_classes <- function(rows, piece, pooled, reader) {
  as_text <- function(x) if (is.factor(x)) as.character(x) else x
  columns <- lapply(`names<-`(rows, make.unique(names(rows)))[names(pooled)], as_text)
  own <- vapply(columns, class_read, "")
  wanted <- vapply(lapply(pooled, as_text), class_read, "")
  # Casting these loses nothing of what the file says.
  is_cast <- own != wanted & own %in% c("blank", "integer", "IDate") & wanted != "character"
  columns[is_cast] <- Map(cast_values, columns[is_cast], pooled[is_cast])
  differs <- own != wanted & !is_cast
  if (any(differs)) {
    columns[differs] <- read_piece(piece, reader, wanted[differs])
  }
  columns
}
