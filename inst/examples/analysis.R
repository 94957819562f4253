# Reads two tables, joins them, takes medians, fits a Poisson glm and writes its residuals.
# Here the root writes the files first; on several hosts, TMPDIR must be a folder that all see.
library(tutti)
path <- bcast(file.path(tempdir(), c("weights.csv", "chicks.csv", "residuals.csv")))
on_root(write.csv(ChickWeight[c("Chick", "Time", "weight")], path[1], row.names = FALSE))
on_root(write.csv(unique(ChickWeight[c("Chick", "Diet")]), path[2], row.names = FALSE))

weights <- read_rows(path[1])
chicks <- read_rows(path[2])
mine <- merge(repartition(weights, weights$Chick), repartition(chicks, chicks$Chick), by = "Chick")
medians <- allreduce_by(mine$weight, mine[, "Diet"], list(n = length, median = median))

frame <- global_model_frame(weight ~ factor(Diet) + splines::ns(Time, 3), mine)
x <- model.matrix(terms(frame), frame)
y <- model.response(frame)
mu <- y + 0.1
repeat {
  sums <- allreduce(list(info = crossprod(x, mu * x), score = crossprod(x, mu * log(mu) + y - mu)))
  beta <- drop(solve(sums$info, sums$score))
  before <- mu
  mu <- exp(drop(x %*% beta))
  if (global_max(abs(mu / before - 1)) < 1e-10) break
}
estimates <- cbind(estimate = beta, error = sqrt(diag(solve(sums$info))))
print_root(list(medians, estimates))
mine$residual <- y - mu
write_rows(global_sort(mine, mine[, c("Chick", "Time")]), path[3])
