# Lloyd's k-means. The rows stay where they are; only the clusters' sums and counts travel.
library(tutti)

x <- as.matrix(iris[local_indices(nrow(iris)), 1:4])
centers <- as.matrix(iris[c(1, 51, 101), 1:4])
repeat {
  closeness <- sweep(tcrossprod(x, centers), 2, rowSums(centers^2) / 2)
  member <- outer(max.col(closeness, "first"), seq_len(nrow(centers)), "==")
  totals <- allreduce(list(sums = crossprod(member, x), counts = colSums(member)))
  previous <- centers
  centers <- totals$sums / totals$counts
  if (all(centers == previous)) break
}
print_root(centers)
