# Joins of pieces that differ in shape, or that are foreign.

join_differing <- function(x, combine, root, survey, comm) {
  join_pieces(list(x), combine, root, survey, comm)
}

# `root` is NULL if all ranks get the result.
join_pieces <- function(pieces, combine = "rows", root = NULL, survey = NULL, comm = alone) {
  if (!is.null(survey$prototype)) {
    return(.Call(C_gather_as, pieces, survey$prototype, combine, root, comm))
  }
  by_columns <- combine == "columns"
  prototype <- agree_on_prototype(
    pieces,
    survey,
    function(x) outline_piece(x, by_columns),
    function(nodes, ranks, where) pool_pieces(nodes, ranks, where, by_columns),
    comm
  )
  empty <- empty_piece(prototype)
  foreign <- lapply(pieces, foreign_values, prototype)
  if (length(foreign[[1L]]) == 0L) {
    remember(empty, survey)
  }
  joined <- if (!is.symbol(empty)) .Call(C_gather_as, pieces, empty, combine, root, comm)
  if (length(foreign[[1L]]) == 0L) {
    return(joined)
  }
  foreign <- unlist(gather_to(foreign, root %||% 0L, "list", comm), recursive = FALSE)
  bind <- function(i, where) bind_foreign(field_of(foreign, i), where, by_columns)
  values <- on_first(Map(bind, seq_along(foreign[[1L]]), names(foreign[[1L]])), comm, root)
  if (!is.null(values)) with_foreign(joined, prototype, values)
}

# What c(), rbind() or cbind() make of a table, a time series or a vector before they join it.
normal_piece <- function(x, by_columns) {
  if (.Call(C_joined_form, x) == "bare") {
    x <- `attr<-`(unclass(x), "tsp", NULL)
  }
  if (length(dim(x)) == 1L) {
    x <- `names<-`(`dim<-`(x, NULL), names(x))
  }
  if (by_columns && is.null(dim(x))) {
    x <- matrix(x, length(x), length(x) > 0L, dimnames = if (length(names(x))) list(names(x), NULL))
  }
  x
}

along_of <- function(x, by_columns) if (by_columns) max(length(dim(x)), 2L) else 1L

extent_of <- function(x, by_columns) {
  if (length(dim(x)) > 1L) dim(x)[[along_of(x, by_columns)]] else length(x)
}

outline_piece <- function(x, by_columns) {
  if (is.null(x)) {
    return(NULL)
  }
  form <- if (by_columns && is.object(x)) "foreign" else .Call(C_joined_form, x)
  if (form == "foreign") {
    check(
      is.object(x),
      "A value of type ",
      typeof(x),
      " cannot be joined. Use `combine = \"list\"`."
    )
    check(!by_columns || !is.factor(x), "A factor cannot be a column of a matrix.")
    return(new_node(NULL, is_empty = extent_of(x, by_columns) == 0L))
  }
  if (form == "list") {
    children <- lapply(unname(unclass(x)), outline_piece, FALSE)
    return(new_node(list_sample(x), list(names = names(x)), 0, children, is_empty = nrow(x) == 0L))
  }
  x <- normal_piece(x, by_columns)
  along <- along_of(x, by_columns)
  shape <- if (!is.null(dim(x))) {
    dimnames <- dimnames(x) %||% vector("list", length(dim(x)))
    list(dim = replace(dim(x), along, 0L), dimnames = replace(dimnames, along, list(NULL)))
  }
  new_node(sample_of(x), shape, is_empty = extent_of(x, by_columns) == 0L)
}

# Which pieces decide the pooled class. Empty and blank ones do not, unless there are no others.
# Then the one with the most columns, class and shape does.
deciding_pieces <- function(nodes) {
  samples <- field_of(nodes, "sample")
  empty <- unlist(field_of(nodes, "is_empty"))
  blank <- vapply(samples, is_blank, NA)
  raw <- vapply(samples, is.raw, NA)
  if (any(!empty & !blank)) {
    return(!empty & (!blank | any(raw & !empty)))
  }
  shaped <- lengths(field_of(nodes, "shape")) > 0L
  if (any(!empty)) {
    fits <- !blank & !raw & !any(shaped)
    return(if (any(fits)) seq_along(empty) == which.max(fits) else !empty)
  }
  classed <- vapply(samples, function(x) is.null(x) || is.object(x), NA)
  seq_along(empty) == which.max(lengths(field_of(nodes, "children")) + classed + shaped + !blank)
}

pool_pieces <- function(nodes, ranks, where, by_columns = FALSE) {
  ranks <- ranks[lengths(nodes) > 0L]
  nodes <- nodes[lengths(nodes) > 0L]
  if (length(nodes) == 0L) {
    return(NULL)
  }
  decides <- deciding_pieces(nodes)
  filled <- decides | !unlist(field_of(nodes, "is_empty"))
  samples <- field_of(nodes, "sample")
  if (any(vapply(samples[decides], is.null, NA))) {
    return(new_node(NULL, where = where))
  }
  is_frame <- vapply(samples, is.data.frame, NA)
  if (all(is_frame[filled])) {
    return(pool_frames(nodes[decides], ranks[decides], where))
  }
  if (any(is_frame[filled])) {
    stop_mismatch(lapply(samples[filled], family_of), ranks[filled], paste("the class of", where))
  }
  first <- samples[decides][[1L]]
  counts <- decides | vapply(samples, function(x) identical(family_of(x), family_of(first)), NA)
  new_node(
    pool_samples(samples[counts], ranks[counts], where, where != "`x`"),
    pool_cross_sections(field_of(nodes, "shape"), ranks, filled, where, by_columns)
  )
}

# All dimensions but the joined one must agree, and their names where there are any.
pool_cross_sections <- function(shapes, ranks, filled, where, by_columns) {
  what <- sprintf("%s of %s", if (by_columns) "rows" else "columns", where)
  cross <- lapply(field_of(shapes, "dim"), function(dim) dim[if (by_columns) -length(dim) else -1L])
  hint <- if (any(lengths(cross[filled]) == 0L)) {
    "To keep a single row or column a matrix, subset with `drop = FALSE`."
  }
  require_equal(cross[filled], ranks[filled], paste("the number of", what), hint)
  names <- lapply(field_of(shapes, "dimnames"), unname)
  named <- vapply(names, function(x) any(lengths(x) > 0L), NA) &
    vapply(cross, identical, NA, cross[filled][[1L]])
  require_equal(
    comparable(names[named & filled]),
    ranks[named & filled],
    paste("the names of the", what)
  )
  shapes[[c(which(named & filled), which(named), which(filled))[[1L]]]]
}

pool_frames <- function(nodes, ranks, where) {
  names <- field_of(field_of(nodes, "shape"), "names")
  if (!pair_by_name(names)) {
    names <- comparable(names)
    odd <- setdiff(unlist(names), Reduce(intersect, names))
    hint <- if (length(odd)) paste("Not on every rank:", format_value(odd))
    require_equal(names, ranks, paste("the columns of", where), hint)
  }
  wheres <- sprintf("column `%s` of %s", printable(names[[1L]]), where)
  replace(nodes[[1L]], "children", list(pool_children(nodes, pool_pieces, ranks, wheres)))
}

# A piece with no rows, for C to cast to. A symbol stands for a foreign value.
empty_piece <- function(node) {
  if (is.null(node$sample)) {
    return(if (!is.null(node)) quote(foreign))
  }
  is_frame <- is.data.frame(node$sample)
  values <- if (is_frame) lapply(node$children, empty_piece) else vector(typeof(node$sample))
  `attributes<-`(values, c(node$shape, other_attributes(node$sample)))
}

cast_piece <- function(x, like, by_columns) {
  if (extent_of(x, by_columns) == 0L) {
    return(like)
  }
  x <- normal_piece(x, by_columns)
  values <- cast_values(x, like)
  shape <- list(names = names(x))
  if (!is.null(dim(like))) {
    along <- along_of(x, by_columns)
    dimnames <- dimnames(like) %||% vector("list", length(dim(x)))
    shape <- list(dim = dim(x), dimnames = replace(dimnames, along, list(dimnames(x)[[along]])))
  }
  `attributes<-`(values, c(shape, attributes(values)))
}

# As rbind() makes them. For each piece, `notes` has its row names or NULL, and its number of rows.
join_row_names <- function(notes) {
  given <- notes[c(TRUE, FALSE)]
  counts <- as.integer(notes[c(FALSE, TRUE)])
  is_automatic <- lengths(given) == 0L
  given[is_automatic] <- lapply(counts[is_automatic], seq_len)
  before <- cumsum(counts) - counts
  for (i in which(counts > 0L)) {
    if (identical(given[[i]], seq_len(counts[[i]]))) {
      given[[i]] <- before[[i]] + given[[i]]
    }
    if (!identical(given[[i]], before[[i]] + seq_len(counts[[i]]))) break
  }
  names <- unlist(given, use.names = FALSE)
  if (is.integer(names) && !is.unsorted(names, strictly = TRUE)) {
    return(names)
  }
  if (anyDuplicated(comparable(names))) make.unique(comparable(as.character(names)), "") else names
}

# Joins whole pieces, one for each rank, by their own methods.
bind_foreign <- function(pieces, where, by_columns) {
  is_filled <- vapply(pieces, extent_of, 0, by_columns) > 0
  model <- Find(is.object, pieces[is_filled]) %||% Find(is.object, pieces)
  ranks <- which(is_filled) - 1L
  pieces <- pieces[is_filled]
  if (length(pieces) == 0L) {
    return(model)
  }
  if (by_columns) {
    require_equal(lapply(pieces, NROW), ranks, paste("the number of rows of", where))
    return(try_classes(do.call(cbind, pieces), pieces, ranks, where))
  }
  if (is_unknown(model) && all(vapply(pieces, describes_rows, NA))) {
    stop_without_method(model, "rbind")
  }
  pieces <- lapply(pieces, function(x) if (is_blank(x)) missing_rows(model, NROW(x)) else x)
  shapes <- lapply(pieces, function(x) {
    names <- if (is.data.frame(x)) sort(comparable(names(x)), method = "radix") else colnames(x)
    if (length(dims_of(x)) > 1L) list(dim = dim(x), dimnames = list(names))
  })
  pool_cross_sections(shapes, ranks, is_filled[is_filled], where, FALSE)
  try_classes(bind_rows(pieces, model), pieces, ranks, where)
}

bind_rows <- function(pieces, model) {
  generic <- if (length(dims_of(model)) > 1L) "rbind" else "c"
  has_own <- are_related(pieces) && has_method(setdiff(oldClass(model), "data.frame"), generic)
  joined <- if (isS4(model) || has_own) do.call(generic, pieces)
  is_uniform <- all_identical(lapply(pieces, oldClass)) && !isS4(model)
  is_whole <- if (is_uniform) identical(oldClass(joined), oldClass(model)) else is.object(joined)
  if (is_whole) joined else do.call(vctrs::vec_c, pieces)
}

missing_rows <- function(model, count) {
  rows <- slice(model, rep(NA_integer_, count))
  if (all(is.na(rows))) rows else rows * NA_integer_
}
