# Takes a piece apart into columns that C can join, and puts the joined columns together. The
# `form` says how, and is equal on all ranks. What C cannot join travels whole, in a list of one,
# and is joined by its own methods.

frame_classes <- list("data.frame", c("tbl_df", "tbl", "data.frame"), c("data.table", "data.frame"))

is_known_frame <- function(x) {
  class <- oldClass(x)
  for (known in frame_classes) {
    if (identical(class, known)) {
      return(TRUE)
    }
  }
  FALSE
}

is_base_frame <- function(x) identical(oldClass(x), "data.frame")

# Whether a value is joined by joining its storage.
is_stored <- function(x) .Call(C_are_stored, list(x))

# Drops what c(), rbind() and cbind() would drop.
normal_piece <- function(x, combine) {
  if (is.null(x) || is.data.frame(x)) {
    return(x)
  }
  if (inherits(x, "float32") && combine == "rows") {
    x <- unwrap_operand(x)
  }
  if (inherits(x, "table") || (inherits(x, "ts") && combine == "rows")) {
    x <- unclass(x)
  }
  check(
    is.object(x) || is_stored(x),
    "A value of type ",
    typeof(x),
    " cannot be joined. Use `combine = \"list\"`."
  )
  check(!is.factor(x) || combine == "rows", "A factor cannot be a column of a matrix.")
  if (!is_stored(x)) {
    return(x)
  }
  if (length(dim(x)) == 1L) {
    x <- `names<-`(`dim<-`(x, NULL), names(x))
  }
  all <- attributes(x)
  kept <- names(all) %in%
    c(shape_attributes, if (is.object(x)) c("class", "levels", "tzone", "units"))
  if (!all(kept)) {
    attributes(x) <- all[kept]
  }
  if (combine == "columns" && !is.object(x) && is.null(dim(x))) {
    x <- structure(
      x,
      names = NULL,
      dim = c(length(x), length(x) > 0L),
      dimnames = if (length(names(x))) list(names(x), NULL)
    )
  }
  if (is.matrix(x) && !is.null(names(dimnames(x)))) {
    names(dimnames(x)) <- NULL
  }
  x
}

travels_whole <- function(x, combine) {
  if (combine == "columns") is.object(x) else !is_stored(x) && !is_known_frame(x)
}

# A stand-in for a piece that travels whole, of the class that the ranks have agreed on.
as_whole <- function(x, signature) structure(list(x), signature = signature, class = "tutti_whole")

whole_signature <- function(x, combine) {
  if (inherits(x, "tutti_whole")) {
    return(attr(x, "signature"))
  }
  cross <- if (combine == "columns") NROW(x) else list(dim(x)[-1L], colnames(x))
  list(class(x), cross, if (is.data.frame(x) && combine == "rows") lapply(x, class))
}

whole_column <- function(x) if (inherits(x, "tutti_whole")) list(x[[1L]]) else list(x)

split_piece <- function(x, combine) {
  x <- normal_piece(x, combine)
  if (is.null(x)) {
    list(list(kind = "nothing"), list())
  } else if (travels_whole(x, combine)) {
    list(list(kind = "whole", signature = whole_signature(x, combine)), list(whole_column(x)))
  } else if (is.data.frame(x)) {
    split_frame(x)
  } else {
    list(list(kind = "column"), list(x))
  }
}

frame_attributes <- function(x) {
  all <- attributes(x)
  all[!names(all) %in% c("row.names", ".internal.selfref", "sorted", "index")]
}

split_frame <- function(x) {
  columns <- unclass(x)
  attributes(columns) <- NULL
  whole <- !.Call(C_are_stored, columns)
  form <- list(kind = "frame", attributes = frame_attributes(x), whole = whole)
  if (any(whole)) {
    form$signatures <- lapply(columns[whole], whole_signature, "rows")
    columns[whole] <- lapply(columns[whole], whole_column)
  }
  list(form, c(columns, list(list(.row_names_info(x, 0L)))))
}

assemble_pieces <- function(form, columns, combine) {
  switch(
    form$kind,
    nothing = NULL,
    column = rewrap(columns[[1L]]),
    whole = join_whole(columns[[1L]], combine),
    frame = assemble_frame(form, columns)
  )
}

assemble_frame <- function(form, columns) {
  row_names <- columns[[length(columns)]]
  columns <- columns[-length(columns)]
  if (any(form$whole)) {
    columns[form$whole] <- lapply(columns[form$whole], join_whole, "rows")
  }
  keeps_row_names <- identical(form$attributes[["class"]], "data.frame")
  attributes(columns) <- c(
    form$attributes,
    list(row.names = join_row_names(row_names, keeps_row_names))
  )
  renew_table(columns)
}

# As rbind() makes them, from the pieces' row names in their stored form.
join_row_names <- function(stored, keep) {
  counts <- lengths(stored)
  is_count <- counts == 0L
  for (i in which(counts == 2L)) {
    is_count[[i]] <- is.integer(stored[[i]]) && is.na(stored[[i]][[1L]])
    counts[[i]] <- if (is_count[[i]]) abs(stored[[i]][[2L]]) else 2L
  }
  if (!keep || all(is_count)) {
    return(.set_row_names(sum(counts)))
  }
  stored[is_count] <- lapply(counts[is_count], seq_len)
  before <- cumsum(counts) - counts
  for (i in which(counts > 0L)) {
    if (identical(stored[[i]], seq_len(counts[[i]]))) {
      stored[[i]] <- before[[i]] + stored[[i]]
    }
    if (!identical(stored[[i]], before[[i]] + seq_len(counts[[i]]))) break
  }
  names <- unlist(stored, use.names = FALSE)
  is_distinct <- (is.integer(names) && !is.unsorted(names, strictly = TRUE)) ||
    !anyDuplicated(names)
  if (is_distinct) names else make.unique(as.character(names), sep = "")
}

join_whole <- function(pieces, combine) {
  pieces <- Filter(Negate(is.null), pieces)
  model <- Find(is.object, pieces)
  if (combine == "columns") {
    return(do.call(cbind, pieces))
  }
  if (is_known_frame(model)) {
    return(join_pieces(pieces, combine))
  }
  blank <- !vapply(pieces, is.object, NA)
  pieces[blank] <- lapply(pieces[blank], function(x) slice(model, rep(NA_integer_, NROW(x))))
  do.call(if (length(dim(model)) > 1L) rbind else c, pieces)
}

# What allgather() gives, from pieces that are all in this process.
join_pieces <- function(pieces, combine) {
  common <- common_outline(lapply(pieces, outline_piece, combine), combine)
  parts <- lapply(pieces, function(x) split_piece(conform_piece(x, common, combine), combine))
  columns <- .Call(C_join_locally, field_of(parts, 2L), combine)
  assemble_pieces(parts[[1L]][[1L]], columns, combine)
}
