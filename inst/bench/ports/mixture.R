# A mixture of Gaussians with full covariances, by the EM steps of pmclust's algorithm "em". `x` is
# this rank's rows. The start has the columns of `means`, equal weights and unit covariances.
fit_mixture <- function(x, means, iterations) {
  components <- seq_len(ncol(means))
  unit <- diag(ncol(x))
  centered <- function(k) x - rep.int(means[, k], rep.int(nrow(x), ncol(x)))
  log_density <- function(k) {
    root <- chol(covariances[[k]])
    distance <- rowSums((centered(k) %*% backsolve(root, unit))^2)
    log(weights[[k]]) - sum(log(diag(root))) - (ncol(x) * log(2 * pi) + distance) / 2
  }
  expect <- function() {
    logs <- do.call(cbind, lapply(components, log_density))
    # Without this shift, all the densities of a distant row would underflow.
    highest <- logs[cbind(seq_len(nrow(x)), max.col(logs, "first"))]
    density <- exp(logs - highest)
    total <- rowSums(density)
    list(member = density / total, log_likelihood = sum(highest + log(total)))
  }

  weights <- rep(1 / ncol(means), ncol(means))
  covariances <- rep(list(unit), ncol(means))
  for (iteration in seq_len(iterations)) {
    member <- expect()$member
    totals <- allreduce(list(counts = colSums(member), sums = crossprod(member, x)))
    weights <- totals$counts / sum(totals$counts)
    means <- t(totals$sums / totals$counts)
    covariances <- allreduce(lapply(components, function(k) {
      crossprod(centered(k) * sqrt(member[, k])) / totals$counts[[k]]
    }))
  }
  list(
    weights = weights,
    means = means,
    covariances = covariances,
    log_likelihood = allreduce(expect()$log_likelihood),
    iterations = iteration
  )
}
