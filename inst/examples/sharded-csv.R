# A regression on CSV files that each lack some of a factor's levels.
# Here the root writes the files first; on several hosts, TMPDIR must be a folder that all see.
library(tutti)

files <- on_root({
  shards <- split(ChickWeight, ChickWeight$Diet)
  paths <- file.path(tempdir(), paste0("diet-", names(shards), ".csv"))
  Map(write.csv, shards, paths, row.names = FALSE)
  paths
})

own_files <- files[local_indices(length(files))]
mine <- do.call(rbind, lapply(own_files, read.csv))
diet <- global_factor(mine$Diet)
sums <- allreduce(
  if (!is.null(mine)) {
    x <- model.matrix(~ Time + Diet, transform(mine, Diet = diet))
    list(xtx = crossprod(x), xty = crossprod(x, mine$weight))
  }
)
beta <- drop(solve(sums$xtx, sums$xty))
print_root(beta)
