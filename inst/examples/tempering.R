# Parallel tempering for a density with two modes. Each rank runs one chain, hotter than the rank
# before it, and neighbours offer each other their states.
library(tutti)

log_density <- function(x) log(0.3 * dnorm(x, -3) + 0.7 * dnorm(x, 3))
rank <- comm_rank()
heat <- 2^rank
set_rank_seed(1)
x <- 0
draws <- numeric(10000)
for (step in seq_along(draws)) {
  proposal <- x + rnorm(1, sd = 4 * sqrt(heat))
  if (log(runif(1)) < (log_density(proposal) - log_density(x)) / heat) {
    x <- proposal
  }

  partner <- if ((rank + step) %% 2 == 0) rank + 1 else rank - 1
  if (partner >= 0 && partner < comm_size()) {
    own <- c(x = x, heat = heat, chance = runif(1))
    other <- sendrecv(own, partner)
    gain <- (1 / heat - 1 / other[["heat"]]) * (log_density(other[["x"]]) - log_density(x))
    # Both ranks use the colder one's draw, and so reach the same decision.
    if (log((if (rank < partner) own else other)[["chance"]]) < gain) x <- other[["x"]]
  }
  draws[step] <- x
}
right_mode <- bcast(mean(draws > 0))
cat_root("Share of draws in the right mode:", right_mode, "\n")
