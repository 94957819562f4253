# Whole programs on each rank's `n` rows. Each is written once around its exchanges, which the
# contenders make in their own best way: pbdMPI packs what belongs together into one typed call.

irls <- function(exchange) {
  bquote({
    beta <- numeric(ncol(rows))
    for (iteration in 1:4) {
      p <- plogis(drop(rows %*% beta))
      info <- crossprod(rows * sqrt(p * (1 - p)))
      score <- crossprod(rows, outcome - p)
      sums <- .(exchange(
        tutti = allreduce(list(info = info, score = score)),
        pbdMPI = {
          all <- typed_allreduce(c(info, score), length(info) + length(score))
          first <- seq_along(info)
          list(info = `dim<-`(all[first], dim(info)), score = all[-first])
        },
        pbdMPI = list(
          info = `dim<-`(typed_allreduce(info, length(info)), dim(info)),
          score = typed_allreduce(score, length(score))
        )
      ))
      root <- chol(sums$info)
      beta <- beta + drop(backsolve(root, backsolve(root, sums$score, transpose = TRUE)))
    }
    beta
  })
}

kmeans <- function(exchange) {
  bquote({
    centers <- diag(8, 10)[1:8, ] / 8
    for (iteration in 1:20) {
      closeness <- tcrossprod(rows, centers) - rep(rowSums(centers^2) / 2, each = n)
      own <- unname(rowsum(cbind(rows, 1), max.col(closeness, "first")))
      totals <- .(exchange(
        tutti = allreduce(own),
        pbdMPI = `dim<-`(typed_allreduce(own, length(own)), dim(own))
      ))
      centers <- totals[, 1:10] / totals[, 11]
    }
    centers
  })
}

# Solves a dense system of which each rank has `n` rows.
conjugate_gradient <- function(exchange) {
  dot <- function(a, b) {
    exchange(
      tutti = allreduce(sum(.(a) * .(b))),
      pbdMPI = typed_allreduce(sum(.(a) * .(b)), 1L)
    )
  }
  bquote({
    solution <- numeric(n)
    direction <- residual <- outcome
    norm <- .(dot(quote(residual), quote(residual)))
    for (iteration in 1:20) {
      whole <- .(exchange(
        tutti = allgather(direction),
        pbdMPI = typed_allgather(direction, n)
      ))
      image <- drop(rows %*% whole)
      step <- norm / .(dot(quote(direction), quote(image)))
      solution <- solution + step * direction
      residual <- residual - step * image
      before <- norm
      norm <- .(dot(quote(residual), quote(residual)))
      direction <- residual + norm / before * direction
    }
    solution
  })
}

# The program's total time, and its time in the exchanges.
program <- function(name, n, write, rows) {
  rows <- substitute(rows)
  for_each(part = c("total", "communication"), function(part) {
    version <- function(contender, choice = 1) {
      write(function(...) {
        ways <- as.list(do.call(bquote, list(substitute(list(...)), parent.frame())))
        own <- ways[names(ways) == contender]
        way <- own[[min(choice, length(own))]]
        if (part == "total") way else call("talk", way)
      })
    }
    cell(
      paste0(name, ", ", part),
      n,
      setup = {
        rows <- .(rows)
        outcome <- as.double(runif(n) < 0.5)
      },
      tutti = .(version("tutti")),
      pbdMPI = either(..(unique(lapply(1:2, version, contender = "pbdMPI")))),
      target = if (part == "total") 1 else 3
    )
  })
}

c(
  program("IRLS, 20 columns", 2003, irls, matrix(rnorm(20 * n), n)),
  program("IRLS, 500 columns", 2003, irls, matrix(rnorm(500 * n), n)),
  program("k-means", 2003, kmeans, matrix(rnorm(10 * n), n)),
  program("conjugate gradient", 251, conjugate_gradient, {
    0.99^abs(outer(shard_of(size * n), seq_len(size * n), `-`))
  })
)
