# Pieces that cannot be joined as they are. The ranks swap outlines, all work out the same common
# outline or the same mismatch, and each casts its own piece to that.

promotable_types <- c("logical", "integer", "double", "complex")

agree_on_outline <- function(x, combine, comm) {
  common_outline(gather_list(outline_piece(x, combine), comm), combine)
}

outline_piece <- function(x, combine) outline_column(normal_piece(x, combine), combine)

outline_column <- function(x, combine) {
  if (is.null(x)) {
    return(NULL)
  }
  dims <- if (length(dim(x)) > 1L) dim(x)
  along <- if (combine == "rows") 1L else length(dims)
  outline <- list(
    class = oldClass(x),
    type = typeof(x),
    along = along,
    cross = dims[-along],
    is_empty = (if (is.null(dims)) length(x) else dims[[along]]) == 0L,
    is_blank = is.logical(x) && !is.object(x) && all(is.na(x)),
    is_whole = travels_whole(x, combine)
  )
  if (outline$is_whole) {
    outline$signature <- whole_signature(x, combine)
  }
  if (is.data.frame(x) && combine == "rows") {
    outline$kept <- frame_attributes(x)
    outline$columns <- lapply(unclass(x), outline_column, "rows")
  } else if (!outline$is_whole) {
    all <- attributes(x)
    outline$kept <- all[!names(all) %in% shape_attributes]
    outline$dimension_names <- names(dimnames(x))
    if (!is.null(dims) && any(lengths(dimnames(x)[-along]) > 0L)) {
      outline$cross_names <- unname(dimnames(x)[-along])
    }
  } else {
    outline$cross <- if (combine == "columns") NROW(x) else outline$cross
  }
  outline
}

# What two pieces must share to be joined.
family_of <- function(outline) {
  if (!is.null(outline$class)) {
    return(noquote(setdiff(c(outline$class), "ordered")))
  }
  type <- if (outline$type %in% promotable_types) "numeric" else outline$type
  noquote(paste(type, c("vector", "matrix", "array")[min(length(outline$cross), 2L) + 1L]))
}

common_outline <- function(outlines, combine, ranks = seq_along(outlines) - 1L, where = "`x`") {
  present <- lengths(outlines) > 0L
  if (!any(present)) {
    return(NULL)
  }
  ranks <- ranks[present]
  outlines <- outlines[present]
  decides <- deciding_pieces(outlines)
  agree_on <- function(values, what, among = decides, hint = NULL) {
    if (any(among)) require_equal(values[among], ranks[among], paste(what, "of", where), hint)
  }
  common <- outlines[decides][[1L]]
  families <- lapply(outlines, family_of)
  is_flat <- vapply(outlines, function(outline) is.null(outline$cross), NA)
  agree_on(
    families,
    "the class",
    hint = if (any(is_flat[decides]) && !all(is_flat[decides])) {
      "To keep a single row or column a matrix, subset with `drop = FALSE`."
    }
  )
  filled <- decides | !unlist(field_of(outlines, "is_empty"))
  if (!is.null(common$columns)) {
    agree_on(families, "the class", filled)
    return(common_frame(outlines[decides], ranks[decides], where))
  }
  agree_on(field_of(outlines, "cross"), paste("the number of", cross_noun(combine)), filled)
  if (common$is_whole) {
    agree_on(field_of(outlines, "signature"), "the layout")
    return(common)
  }
  alike <- vapply(families, identical, NA, family_of(common))
  cross_names <- field_of(outlines, "cross_names")
  named <- filled & lengths(cross_names) > 0L
  agree_on(cross_names, paste("the names of the", cross_noun(combine)), named)
  same_cross <- vapply(field_of(outlines, "cross"), identical, NA, common$cross)
  common$cross_names <- Find(length, c(cross_names[named], cross_names[alike & same_cross]))
  merge_storage(common, outlines[alike], where == "`x`")
}

cross_noun <- function(combine) if (combine == "rows") "columns" else "rows"

# Empty and all-NA pieces follow the others; if there are no others, the first that has a class.
deciding_pieces <- function(outlines) {
  empty <- unlist(field_of(outlines, "is_empty"))
  blank <- unlist(field_of(outlines, "is_blank"))
  raw <- unlist(field_of(outlines, "type")) == "raw"
  if (any(!empty & !blank)) {
    return(!empty & (!blank | any(raw & !empty)))
  }
  shaped <- lengths(field_of(outlines, "cross")) > 0L
  if (any(!empty)) {
    fits <- !blank & !raw & !any(shaped)
    return(if (any(fits)) seq_along(empty) == which.max(fits) else !empty)
  }
  richness <- lengths(field_of(outlines, "columns")) + lengths(field_of(outlines, "class")) + shaped
  seq_along(empty) == which.max(richness + !blank)
}

# Types promote and levels merge. Otherwise c() and rbind() differ, and each is followed.
merge_storage <- function(common, outlines, as_c) {
  types <- unlist(field_of(outlines, "type"))
  if (common$type %in% promotable_types) {
    common$type <- promotable_types[[max(match(types, promotable_types), na.rm = TRUE)]]
  }
  kept <- field_of(outlines, "kept")
  differs <- function(name) length(unique(field_of(kept, name))) > 1L
  if ("factor" %in% common$class) {
    common$kept$levels <- unique(as.character(unlist(field_of(kept, "levels"))))
    if (differs("class") || (as_c && differs("levels"))) {
      common$kept$class <- "factor"
    }
    if (differs("levels")) common$kept$contrasts <- NULL
  }
  if (as_c && differs("tzone")) {
    common$kept$tzone <- NULL
  }
  if ("difftime" %in% common$class && differs("units")) {
    common$type <- "double"
    if (as_c) common$kept$units <- "secs"
  }
  common
}

common_frame <- function(outlines, ranks, where) {
  common <- outlines[[1L]]
  columns <- field_of(outlines, "columns")
  names <- lapply(columns, names)
  common$by_name <- pair_by_name(names)
  if (common$by_name) {
    columns <- lapply(columns, `[`, names[[1L]])
  } else {
    odd <- setdiff(unlist(names), Reduce(intersect, names))
    hint <- if (length(odd)) paste("Not on every rank:", format_value(odd))
    require_equal(names, ranks, paste("the columns of", where), hint)
  }
  common$columns <- lapply(seq_along(names[[1L]]), function(i) {
    column <- sprintf("column `%s` of %s", names[[1L]][[i]], where)
    common_outline(field_of(columns, i), "rows", ranks, column)
  })
  common
}

conform_piece <- function(x, common, combine) {
  conform_column(normal_piece(x, combine), common, combine)
}

conform_column <- function(x, common, combine) {
  if (is.null(common)) {
    return(NULL)
  }
  own <- outline_column(x, combine)
  if (is.null(own) || own$is_empty) {
    keeps <- common$is_whole && identical(own$signature, common$signature)
    x <- if (keeps) x
  }
  if (common$is_whole) {
    as_whole(x, common$signature)
  } else if (!is.null(common$columns)) {
    conform_frame(x, common)
  } else {
    conform_stored(x, common)
  }
}

conform_frame <- function(x, common) {
  columns <- if (is.null(x)) vector("list", length(common$columns)) else unclass(x)
  if (!is.null(x) && common$by_name) {
    columns <- columns[common$kept[["names"]]]
  }
  columns <- Map(conform_column, columns, common$columns, "rows")
  row_names <- if (is.null(x)) integer() else .row_names_info(x, 0L)
  `attributes<-`(columns, c(common$kept, list(row.names = row_names)))
}

conform_stored <- function(x, common) {
  is_array <- !is.null(common$cross)
  extent <- if (is_array) dim(x)[common$along] %||% 0L else length(x)
  labels <- if (is_array) dimnames(x)[[common$along]] else names(x)
  shape <- list(names = labels)
  if (is_array) {
    dimnames <- common$cross_names %||% vector("list", length(common$cross))
    dimnames <- append(dimnames, list(labels), common$along - 1L)
    shape <- list(dim = append(common$cross, extent, common$along - 1L))
    shape$dimnames <- `names<-`(dimnames, common$dimension_names)
  }
  `attributes<-`(cast_values(x, common), c(shape, common$kept))
}

cast_values <- function(x, common) {
  if (is.factor(x)) {
    return(match(levels(x), common$kept[["levels"]])[unclass(x)])
  }
  if (inherits(x, "difftime")) {
    units(x) <- common$kept[["units"]]
  }
  if ("float32_bits" %in% common$class && is.logical(x)) {
    return(rep(float::NA_float_@Data, length(x)))
  }
  if ("integer64" %in% common$class && is.logical(x)) {
    # The smallest 64-bit integer is its NA, and has the bits of a negative zero.
    return(rep(-1 / Inf, length(x)))
  }
  if (is.null(x)) vector(common$type) else as.vector(unclass(x), common$type)
}
