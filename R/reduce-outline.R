# Outlines of operands: what the ranks have in common, and how to take an operand apart by that.

# Gives values that C can reduce in place of those that wrap them.
unwrap_operand <- function(x) {
  if (inherits(x, "POSIXlt")) {
    as.POSIXct(x)
  } else if (isS4(x) && inherits(x, "float32")) {
    structure(x@Data, class = "float32_bits")
  } else {
    x
  }
}

rewrap <- function(x) if (inherits(x, "float32_bits")) float::float32(unclass(x)) else x

# All that other ranks need to know of an operand, without its values.
outline_operand <- function(x, options) {
  if (is.null(x)) {
    return(NULL)
  }
  x <- unwrap_operand(x)
  outline <- .Call(C_vector_operand, x, options$op)
  if (!is.null(outline)) {
    outline$kind <- "vector"
  } else if (is.data.frame(x) || !is.object(x)) {
    outline <- list(kind = "list", keeps_class = TRUE)
    outline$children <- lapply(unclass(x), outline_operand, options)
  } else {
    check(
      options$op %in% names(foreign_ops) && !options$na.rm && !options$exact,
      "An object of class ",
      class(x)[[1L]],
      " is reduced by its own `+` or `*`, so `op` must be ",
      "\"sum\", \"mean\" or \"prod\", without `na.rm` or `exact`; or pass a function as `op`."
    )
    shape <- list(dim = dim(x), dimnames = dimnames(x), names = names(x))
    # S4 packages switch among their classes as the values allow, and define `+` across them.
    shape$class <- if (isS4(x)) attr(class(x), "package") else class(x)
    return(list(kind = "object", length = as.double(length(x)), attributes = shape))
  }
  c(outline, list(length = as.double(length(x)), attributes = attributes(x)))
}

# The outline of the result, or a mismatch. `ranks` of each leaf are those that have it.
common_operand <- function(outlines, ranks = seq_along(outlines) - 1L, path = "x") {
  present <- lengths(outlines) > 0L
  if (!any(present)) {
    return(NULL)
  }
  ranks <- ranks[present]
  outlines <- drop_lone_dims(outlines[present])
  common <- outlines[[1L]]
  agree_on <- function(values, what, hint = NULL) {
    require_equal(values, ranks, sprintf("the %s of `%s`", what, path), hint)
  }
  attribute <- function(name) field_of(field_of(outlines, "attributes"), name)
  agree_on(attribute("class"), "class")
  agree_on(lapply(outlines, operand_family), "type")
  by_name <- common$kind == "list" && pair_by_name(attribute("names"))
  hint <- "To add up values by name or by category, use allreduce_by()."
  if (!by_name) {
    agree_on(attribute("names"), "names", if (common$kind != "list") hint)
  }
  dim_hint <- if (
    "table" %in% common$attributes[["class"]] || length(common$attributes[["dim"]]) == 1L
  ) {
    hint
  }
  agree_on(attribute("dim"), "dim", dim_hint)
  agree_on(field_of(outlines, "length"), "length")
  agree_on(
    lapply(attribute("dimnames"), function(names) if (any(lengths(names) > 0L)) names),
    "dimnames",
    dim_hint
  )
  for (name in c("units", "tsp")) {
    agree_on(attribute(name), name)
  }
  common$ranks <- ranks
  if (common$kind == "vector") {
    common$type <- max(unlist(field_of(outlines, "type")))
  }
  if (common$kind == "list") {
    common$by_name <- by_name
    common$children <- common_children(outlines, ranks, path, by_name)
    agree_on(attribute("row.names"), "row names")
  }
  common
}

common_children <- function(outlines, ranks, path, by_name) {
  children <- field_of(outlines, "children")
  names <- names(children[[1L]])
  if (by_name) {
    children <- lapply(children, `[`, names)
  }
  lapply(seq_along(children[[1L]]), function(i) {
    step <- if (by_name) paste0("$", names[[i]]) else sprintf("[[%d]]", i)
    common_operand(field_of(children, i), ranks, paste0(path, step))
  })
}

# Types are numbered as in C, where the first four promote and the fifth is raw.
operand_family <- function(outline) {
  noquote(
    if (outline$kind != "vector") {
      outline$kind
    } else if (outline$type == 4L) {
      "raw"
    } else {
      "numeric"
    }
  )
}

pair_by_name <- function(names) {
  first <- names[[1L]]
  is_key <- !is.null(first) && !anyDuplicated(first) && all(nzchar(first)) && !anyNA(first)
  is_key && all(lengths(names) == length(first)) && all(vapply(names, setequal, NA, first))
}

# A one-dimensional array counts as a vector, where other ranks have one.
drop_lone_dims <- function(outlines) {
  dimensions <- lengths(field_of(field_of(outlines, "attributes"), "dim"))
  for (i in which(dimensions == 1L & any(dimensions == 0L))) {
    attributes <- outlines[[i]]$attributes
    attributes$names <- attributes[["dimnames"]][[1L]]
    outlines[[i]]$attributes <- attributes[!names(attributes) %in% c("dim", "dimnames")]
  }
  outlines
}

# The leaves of an outline, in order, each with this rank's value.
list_leaves <- function(x, common) {
  if (is.null(common)) {
    return(list())
  }
  if (common$kind != "list") {
    return(list(c(common, list(value = unwrap_operand(x)))))
  }
  x <- unclass(x)
  if (common$by_name) {
    x <- x[common$attributes[["names"]]]
  }
  leaves <- lapply(seq_along(common$children), function(i) {
    list_leaves(x[[i]], common$children[[i]])
  })
  do.call(c, c(list(list()), leaves))
}

rebuild_operand <- function(common, results) {
  used <- 0L
  rebuild <- function(outline) {
    if (is.null(outline)) {
      return(NULL)
    }
    if (outline$kind == "list") {
      return(dress(lapply(outline$children, rebuild), outline))
    }
    used <<- used + 1L
    result <- results[[used]]
    if (outline$kind == "vector" && !is.null(result)) dress(result, outline) else result
  }
  rebuild(common)
}

dress <- function(x, outline) {
  kept <- outline$attributes
  attributes(x) <- if (outline$keeps_class) kept else kept[names(kept) %in% shape_attributes]
  renew_table(rewrap(x))
}

shape_attributes <- c("names", "dim", "dimnames")
