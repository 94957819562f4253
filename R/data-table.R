# A data.table points at its own address, so one that was rebuilt needs to be told of its new one.
revive_table <- function(x) {
  if (requireNamespace("data.table", quietly = TRUE)) data.table::setalloccol(x) else x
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
