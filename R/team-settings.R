# Makes code mean on the ranks what it means at the console. The console sends its settings whenever
# they have changed, and a rank adopts those that differ from the last ones.

# `caller` is the environment that a command was written in, if that is known.
send_settings <- function(link, caller = NULL) {
  require_open(link)
  namespaces <- if (isNamespaceLoaded("pkgload")) source_namespaces()
  package <- if (is.null(caller)) link$facts$package else topenv(caller)[[".packageName"]]
  facts <- list(
    libraries = .libPaths(),
    directory = getwd(),
    locale = Sys.getlocale(),
    zone = Sys.getenv("TZ", NA),
    device = describe_device(link),
    namespaces = namespaces,
    package = package
  )
  if (identical(facts, link$facts)) {
    return()
  }
  categories <- c("LC_COLLATE", "LC_CTYPE", "LC_MONETARY", "LC_TIME", "LC_MESSAGES")
  settings <- facts
  settings$locale <- vapply(categories, Sys.getlocale, "")
  for (name in names(namespaces)) {
    if (!identical(namespaces[[name]], link$facts$namespaces[[name]])) {
      link$sources[[name]] <- c(describe_source(namespaces[[name]]), loaded_at = link$last_command)
    }
  }
  settings$namespaces <- link$sources[names(namespaces)]
  for (rank in link$ranks) {
    send_command(link, rank, "settings", settings)
  }
  link$facts <- facts
}

# The namespaces that pkgload::load_all() has made. Each load makes a new one, so a reload shows.
source_namespaces <- function() {
  namespaces <- sapply(setdiff(loadedNamespaces(), "tutti"), .getNamespace, simplify = FALSE)
  namespaces <- Filter(function(namespace) !is.null(namespace[[".__DEVTOOLS__"]]), namespaces)
  namespaces[order(names(namespaces), method = "radix")]
}

describe_source <- function(namespace) {
  for (value in as.list(namespace)) {
    file <- attr(attr(value, "srcref"), "srcfile")
    check(
      !isTRUE(file$isFile) || !isTRUE(file.mtime(file$filename) != file$timestamp),
      "'",
      file$filename,
      "' has changed since load_all(), so the ranks would run other code than ",
      "the console. Call load_all() again."
    )
  }
  attached <- match(paste0("package:", getNamespaceName(namespace)), search())
  list(
    path = getNamespaceInfo(namespace, "path"),
    imports = as.character(names(getNamespaceImports(namespace))),
    is_attached = !is.na(attached),
    shows_all = !is.na(attached) && all(ls(namespace) %in% ls(attached))
  )
}

# If this fails, so does the command, and the next one tries again.
adopt_settings <- function() {
  new <- server$new_settings
  old <- server$settings
  differs <- function(name) !identical(new[[name]], old[[name]])
  if (differs("libraries")) {
    .libPaths(new$libraries, include.site = FALSE)
  }
  if (differs("directory") && !is.null(new$directory)) {
    tryCatch(setwd(new$directory), error = function(error) {
      warning(
        "This host lacks the console's working directory, ",
        new$directory,
        ".",
        call. = FALSE
      )
    })
  }
  for (category in if (differs("locale")) names(new$locale)) {
    Sys.setlocale(category, new$locale[[category]])
  }
  if (differs("zone")) {
    if (is.na(new$zone)) Sys.unsetenv("TZ") else Sys.setenv(TZ = new$zone)
  }
  if (!identical(new$device$gone, old$device$gone)) {
    forget_page()
  }
  if (differs("namespaces") || differs("package")) {
    show_package(NULL)
    load_sources(new$namespaces, old$namespaces)
    show_package(new$package)
  }
  server$settings <- new
  server$new_settings <- NULL
}

load_sources <- function(new, old) {
  for (name in intersect(setdiff(names(old), names(new)), loadedNamespaces())) {
    pkgload::unload(name, quiet = TRUE)
  }
  left <- Filter(function(name) !identical(new[[name]], old[[name]]), names(new))
  while (length(left) > 0L) {
    name <- Find(function(name) !any(new[[name]]$imports %in% setdiff(left, name)), left)
    suppressPackageStartupMessages(pkgload::load_all(
      new[[name]]$path,
      compile = FALSE,
      attach = new[[name]]$is_attached,
      export_all = new[[name]]$shows_all,
      helpers = FALSE,
      attach_testthat = FALSE,
      quiet = TRUE,
      warn_conflicts = FALSE
    ))
    left <- setdiff(left, name)
  }
}

# Lets an expression from a package, or from its tests, see that package's functions and imports.
show_package <- function(package) {
  if ("tutti:caller" %in% search()) {
    detach("tutti:caller")
  }
  if (!is.null(package) && package != "tutti") {
    namespace <- asNamespace(package)
    values <- c(as.list(parent.env(namespace)), as.list(namespace))
    attach_values(values, "tutti:caller")
  }
}

attach_values <- function(values, name) {
  # By name, as R CMD check takes any attach() for a package's side effect on its user.
  list2env(values, do.call("attach", list(NULL, name = name, warn.conflicts = FALSE)))
}
