# How ranks whose values differ agree on a prototype, to which C then casts each rank's own.
#
# An outline describes a value without its data, and a prototype is the outline of the pooled value.
# C reads the first five fields of each node by position:
#
# - `sample`: a value with the type and class; an empty list for a list or data frame; NULL for a
#   foreign value, which only its own methods can combine;
# - `shape`: the attributes that go with the length, such as names and dim;
# - `length`, and the `children` of a list;
# - `ranks`: those that have the value, or NULL for the same as have its parent.

new_node <- function(sample, shape = NULL, length = 0, children = NULL, ...) {
  list(sample = sample, shape = shape, length = length, children = children, ranks = NULL, ...)
}

shape_attributes <- c("names", "dim", "dimnames", "tsp", "row.names")

other_attributes <- function(x) {
  all <- attributes(x)
  all[!names(all) %in% shape_attributes]
}

is_float <- function(x) isS4(x) && inherits(x, "float32")

# A float32 vector claims to be a matrix.
dims_of <- function(x) dim(if (is_float(x)) x@Data else x)

is_blank <- function(x) .Call(C_is_blank, x)

# A value with the type and class of `x`, and none of its data. It has one element unless `x` has
# none, and is blank if `x` is.
sample_of <- function(x) {
  if (is_float(x)) {
    return(float::float32(sample_of(x@Data)))
  }
  sample <- vector(typeof(x), min(length(x), 1L))
  if (is_blank(x) || is.factor(x)) {
    sample[] <- NA
  }
  kept <- other_attributes(x)
  if (is.factor(x)) {
    kept$levels <- character()
  }
  `attributes<-`(sample, kept)
}

list_sample <- function(x) `attributes<-`(list(), other_attributes(x))

# `pieces` are the values in this process: a rank's own, or every rank's if it works alone. Of the
# ranks that the `survey` found alike, only the first is outlined.
agree_on_prototype <- function(pieces, survey, outline, pool, comm) {
  first_alike <- survey$first_alike %||% (seq_along(pieces) - 1L)
  load_methods_everywhere(pieces, comm)
  here <- comm_rank(comm) + seq_along(pieces) - 1L
  outlines <- agree(comm, value = lapply(pieces[first_alike[here + 1L] == here], outline))
  outlines <- unlist(gather_to(outlines, 0L, "list", comm), recursive = FALSE)
  on_first(pool(outlines, unname(split(seq_along(first_alike) - 1L, first_alike)), "`x`"), comm)
}

# Makes equal nodes one object, so that C finds a long list's nodes in the cache.
intern_nodes <- function(node, seen = utils::hashtab()) {
  if (length(node$children) > 0L) {
    return(replace(node, "children", list(lapply(node$children, intern_nodes, seen))))
  }
  utils::gethash(seen, node) %||% utils::sethash(seen, node, node)
}

remember <- function(prototype, survey) {
  if (!is.null(survey$key)) .Call(C_remember, survey$key, prototype, utils::object.size(prototype))
}

comparable <- function(x) {
  if (is.character(x)) {
    .Call(C_comparable_text, x)
  } else if (is.list(x)) {
    lapply(x, comparable)
  } else {
    x
  }
}

pair_by_name <- function(names) {
  names <- comparable(names)
  first <- names[[1L]]
  is_key <- !is.null(first) && !anyDuplicated(first) && all(nzchar(first)) && !anyNA(first)
  is_key && all(lengths(names) == length(first)) && all(vapply(names, setequal, NA, first))
}

# The elements of a list in the order of `names`, or NULL if it has other names.
align_elements <- function(x, names) {
  if (!is.list(x)) {
    return(NULL)
  }
  own <- comparable(names(x))
  if (identical(own, comparable(names))) {
    unclass(x)
  } else if (pair_by_name(list(own, names))) {
    unclass(x)[match(comparable(names), own)]
  }
}

# The prototypes of the elements of lists whose names are equal, or pair.
pool_children <- function(nodes, pool, ranks, wheres) {
  names <- nodes[[1L]]$shape[["names"]]
  children <- lapply(nodes, function(node) {
    align_elements(`names<-`(node$children, node$shape[["names"]]), names)
  })
  # A long list has few different elements.
  pooled <- utils::hashtab()
  lapply(seq_along(wheres), function(i) {
    nodes <- field_of(children, i)
    key <- list(nodes, if (is.null(nodes[[1L]]$sample)) i)
    utils::gethash(pooled, key) %||% utils::sethash(pooled, key, pool(nodes, ranks, wheres[[i]]))
  })
}

# This rank's foreign values, in the prototype's order, each named by its place.
foreign_values <- function(x, node) {
  if (!is.null(node$where)) {
    return(`names<-`(list(x), node$where))
  }
  if (length(node$children) > 0L) {
    x <- align_elements(x, node$shape[["names"]])
    values <- lapply(seq_along(node$children), function(i) {
      foreign_values(x[[i]], node$children[[i]])
    })
    unlist(values, recursive = FALSE)
  }
}

# Puts such values in the places that C has left for them.
with_foreign <- function(result, prototype, values) {
  used <- 0L
  fill <- function(x, node) {
    if (!is.null(node$where)) {
      return(values[[used <<- used + 1L]])
    }
    if (length(node$children) == 0L) {
      return(x)
    }
    filled <- unclass(x)
    filled[] <- Map(fill, filled, node$children)
    renew_table(`oldClass<-`(filled, oldClass(x)))
  }
  fill(result, prototype)
}
