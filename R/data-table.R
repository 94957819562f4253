# A data.table points at its own address, so one that was rebuilt needs to be told of its new one.
revive_table <- function(x) {
  data.table::setalloccol(x)
}

# For a table whose values or rows have changed, so that its key and indices no longer hold.
renew_table <- function(x) {
  if (!inherits(x, "data.table")) {
    return(x)
  }
  attr(x, "sorted") <- NULL
  attr(x, "index") <- NULL
  revive_table(x)
}

# Ranks that each used every core would only hinder each other.
with_threads <- function(options, comm) {
  facts <- .Call(C_job_facts, comm)
  threads <- max(min(facts$host_cores %/% facts$host_ranks, data.table::getDTthreads()), 1L)
  utils::modifyList(list(nThread = threads, showProgress = FALSE), options, keep.null = TRUE)
}

# The arguments for a function of data.table, by their full names.
full_options <- function(options, f, taken) {
  check_dots_named(options)
  known <- setdiff(names(formals(f)), taken)
  names <- known[pmatch(names(options), known)]
  check(!anyNA(names), "`...` cannot have ", format_value(names(options)[is.na(names)]), ".")
  `names<-`(options, names)
}

# Calls `f` with the path of a file that takes no disk, and that nothing can leave behind.
with_memory_file <- function(f) {
  descriptor <- .Call(C_memory_file)
  on.exit(.Call(C_close_file, descriptor))
  f(file.path("/dev/fd", descriptor))
}

copy_bytes <- function(path, from, to, target, at, ends_file = TRUE) {
  .Call(C_copy_bytes, path, target, as.double(c(from, to, at)), ends_file)
}
