# Words for ranks and values in messages.

count_of <- function(n, noun) paste0(n, " ", noun, if (n != 1L) "s")

# As "rank 2" or "ranks 0-3, 7".
format_ranks <- function(ranks) {
  ranks <- sort(as.integer(ranks))
  starts <- c(TRUE, diff(ranks) != 1L)
  first <- ranks[starts]
  last <- ranks[c(starts[-1L], TRUE)]
  joint <- ifelse(last - first == 1L, ", ", "-")
  ranges <- ifelse(first == last, first, paste0(first, joint, last))
  paste(if (length(ranks) == 1L) "rank" else "ranks", paste(abridge(ranges, 12L), collapse = ", "))
}

abridge <- function(x, most) if (length(x) > most) c(x[seq_len(most)], "...") else x

# A line for each distinct text, with the ranks that had it.
format_groups <- function(texts, ranks, template) {
  groups <- split(ranks, match(texts, texts))
  abridge(sprintf(template, vapply(groups, format_ranks, ""), unique(texts)), 8L)
}

# A value, shown from element `from` on.
format_value <- function(x, from = 1L) {
  if (length(x) == 0L) {
    return("none")
  }
  if (is.list(x)) {
    return(paste0("(", vapply(x, format_value, ""), ")", collapse = " x "))
  }
  shown <- x[seq_along(x) >= from & seq_along(x) <= from + 6L]
  text <- if (is.character(x) && !inherits(x, "noquote")) {
    encodeString(shown, quote = "\"")
  } else {
    format(unclass(shown), scientific = FALSE, trim = TRUE, justify = "none")
  }
  paste(c(if (from > 1L) "...", abridge(text, 6L)), collapse = ", ")
}

# Escapes any bytes of names that a message could not show.
printable <- function(names) encodeString(as.character(names))

# A line that gives these ranks' numbers in the whole job, or "" if they are the same there.
in_job <- function(ranks) {
  numbers <- .Call(C_job_ranks)[ranks + 1L]
  if (isTRUE(any(numbers != ranks))) {
    sprintf(
      "\nRanks count within `comm`; in the job, %s.",
      paste(abridge(paste(ranks, "is", numbers), 6L), collapse = ", ")
    )
  } else {
    ""
  }
}
