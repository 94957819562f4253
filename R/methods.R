# Which methods a class has, and which packages they are in.

load_package <- function(name) requireNamespace(name, quietly = TRUE)

find_methods <- function(classes, generics) {
  names <- paste0(rep(generics, each = length(classes)), ".", classes)
  found <- lapply(list(.BaseNamespaceEnv[[".__S3MethodsTable__."]], globalenv()), function(env) {
    mget(names, env, "function", list(NULL), inherits = identical(env, globalenv()))
  })
  unlist(found, use.names = FALSE)
}

has_method <- function(classes, generics) {
  length(classes) > 0L && !is.null(find_methods(classes, generics))
}

# An attribute that is a data frame, as a grouped tibble has, may well describe the rows.
has_index <- function(x) any(vapply(attributes(x), is.data.frame, NA))

# Whether the first `classes` of `x` make it foreign, though it inherits from a kind that C knows.
is_foreign_subclass <- function(x, classes, to_join) {
  has_index(x) || if (to_join) joins_itself(classes) else reduces_itself(classes)
}

joins_itself <- function(classes) has_method(classes, c("c", "rbind", "[<-"))

slices_itself <- function(classes) {
  has_method(classes[classes != "data.frame" & classes != "data.table"], "[")
}

# The methods of a plain frame know nothing of a subclass's attributes.
is_unknown <- function(x) {
  classes <- setdiff(oldClass(x), c("data.frame", "data.table", "tbl_df"))
  !isS4(x) && length(classes) > 0L && !has_method(classes, c("[", "c", "rbind"))
}

reduces_itself <- function(classes) {
  has_method(classes, c("Ops", "Summary", "+", "*", "<", "sum", "prod", "min", "max", "mean"))
}

# Every R session has these.
default_packages <- c("base", "graphics", "grDevices", "methods", "stats", "utils")

packages_of <- function(class) {
  methods <- find_methods(class, c("[", "c", "format", "print", "Ops"))
  homes <- Filter(isNamespace, lapply(methods, function(method) topenv(environment(method))))
  packages <- c(vapply(homes, getNamespaceName, ""), attr(class, "package"))
  Filter(isNamespaceLoaded, setdiff(packages, default_packages))
}

known_classes <- new.env()

# The namespaces that a rank needs for values of these classes.
namespaces_of <- function(classes) {
  loaded <- length(loadedNamespaces())
  if (!identical(loaded, known_classes$loaded)) {
    known_classes$loaded <- loaded
    known_classes$packages <- utils::hashtab()
  }
  packages <- NULL
  for (class in classes) {
    found <- utils::gethash(known_classes$packages, class)
    packages <- c(
      packages,
      found %||% utils::sethash(known_classes$packages, class, packages_of(class))
    )
  }
  if (length(packages) > 0L) lapply(packages, .getNamespace)
}

classes_in <- function(values) {
  inner <- unlist(lapply(values[vapply(values, is.list, NA)], unclass), FALSE, FALSE)
  classes <- unique(lapply(values, oldClass))
  c(classes[lengths(classes) > 0L], if (length(inner) > 0L) classes_in(inner))
}

# Loads on every rank the packages that have methods for any rank's values, as far as some rank has
# them loaded. Unpacking a namespace loads it. A value from readRDS() comes without its package.
load_methods_everywhere <- function(values, comm) {
  classes <- allgather(agree(comm, value = unique(classes_in(values))), comm = comm)
  if (length(classes) > 0L) gather_list(namespaces_of(unique(classes)), comm)
}
