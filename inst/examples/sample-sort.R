# Sorts values across the ranks: rank 0 ends up with the lowest, and so on.
library(tutti)

mine <- treering[local_indices(length(treering))]
sorted <- global_sort(mine)
cat_ranks(length(sorted), "values from", min(sorted), "to", max(sorted), "\n")
print_root(global_quantile(mine))
