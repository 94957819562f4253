# Shows the ranks' reports at the console. Lines are labelled and kept whole, but one unfinished
# line at a time is on the screen as it grows or is redrawn, so that a progress bar moves.

show_report <- function(link, report) {
  switch(
    report$kind,
    condition = relay_condition(unpack_message(report$content), report$rank, link$screen),
    plot = show_plot(unpack_message(report$content), link),
    {
      bytes <- report$content[-seq_len(.Call(C_chunk_sizes)[["envelope"]])]
      show_text(link$screen, report$rank, report$kind, rawToChar(bytes[bytes != 0L]))
    }
  )
}

label_lines <- function(text, rank) {
  labelled <- gsub(
    "(^|[\r\n])(?=[^\r])",
    paste0("\\1[", rank, "] "),
    text,
    perl = TRUE,
    useBytes = TRUE
  )
  `Encoding<-`(labelled, Encoding(text))
}

relay_condition <- function(condition, rank, screen) {
  text <- condition$message
  if (!inherits(condition, "immediateCondition")) {
    condition$rank <- rank
    condition$message <- label_lines(text, rank)
  }
  if (inherits(condition, "warning")) {
    return(warning(condition))
  }
  withRestarts(muffleMessage = function() NULL, muffleProgression = function(...) NULL, {
    signalCondition(condition)
    if (inherits(condition, "message")) show_text(screen, rank, "stderr", enc2native(text))
  })
}

# `lines` holds the unfinished lines. `drawn` says which of them is on the screen, and its text.
new_screen <- function() list2env(list(lines = list()), parent = emptyenv())

# What is left of lines once each carriage return has taken effect.
last_drawing <- function(lines) {
  `Encoding<-`(sub("^.*\r(?=[^\r])", "", lines, perl = TRUE, useBytes = TRUE), "unknown")
}

show_text <- function(screen, rank, stream, text) {
  name <- paste(stream, rank)
  line <- screen$lines[[name]] %||%
    list(name = name, rank = rank, stream = stream, text = "", due = clock() + 0.1)
  # The space keeps the unfinished line, even if it is empty.
  texts <- strsplit(paste0(line$text, text, "\n "), "\n", fixed = TRUE, useBytes = TRUE)[[1L]]
  count <- length(texts) - 2L
  if (count > 0L) {
    write_lines(screen, line, last_drawing(texts[seq_len(count)]))
    line$due <- clock() + 0.1
  }
  line$text <- last_drawing(texts[[count + 1L]])
  if (grepl("\r", texts[[count + 1L]], fixed = TRUE, useBytes = TRUE)) {
    line$due <- 0
  }
  screen$lines[[name]] <- if (nzchar(line$text)) line
}

write_to <- function(stream, ...) {
  connection <- if (stream == "stdout") stdout() else stderr()
  cat(..., sep = "", file = connection)
  flush(connection)
}

write_lines <- function(screen, line, texts) {
  if (identical(screen$drawn$name, line$name)) {
    draw_line(screen, replace(line, "text", texts[[1L]]))
    texts <- texts[-1L]
  }
  if (!is.null(screen$drawn)) {
    write_to(screen$drawn$stream, "\n")
    screen$drawn <- NULL
  }
  write_to(line$stream, paste0("[", line$rank, "] ", texts, "\n", recycle0 = TRUE))
}

draw_line <- function(screen, line) {
  new <- charToRaw(line$text)
  new <- new[new != 13L]
  old <- screen$drawn$bytes
  label <- paste0("[", line$rank, "] ")
  if (is.null(old)) {
    write_to(line$stream, label, rawToChar(new))
  } else if (identical(new[seq_along(old)], old)) {
    write_to(line$stream, rawToChar(new[seq_along(new) > length(old)]))
  } else {
    write_to(
      line$stream,
      "\r",
      label,
      rawToChar(new),
      strrep(" ", max(0L, length(old) - length(new)))
    )
  }
  screen$drawn <- list(name = line$name, stream = line$stream, bytes = new)
}

# Draws one unfinished line, if it has waited long enough. Returns whether any line is unfinished.
show_stale_lines <- function(screen) {
  if (length(screen$lines) == 0L) {
    return(FALSE)
  }
  line <- if (is.null(screen$drawn)) {
    Find(function(line) line$due <= clock(), screen$lines)
  } else {
    screen$lines[[screen$drawn$name]]
  }
  if (!is.null(line)) {
    draw_line(screen, line)
  }
  TRUE
}

end_lines <- function(screen, ranks) {
  for (line in screen$lines) {
    if (line$rank %in% ranks) show_text(screen, line$rank, line$stream, "\n")
  }
}
