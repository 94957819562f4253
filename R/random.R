#' Give each rank its own random stream
#'
#' Selects the `"L'Ecuyer-CMRG"` generator, and one of the streams that [parallel::nextRNGStream()]
#' derives from `seed`. Each rank has 2^24 of those to itself, so the children that it forks with
#' [parallel::mclapply()] repeat no other rank's draws, nor those of a task of [spmd_lapply()]. This
#' is not a collective.
#'
#' @param seed A whole number from which all streams derive. Pass the same on every rank.
#' @param stream A whole number from 0 to 10^7: which stream this rank takes. Ranks that pass the
#'   same one draw the same numbers.
#' @return `NULL`, invisibly.
#' @examples
#' set_rank_seed(42)
#' allgather(runif(1))
#' @export
set_rank_seed <- function(seed, stream = comm_rank()) {
  as_seed(seed, "seed")
  check(is_count(stream) && stream <= 1e7, "`stream` must be a whole number from 0 to 10^7.")
  set.seed(seed, "L'Ecuyer-CMRG")
  set_random_state(nth_stream(random_state(), stream))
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

# Leaves a gap after each stream, as the parallel package gives forked children the next ones.
nth_stream <- function(first, n) .Call(C_skip_streams, first, n * 2^24)

# Tasks come after all the streams that ranks can have.
task_stream <- function(first, index) nth_stream(first, 2^24 + index)

random_state <- function() globalenv()[[".Random.seed"]]

set_random_state <- function(state) {
  global <- globalenv()
  global[[".Random.seed"]] <- state
  # Otherwise mcparallel() would go on from the stream that it last saw.
  if (state[[1L]] %% 100L == lecuyer) {
    parallel::mc.reset.stream()
  }
  drop_spare_normal(state)
}

# Box-Muller draws numbers in pairs, and keeps the second outside .Random.seed. Selecting that kind
# again drops it.
drop_spare_normal <- function(state) {
  if (!is.null(state) && state[[1L]] %/% 100L %% 100L == box_muller) {
    RNGkind(normal.kind = "Box-Muller")
  }
}

# The codes of these kinds in the first element of .Random.seed.
lecuyer <- 7L
box_muller <- 2L

# Evaluates `expr`, and puts the generator back as it was, also if it had not been seeded.
keeping_generator <- function(expr) {
  state <- random_state()
  kinds <- RNGkind()
  on.exit(
    if (is.null(state)) {
      suppressWarnings(do.call(RNGkind, as.list(kinds)))
      rm(".Random.seed", envir = globalenv())
    } else if (!identical(state, random_state())) {
      set_random_state(state)
    }
  )
  expr
}
