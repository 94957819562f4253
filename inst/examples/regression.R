# Logistic regression by IRLS, with each rank holding its shard of the rows.
#   mpiexec -n 4 Rscript regression.R
library(tutti)

model <- case ~ age + parity + education + spontaneous + induced
mine <- infert[local_indices(nrow(infert)), ]
x <- model.matrix(model, mine)
beta <- numeric(ncol(x))
repeat {
  p <- plogis(drop(x %*% beta))
  sums <- allreduce(list(
    info = crossprod(x * sqrt(p * (1 - p))),
    score = crossprod(x, mine$case - p)
  ))
  step <- drop(solve(sums$info, sums$score))
  beta <- beta + step
  if (max(abs(step)) < 1e-10) break
}

difference <- max(abs(beta - coef(glm(model, binomial, infert, epsilon = 1e-14))))
stopifnot(difference < 1e-8)
print_root(round(beta, 4))
cat_root("Matches glm(). Ranks:", comm_size(), "Path:", mpi_info()$path, "\n")
