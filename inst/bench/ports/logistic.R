# Logistic regression by kazaam's method: conjugate gradients from zero on the mean log loss, with
# optim()'s numerical gradient. `x` and `y` are this rank's rows. Every rank gets the same loss, so
# all take the same steps.
fit_logistic <- function(x, y, iterations) {
  n <- allreduce(nrow(x))
  inverse_logit <- binomial()$linkinv
  loss <- function(beta) {
    p <- inverse_logit(x %*% beta)
    -allreduce(sum(y * log(p) + (1 - y) * log(1 - p))) / n
  }
  optim(numeric(ncol(x)), loss, method = "CG", control = list(maxit = iterations))
}
