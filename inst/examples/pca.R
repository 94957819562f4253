# Principal components by a tall-skinny QR: the ranks' triangles are folded into one.
library(tutti)

x <- as.matrix(USArrests[local_indices(nrow(USArrests)), ])
totals <- allreduce(list(sums = colSums(x), n = nrow(x)))
centered <- sweep(x, 2, totals$sums / totals$n)

triangle <- function(x) {
  decomposition <- qr(x)
  qr.R(decomposition)[, order(decomposition$pivot), drop = FALSE]
}
r <- allreduce(if (nrow(x) > 0) triangle(centered), function(a, b) triangle(rbind(a, b)))
deviations <- svd(r)$d / sqrt(totals$n - 1)
print_root(deviations)
