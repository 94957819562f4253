# A suite is a file in suites/ that gives a list of cells. A cell is one result, with each
# contender's ways to get it.

# One cell for each `n`. `setup` makes `x`, and sees `n`, `rank` and `size`. `peer` is written with
# the verbs of contenders.R, and runs on both peers. either() lists several ways. The time of `idle`
# is taken off. A form that changes `x` gives NULL, and its `x` is checked after `before_check`.
# nolint start: object_name_linter.
cell <- function(
  name,
  n,
  setup,
  tutti,
  peer,
  pbdMPI,
  Rmpi,
  C,
  serial,
  idle,
  before_check,
  target = 2
) {
  # nolint end
  given <- as.list(do.call(bquote, list(match.call(), parent.frame(), splice = TRUE)))
  ways <- function(code) {
    if (is.call(code) && identical(code[[1]], quote(either))) as.list(code)[-1] else c(code)
  }
  forms <- list(
    tutti = ways(given[["tutti"]]),
    pbdMPI = c(ways(given[["peer"]]), ways(given[["pbdMPI"]])),
    Rmpi = c(ways(given[["peer"]]), ways(given[["Rmpi"]])),
    C = ways(given[["C"]]),
    serial = ways(given[["serial"]])
  )
  code <- lapply(c(setup = "setup", idle = "idle", before_check = "before_check"), function(name) {
    given[[name]]
  })
  lapply(as.integer(n), function(n) {
    c(list(name = name, n = n, forms = forms, target = target), code)
  })
}

# The cells that a function makes for every combination of its arguments.
for_each <- function(make, ...) {
  grid <- rev(expand.grid(rev(list(...)), stringsAsFactors = FALSE))
  do.call(c, .mapply(make, grid, NULL))
}

# Smallest first, as a large cell leaves R with a large heap, which slows the small ones after it.
load_cells <- function(suite, pattern) {
  file <- system.file("bench", "suites", paste0(suite, ".R"), package = "tutti", mustWork = TRUE)
  cells <- Filter(
    function(cell) grepl(pattern, paste(cell$name, cell$n), perl = TRUE),
    source(file)$value
  )
  cells[order(vapply(cells, `[[`, 0L, "n"))]
}
