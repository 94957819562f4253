# The classes of shards.R. `make` gives a value of n rows. `vary` gives some of its rows as another
# rank might hold them. The pooled value is then base R's of the pieces if `by_base`, or else the
# one that was cut. `ops` are those that the class has.

whole_numbers <- function(n) sample(c(1:4, 60), n, TRUE) + 0
words <- function(n) sample(c("b", "A", "a", "caf\u00e9", "\u65e5\u672c"), n, TRUE)
days <- function(n) .Date(18000 + whole_numbers(n))
all_ops <- c("min", "max", "sum", "mean")
time_ops <- c("min", "max", "mean")

shard_class <- function(make, vary = identity, ops = NULL, by_base = FALSE, package = NULL, ...) {
  utils::modifyList(c(as.list(environment()), is_key = TRUE, is_column = TRUE), list(...))
}

shard_classes <- list(
  double = shard_class(whole_numbers, as.integer, all_ops),
  text = shard_class(words, function(x) enc2latin1_where_possible(x)),
  factor = shard_class(function(n) factor(words(n)), droplevels, by_base = TRUE),
  ordered = shard_class(function(n) ordered(whole_numbers(n)), droplevels, by_base = TRUE),
  factor_and_text = shard_class(words, factor, by_base = "column"),
  Date = shard_class(days, function(x) .Date(as.integer(x)), time_ops),
  POSIXct = shard_class(
    function(n) .POSIXct(86400 * whole_numbers(n), "UTC"),
    function(x) as.Date(x),
    time_ops
  ),
  zones = shard_class(
    function(n) .POSIXct(3600 * whole_numbers(n), "Asia/Tokyo"),
    function(x) .POSIXct(x, "America/Lima"),
    time_ops,
    TRUE,
    is_key = FALSE
  ),
  difftime = shard_class(
    function(n) as.difftime(60 * whole_numbers(n), units = "mins"),
    function(x) `units<-`(x, "hours"),
    all_ops,
    TRUE
  ),
  hexmode = shard_class(function(n) as.hexmode(whole_numbers(n)), is_key = FALSE),
  roman = shard_class(function(n) utils::as.roman(whole_numbers(n)), is_key = FALSE),
  integer64 = shard_class(
    function(n) bit64::as.integer64(whole_numbers(n) - 3),
    as.integer,
    all_ops,
    package = "bit64"
  ),
  IDate = shard_class(
    function(n) data.table::as.IDate(days(n)),
    function(x) .Date(as.double(x)),
    time_ops,
    TRUE,
    "data.table"
  ),
  hms = shard_class(function(n) hms::hms(whole_numbers(n)), ops = all_ops, package = "hms"),
  units = shard_class(
    function(n) units::as_units(1000 * whole_numbers(n), "m"),
    function(x) units::set_units(x, "km", mode = "standard"),
    all_ops,
    TRUE,
    "units",
    is_key = FALSE
  ),
  Surv = shard_class(
    function(n) survival::Surv(whole_numbers(n), rep_len(0:1, n)),
    package = "survival",
    is_key = FALSE
  ),
  zoo = shard_class(
    function(n) zoo::zoo(whole_numbers(n), .Date(seq_len(n))),
    package = "zoo",
    is_key = FALSE,
    is_column = FALSE
  ),
  Matrix = shard_class(
    function(n) Matrix::rsparsematrix(n, 3, 0.6),
    function(x) methods::as(x, "TsparseMatrix"),
    by_base = TRUE,
    package = "Matrix",
    is_key = FALSE,
    is_column = FALSE
  ),
  labelled = shard_class(
    function(n) haven::labelled(whole_numbers(n), c(low = 1, high = 60), "Score"),
    function(x) as.double(unclass(x)),
    package = "haven"
  )
)

enc2latin1_where_possible <- function(x) {
  latin1 <- iconv(x, "UTF-8", "latin1")
  ifelse(is.na(latin1), x, latin1)
}

# Packages come after those that they load.
shard_frames <- list(
  data.frame = identity,
  data.table = function(x) data.table::setDT(data.table::copy(x)),
  tibble = function(x) tibble::new_tibble(unclass(x), nrow = nrow(x)),
  grouped_df = function(x) dplyr::group_by(tibble::as_tibble(x), dplyr::across("group"))
)
