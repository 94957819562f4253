# Sorts values across the ranks: rank 0 ends up with the lowest, and so on.
library(tutti)

mine <- sort(treering[local_indices(length(treering))])
shares <- seq_len(comm_size() - 1) / comm_size()
samples <- allgather(quantile(mine, ppoints(20), names = FALSE))
destination <- findInterval(mine, quantile(samples, shares))
sorted <- sort(unlist(alltoall(split(mine, destination))))
cat_ranks(length(sorted), "values from", min(sorted), "to", max(sorted), "\n")
