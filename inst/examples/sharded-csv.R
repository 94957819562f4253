# A regression on CSV files that each lack some of a factor's levels.
# Here the root writes the files first; on several hosts, TMPDIR must be a folder that all see.
library(tutti)

files <- on_root({
  shards <- split(ChickWeight, ChickWeight$Diet)
  paths <- file.path(tempdir(), paste0("diet-", names(shards), ".csv"))
  Map(write.csv, shards, paths, row.names = FALSE)
  paths
})

frame <- global_model_frame(weight ~ poly(Time, 2) + factor(Diet), read_rows(files))
x <- model.matrix(terms(frame), frame)
sums <- allreduce(list(xtx = crossprod(x), xty = crossprod(x, model.response(frame))))
beta <- drop(solve(sums$xtx, sums$xty))
print_root(beta)
