# A bootstrap that can be killed and run again, on any number of ranks, with the same result.
#   mpiexec -n 4 Rscript bootstrap.R FOLDER
library(tutti)

folder <- c(commandArgs(trailingOnly = TRUE), "bootstrap-results")[1]
slope <- function(i) coef(lm(dist ~ speed, cars[sample(nrow(cars), replace = TRUE), ]))[["speed"]]
slopes <- unlist(spmd_lapply(1:200, slope, .seed = 1, .checkpoint = folder))
print_root(quantile(slopes, c(0.025, 0.975)))
