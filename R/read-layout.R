# What read_rows() learns of a file from its first hundred rows or so, its head. fread() gets each
# later piece behind that head, so that it finds the title and the header as it would in the whole.
#
# A layout has the file's `name`, `path` and `size`, the bytes and rows of its head, its `marks` for
# C, its `columns`, the `fields` of a row and the `options` for fread(). A file that cannot be cut
# is all head.

lay_out_file <- function(path, reader, name = path) {
  layout <- list(name = name, path = path, size = file.size(path), options = reader$options)
  layout$head <- layout$size
  layout$is_packed <- compression_of(path) != "file" || grepl("[.](zip|tar)$", path)
  if (layout$is_packed || layout$size == 0 || isTRUE(reader$options$yaml)) {
    return(layout)
  }
  for (bytes in 2^seq(13, 52, 2)) {
    # What `skip` looks for may lie further on.
    may_fail <- !is.null(reader$options$skip) && bytes < layout$size
    found <- tryCatch(read_head(layout, bytes, reader$scratch), error = function(error) {
      if (!may_fail || inherits(error, "tutti_error")) stop(error)
    })
    if (isTRUE(found$head == layout$size || found$head_rows >= 100L)) break
  }
  found
}

# The name of the function that opens it.
compression_of <- function(path) {
  connection <- file(normalizePath(path))
  on.exit(close(connection))
  summary(connection)$class
}

read_head <- function(layout, bytes, scratch) {
  options <- as_text_options(layout$options)
  copy_bytes(layout$path, 0, .Call(C_record_end, layout$path, raw(2L), bytes, outside), scratch, 0)
  layout$marks <- c(
    as_mark(find_separator(scratch, layout, options)),
    as_mark(options$quote %||% "\"")
  )
  quoting <- .Call(C_pass_quotes, layout$path, layout$marks, c(0, bytes))[[1L]]
  if (quoting != irregular) {
    layout$head <- .Call(C_record_end, layout$path, layout$marks, bytes, quoting)
    copy_bytes(layout$path, 0, layout$head, scratch, 0)
  }
  layout <- check_head(layout, scratch)
  head <- parse_quietly(scratch, layout, as_text_options(layout$options))
  layout[c("columns", "head_rows")] <- list(names(head), nrow(head))
  if (nrow(head) >= 100L && needs_whole(layout$options, head)) {
    replace(layout, "head", layout$size)
  } else {
    layout
  }
}

# What these options make of a row depends on the other rows.
needs_whole <- function(options, head) {
  classes <- options$colClasses
  times <- length(if (is.list(classes)) classes$POSIXct else which(classes == "POSIXct"))
  is.finite(options$nrows %||% Inf) ||
    options$logical01 %||% getOption("datatable.logical01", FALSE) ||
    times > sum(vapply(head, inherits, NA, "POSIXct"))
}

# As C has them.
outside <- 0L
quoted <- 1L
irregular <- 2L

as_mark <- function(text) c(charToRaw(sub("\n", "", text, fixed = TRUE)), as.raw(0L))[[1L]]

# For all rows and columns.
as_text_options <- function(options) {
  options[!names(options) %in% c("select", "drop", "colClasses", "nrows")]
}

parse_quietly <- function(path, layout, options) suppressWarnings(parse_file(path, layout, options))

parse_file <- function(path, layout, options) {
  withCallingHandlers(
    do.call(data.table::fread, c(list(file = path, data.table = FALSE), options)),
    error = function(error) {
      stop(sprintf("In '%s': %s", layout$name, conditionMessage(error)), call. = FALSE)
    }
  )
}

# fread() does not say which it has chosen.
find_separator <- function(path, layout, options) {
  if ("sep" %in% names(options) && !identical(options$sep, "auto")) {
    return(options$sep %||% "")
  }
  options$colClasses <- "character"
  chosen <- parse_quietly(path, layout, options)
  is_chosen <- function(separator) {
    identical(
      tryCatch(parse_quietly(path, layout, replace(options, "sep", separator)), error = identity),
      chosen
    )
  }
  (if (length(chosen) > 1L) Find(is_chosen, c(",", "\t", ";", "|", " ", ":"))) %||% ""
}

# fread() takes all that comes before a bad or blank line near the top for a title, and says
# nothing.
check_head <- function(layout, scratch) {
  options <- layout$options
  if (layout$marks[[1L]] == 0 || isTRUE(options$fill > 0) || any(nzchar(options$comment.char))) {
    return(layout)
  }
  fields <- .Call(C_count_fields, scratch, layout$marks)
  fields[seq_len(lines_skipped(scratch, options$skip))] <- NA
  layout$fields <- which.max(tabulate(fields) + seq_len(max(fields, 1L, na.rm = TRUE)) * 1e-9)
  rows <- which(fields == layout$fields)
  # One line of a title may have as many separators as a row.
  if (
    isTRUE(any(!is.na(fields[rows[1L] + 1L]) & rows[2L] > rows[1L] + 1L)) &&
      has_header(scratch, layout, rows[[2L]] - 1L)
  ) {
    layout$options$skip <- rows[[2L]] - 1L
    rows <- rows[-1L]
  }
  layout$options$blank.lines.skip <- options$blank.lines.skip %||% TRUE
  layout$first_line <- rows[1L]
  # With no header, nothing tells a title that has separators from a bad first row.
  if (is_unnamed(parse_quietly(scratch, layout, as_text_options(layout$options)))) {
    layout$first_line <- which(fields > 1L)[1L]
  }
  stop_at_bad_line(fields, layout)
  layout
}

lines_skipped <- function(path, skip) {
  if (is.character(skip)) {
    max(
      grep(skip, readLines(path, warn = FALSE), fixed = TRUE, useBytes = TRUE)[1L] - 1L,
      0L,
      na.rm = TRUE
    )
  } else {
    skip %||% 0L
  }
}

# Whether a line of names, above typed values, follows the first `lines`.
has_header <- function(path, layout, lines) {
  options <- as_text_options(replace(layout$options, "skip", lines))
  rows <- parse_quietly(path, layout, options[names(options) != "header"])
  !isFALSE(options$header) && !is_unnamed(rows) && !all(vapply(rows, is.character, NA))
}

is_unnamed <- function(rows) identical(names(rows), paste0("V", seq_along(rows)))

# fread() takes the rest of the file for such a field, and says nothing.
require_closed <- function(layout, quoting) {
  check(
    quoting != quoted,
    "A quote in line ",
    max(which(!is.na(.Call(C_count_fields, layout$path, layout$marks)))),
    " of '",
    layout$name,
    "' is never closed.\nMend it, or pass `quote = \"\"`."
  )
}

# `fields` are those of the lines of a scratch file. `number_of` gives such a line's in the file.
stop_at_bad_line <- function(fields, layout, number_of = identity) {
  lines <- seq_len(min(
    max(which(fields > 0L), 0L),
    layout$first_line + (layout$options$nrows %||% Inf),
    na.rm = TRUE
  ))
  is_odd <- fields[lines] != layout$fields & (fields[lines] > 0L | !layout$options$blank.lines.skip)
  bad <- which(is_odd & lines >= layout$first_line)[1L]
  check(
    is.na(bad),
    sprintf(
      "Line %.0f of '%s' has %s, but the rows have %d.",
      number_of(bad),
      layout$name,
      count_of(fields[bad], "field"),
      layout$fields
    ),
    "\nMend it; or pass `fill = TRUE` for short rows, or `skip` for a title."
  )
}
