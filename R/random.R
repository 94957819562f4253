#' Give each rank its own random stream
#'
#' Selects the `"L'Ecuyer-CMRG"` generator, and one of the streams that [parallel::nextRNGStream()]
#' derives from `seed`. Streams are 2^127 draws apart. This is not a collective.
#'
#' @param seed A whole number, the same on every rank.
#' @param stream A whole number from 0 to 10^7.
#' @return `NULL`, invisibly.
#' @examples
#' set_rank_seed(42)
#' allgather(runif(1))
#' @export
set_rank_seed <- function(seed, stream = comm_rank()) {
  as_seed(seed, "seed")
  check(is_count(stream) && stream <= 1e7, "`stream` must be a whole number from 0 to 10^7.")
  set.seed(seed, "L'Ecuyer-CMRG")
  set_random_state(skip_streams(random_state(), stream))
  invisible()
}

as_seed <- function(seed, name) {
  check(
    is_number(seed) && is_count(abs(seed)) && abs(seed) <= .Machine$integer.max,
    "`",
    name,
    "` must be a whole number."
  )
  as.integer(seed)
}

skip_streams <- function(state, count) {
  for (i in seq_len(count)) {
    state <- parallel::nextRNGStream(state)
  }
  state
}

random_state <- function() globalenv()[[".Random.seed"]]

set_random_state <- function(state) {
  global <- globalenv()
  global[[".Random.seed"]] <- state
}

# Returns a function that puts the generator back as it is now, also if it has not been seeded.
save_generator <- function() {
  state <- random_state()
  kinds <- RNGkind()
  function() {
    if (is.null(state)) {
      suppressWarnings(do.call(RNGkind, as.list(kinds)))
      rm(".Random.seed", envir = globalenv())
    } else {
      set_random_state(state)
    }
  }
}
