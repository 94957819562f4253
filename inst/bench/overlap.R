# How much of a transfer an equally long computation hides.
#
#   tools/hosts --rate 1gbit 0,1 Rscript inst/bench/overlap.R
library(tutti)

seconds <- function(code) {
  run <- eval(call("function", NULL, substitute(code)), parent.frame())
  median(replicate(7, {
    barrier()
    allreduce(system.time(run(), gcFirst = FALSE)[["elapsed"]], max)
  }))
}

x <- runif(2^22)
block <- runif(1e4)
compute <- function(times) {
  for (i in seq_len(times)) {
    sum(block)
  }
}
transfer <- seconds(allreduce(x))
times <- 10000 * transfer / seconds(compute(10000))
alone <- seconds(compute(times))
both <- seconds({
  request <- allreduce_async(x)
  compute(times)
  await(request)
})
cat_root(sprintf(
  "transfer %.3f s, computation %.3f s, both %.3f s: %.0f%% hidden\n",
  transfer,
  alone,
  both,
  100 * (transfer + alone - both) / transfer
))
