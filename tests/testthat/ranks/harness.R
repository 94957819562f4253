# Runs on every rank: evaluates files of cases, and saves what failed for the driver to report.
# Every rank can make every rank's data, so each compares its result with base R on the pooled data.

library(tutti)

arguments <- commandArgs(trailingOnly = TRUE)
me <- comm_rank()
size <- comm_size()
ranks <- seq_len(size) - 1L
last <- size - 1L
results <- list()
outcome <- NULL

record <- function(passed, ...) {
  outcome$checks <<- outcome$checks + 1
  if (!isTRUE(passed)) outcome$failures <<- c(outcome$failures, paste0(...))
}

case <- function(name, code, needs = character(), least_ranks = 1, block = together) {
  if (size < least_ranks || !grepl(Sys.getenv("TUTTI_TEST_CASES"), name)) {
    return()
  }
  outcome <<- list(checks = 0)
  absent <- needs[!vapply(needs, requireNamespace, NA, quietly = TRUE)]
  if (length(absent) > 0) {
    outcome$skipped <<- paste(absent[[1]], "is not installed")
  } else {
    set.seed(sum(utf8ToInt(name)) + size)
    started <- Sys.time()
    env <- new.env(parent = parent.frame())
    tryCatch(
      block(eval(substitute(code), env)),
      error = function(error) record(FALSE, "error: ", conditionMessage(error))
    )
    outcome$seconds <<- as.double(Sys.time() - started, units = "secs")
  }
  results[[name]] <<- outcome
}

shown <- function(x) paste(utils::capture.output(utils::str(x, vec.len = 3)), collapse = "\n")

same <- function(actual, expected, info = "") {
  record(
    identical(actual, expected),
    deparse1(substitute(actual)),
    " ",
    info,
    "\n gave ",
    shown(actual),
    "\n not ",
    shown(expected)
  )
}

# Equal but for rounding: NA and NaN must be where they belong.
near <- function(actual, expected, info = "") {
  record(
    typeof(actual) == typeof(expected) &&
      isTRUE(all.equal(actual, expected, tolerance = 1e-12)) &&
      (!is.double(actual) || identical(is.nan(actual), is.nan(expected))),
    deparse1(substitute(actual)),
    " ",
    info,
    "\n gave ",
    shown(actual),
    "\n not ",
    shown(expected)
  )
}

# The same error on every rank, after which the communicator still works.
fails <- function(code, class, pattern, at_fault = NULL) {
  error <- tryCatch(code, error = identity)
  label <- deparse1(substitute(code))
  record(inherits(error, class) && inherits(error, "tutti_error"), label, " gave ", shown(error))
  message <- if (inherits(error, "error")) conditionMessage(error) else ""
  record(grepl(pattern, message), label, " said: ", message)
  record(length(unique(allgather(message))) == 1L, label, " differs among ranks")
  if (!is.null(at_fault)) {
    same(error$ranks, as.integer(at_fault), label)
  }
  invisible(error)
}

for_ranks <- function(make) lapply(ranks, make)

mine <- function(pieces) pieces[[me + 1L]]

on <- function(root, value) if (me == root) value

new_folder <- function() bcast(file.path(arguments[[1]], basename(tempfile("caf\u00e9 [1]* "))))

pick <- function(choices) choices[[sample.int(length(choices), 1L)]]

# This rank's rows of pooled data that are cut at random, so that shards are skewed and may be
# empty.
uneven_rows <- function(n) {
  weights <- sample(c(0, 1, 1, 20), size, TRUE) + (ranks == pick(ranks))
  which(sort(sample(size, n, TRUE, weights)) == me + 1L)
}

rows_of <- function(x, rows) if (length(dim(x)) > 1) x[rows, , drop = FALSE] else x[rows]

random_values <- function(type, n, missing = 0.1) {
  x <- switch(
    type,
    logical = sample(c(TRUE, FALSE), n, TRUE),
    integer = sample.int(2001L, n, TRUE) - 1001L,
    double = sample(c(rnorm(50), 0, Inf, -Inf, NaN), n, TRUE),
    complex = complex(real = rnorm(n), imaginary = rnorm(n)),
    raw = as.raw(sample.int(256L, n, TRUE) - 1L),
    character = sample(c(letters, "", "NA", "\u00e9t\u00e9", "\u65e5\u672c"), n, TRUE),
    list = lapply(seq_len(n), function(i) pick(list(NULL, i, "a", 1:3)))
  )
  if (!type %in% c("raw", "list")) {
    x[runif(n) < missing] <- NA
  }
  x
}

# One element of a reduction, by base R.
reduce_values <- function(values, op, na.rm) {
  present <- if (na.rm) values[!is.na(values)] else values
  if (startsWith(op, "rank")) {
    which <- if (op == "rank.min") which.min else which.max
    return(if (anyNA(present) || length(present) == 0L) NA_integer_ else which(values) - 1L)
  }
  if (startsWith(op, "b")) {
    if (is.raw(values)) {
      return(Reduce(list(band = `&`, bor = `|`, bxor = xor)[[op]], values))
    }
    step <- list(band = bitwAnd, bor = bitwOr, bxor = bitwXor)[[op]]
    return(Reduce(step, as.integer(present), if (op == "band") -1L else 0L))
  }
  is_extreme <- op %in% c("min", "max")
  if (is_extreme && length(present) == 0L) {
    present <- values
  }
  result <- suppressWarnings(get(op)(present))
  if (is.double(present) && is.double(result) && any(is.na(present) & !is.nan(present))) {
    NA_real_
  } else {
    result
  }
}

pooled <- function(pieces, op = "sum", na.rm = FALSE) {
  values <- do.call(cbind, pieces)
  unlist(lapply(seq_len(nrow(values)), function(i) reduce_values(values[i, ], op, na.rm)))
}

# Lengths on both sides of each size in bytes at which an algorithm or a buffer changes.
lengths_around <- function(element_bytes) {
  edges <- c(256, 4096, 15872, 16384, 63488, 64512, 2 * 64512, 262144, 17 * 64512) / element_bytes
  sort(unique(c(0:2, outer(edges, -1:1, `+`), ceiling(16384 / size / element_bytes) - 9:0)))
}

for (file in arguments[-1]) {
  source(file)
}
saveRDS(results, file.path(arguments[[1]], me))
