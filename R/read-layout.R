# What read_rows() learns of a file from its top: any title, the header and a hundred rows or so.
# fread() gets each later chunk behind a copy of the top, so that it finds the title and the header
# as it would in the whole file.
#
# A layout is a list of:
#
# - the file's `name` for messages, its `path` and `size`, and whether it `is_packed`;
# - `top_bytes` and `top_rows`. A file that cannot be cut is all top;
# - `marks`: the separator and the quote, as raw;
# - the names of the `columns`, and the `options` for fread();
# - if all rows must have as many fields, that `field_count`, and the `first_line` to have them.

# The states of quoting at a place in a file, numbered as in C. A file is irregular from where a
# quote closes in the middle of a field.
outside <- 0L
quoted <- 1L
irregular <- 2L

least_top_rows <- 100L

lay_out_file <- function(path, reader, name = path) {
  layout <- list(name = name, path = path, size = file.size(path), options = reader$options)
  layout$top_bytes <- layout$size
  layout$is_packed <- compression_of(path) != "file" || grepl("[.](zip|tar)$", path)
  if (layout$is_packed || layout$size == 0 || isTRUE(reader$options$yaml)) {
    return(layout)
  }
  for (bytes in 2^seq(13, 52, 2)) {
    # What `skip` looks for may lie further on.
    may_fail <- !is.null(reader$options$skip) && bytes < layout$size
    found <- tryCatch(read_top(layout, bytes, reader$scratch), tutti_error = function(error) {
      if (!may_fail || !isTRUE(error$is_from_fread)) stop(error)
    })
    if (isTRUE(found$top_bytes == layout$size || found$top_rows >= least_top_rows)) break
  }
  found
}

# "gzfile", "bzfile" or "xzfile"; "file" for no compression.
compression_of <- function(path) {
  connection <- file(normalizePath(path))
  on.exit(close(connection))
  summary(connection)$class
}

# Completes a layout from the file's first `bytes`, and the rest of the record that they end in.
read_top <- function(layout, bytes, scratch) {
  options <- for_whole_table(layout$options)
  copy_bytes(layout$path, 0, .Call(C_record_end, layout$path, raw(2L), bytes, outside), scratch, 0)
  layout$marks <- c(
    as_mark(find_separator(scratch, layout, options)),
    as_mark(options$quote %||% "\"")
  )
  quoting <- .Call(C_pass_quotes, layout$path, layout$marks, c(0, bytes))[[1L]]
  if (quoting != irregular) {
    layout$top_bytes <- .Call(C_record_end, layout$path, layout$marks, bytes, quoting)
    copy_bytes(layout$path, 0, layout$top_bytes, scratch, 0)
  }
  fields <- fields_to_check(layout, scratch)
  if (!is.null(fields)) {
    layout <- find_first_line(layout, fields, scratch)
  }
  top <- parse_quietly(scratch, layout, for_whole_table(layout$options))
  if (!is.null(fields)) {
    # With no header, a title that has separators looks the same as a bad first row.
    if (is_unnamed(top)) {
      layout$first_line <- which(fields > 1L)[1L]
    }
    # fread() would silently take all that comes before a bad line near the top for a title.
    check_field_counts(fields, layout)
  }
  layout[c("columns", "top_rows")] <- list(names(top), nrow(top))
  if (nrow(top) >= least_top_rows && needs_whole(layout$options, top)) {
    layout$top_bytes <- layout$size
  }
  layout
}

# Whether what these options make of a row depends on the other rows.
needs_whole <- function(options, top) {
  classes <- options$colClasses
  times <- length(if (is.list(classes)) classes$POSIXct else which(classes == "POSIXct"))
  is.finite(options$nrows %||% Inf) ||
    options$logical01 %||% getOption("datatable.logical01", FALSE) ||
    times > sum(vapply(top, inherits, NA, "POSIXct"))
}

# The byte of a separator or quote; 0 for none.
as_mark <- function(text) c(charToRaw(sub("\n", "", text, fixed = TRUE)), as.raw(0L))[[1L]]

# Drops the options that choose rows, columns or classes.
for_whole_table <- function(options) {
  options[!names(options) %in% c("select", "drop", "colClasses", "nrows")]
}

parse_quietly <- function(path, layout, options) suppressWarnings(parse_file(path, layout, options))

parse_file <- function(path, layout, options) {
  withCallingHandlers(
    do.call(data.table::fread, c(list(file = path, data.table = FALSE), options)),
    error = function(error) {
      text <- sprintf("In '%s': %s", layout$name, conditionMessage(error))
      stop_tutti("tutti_bad_argument", text, is_from_fread = TRUE)
    }
  )
}

# fread() does not say which separator it has chosen, so this looks for one that gives the same
# rows.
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

# The number of fields in each line of the top, with NA for the lines that `skip` leaves out. NULL
# if rows may differ in that number, or have only one field.
fields_to_check <- function(layout, scratch) {
  options <- layout$options
  if (layout$marks[[1L]] == 0 || isTRUE(options$fill > 0) || any(nzchar(options$comment.char))) {
    return(NULL)
  }
  fields <- .Call(C_count_fields, scratch, layout$marks)
  replace(fields, seq_len(lines_skipped(scratch, options$skip)), NA)
}

# Adds the `field_count` and the `first_line` to a layout, and options that make fread() agree.
find_first_line <- function(layout, fields, scratch) {
  frequencies <- tabulate(fields)
  layout$field_count <- max(which(frequencies == max(frequencies)))
  lines <- which(fields == layout$field_count)
  # One line of a title may have as many separators as a row.
  starts_apart <- isTRUE(!is.na(fields[lines[1L] + 1L]) && lines[2L] > lines[1L] + 1L)
  if (starts_apart && has_header(scratch, layout, lines[[2L]] - 1L)) {
    layout$options$skip <- lines[[2L]] - 1L
    lines <- lines[-1L]
  }
  layout$options$blank.lines.skip <- layout$options$blank.lines.skip %||% TRUE
  layout$first_line <- lines[1L]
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
  options <- for_whole_table(replace(layout$options, "skip", lines))
  rows <- parse_quietly(path, layout, options[names(options) != "header"])
  !isFALSE(options$header) && !is_unnamed(rows) && !all(vapply(rows, is.character, NA))
}

is_unnamed <- function(rows) identical(names(rows), paste0("V", seq_along(rows)))

# fread() would silently take the rest of the file for a field whose quote is never closed.
check_quotes_closed <- function(layout, quoting) {
  check(
    quoting != quoted,
    "A quote in line ",
    max(which(!is.na(.Call(C_count_fields, layout$path, layout$marks)))),
    " of '",
    layout$name,
    "' is never closed.\nMend it, or pass `quote = \"\"`."
  )
}

# `fields` has a count for each line that was parsed. `number_of` turns the number of such a line
# into its number in the file.
check_field_counts <- function(fields, layout, number_of = identity) {
  lines <- seq_len(min(
    max(which(fields > 0L), 0L),
    layout$first_line + (layout$options$nrows %||% Inf),
    na.rm = TRUE
  ))
  is_row <- fields[lines] > 0L | !layout$options$blank.lines.skip
  bad <- which(is_row & fields[lines] != layout$field_count & lines >= layout$first_line)[1L]
  check(
    is.na(bad),
    sprintf(
      "Line %.0f of '%s' has %s, but the rows have %d.",
      number_of(bad),
      layout$name,
      count_of(fields[bad], "field"),
      layout$field_count
    ),
    "\nMend it; or pass `fill = TRUE` for short rows, or `skip` for a title."
  )
}
