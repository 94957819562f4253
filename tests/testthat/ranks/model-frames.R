# global_model_frame().

n <- 90
set.seed(1)
pooled_data <- data.frame(
  y = rnorm(n),
  x = sort(runif(n)),
  z = replace(rnorm(n), c(4, 50), NA),
  text = rep(c("c", "a", "b"), each = n / 3),
  code = rep(c(10, 9, 100), each = n / 3),
  f = factor(rep(c("u", "v"), n / 2), c("v", "unused", "u")),
  day = .Date(sample(50, n, TRUE)),
  flag = seq_len(n) > 80,
  count = rpois(n, 3) + 1L
)

# `...` goes to both functions.
agrees <- function(formula, ..., data = pooled_data) {
  rows <- uneven_rows(n)
  own <- if (length(rows) > 0 || me == 0) `row.names<-`(data[rows, ], NULL)
  frame <- global_model_frame(formula, own, ...)
  expected <- model.frame(formula, data, ...)
  kept <- row.names(expected) %in% rows
  matrix <- model.matrix(terms(expected), expected)
  same(terms(frame), terms(expected), deparse1(formula))
  same(row.names(frame), row.names(expected)[kept])
  same(c(model.matrix(terms(frame), frame)), c(rows_of(matrix, kept)), deparse1(formula))
  same(colnames(model.matrix(terms(frame), frame)), colnames(matrix))
  same(.getXlevels(terms(frame), frame), .getXlevels(terms(expected), expected))
  same(c(unname(model.response(frame))), c(unname(rows_of(model.response(expected), kept))))
  frame
}

case("terms mean what they do on the pooled data", {
  knots <- c(0.3, 0.6)
  formulas <- c(
    y ~ .,
    y ~ poly(x, 3) + scale(z),
    log(count) ~ splines::ns(x, knots = knots) * text,
    y ~ splines::bs(z, df = 4) + factor(code),
    y ~ cut(x, 3) + I(x - mean(x)) + rank(z),
    cbind(count, 9) ~ f + flag + as.numeric(day - min(day)) + offset(log(count)),
    ~ ifelse(flag, x, 0) + interaction(text, f, drop = TRUE) + cumsum(count) - 1,
    y ~ 1
  )
  for (formula in rep(formulas, 2)) {
    agrees(formula)
  }
})

case("a masked function is not taken for arithmetic", {
  log <- function(x) x - mean(x)
  agrees(y ~ log(x))
})

case("subset, weights and the other arguments apply to the pooled rows", {
  rows <- local_indices(n)
  own <- pooled_data[rows, ]
  compare <- function(...) {
    frame <- eval(substitute(global_model_frame(y ~ scale(x) + z + f + text, own, ...)))
    expected <- eval(substitute(model.frame(y ~ scale(x) + z + f + text, pooled_data, ...)))
    expected$text <- as.factor(expected$text)
    same(lapply(frame, c), lapply(expected[row.names(expected) %in% rows, ], c))
  }
  compare(subset = x > median(x), weights = count / sum(count))
  compare(subset = flag, drop.unused.levels = TRUE)
  compare(subset = -(1:40), offset = log(count), na.action = na.pass)
  compare(xlev = list(text = c("d", "c", "b", "a")))
  fails(global_model_frame(y ~ z, own, na.action = na.fail), "tutti_rank_error", "missing values")
  fails(global_model_frame(y ~ z, own, subset = 2:1), "tutti_rank_error", "in order")
  fails(global_model_frame(y ~ absent, own), "tutti_rank_error", "absent")
})

case("a variable beside the data counts as a column", {
  extra <- pooled_data$x[local_indices(n)]
  frame <- global_model_frame(y ~ scale(extra), pooled_data[local_indices(n), "y", drop = FALSE])
  same(c(frame[[2]]), c(scale(pooled_data$x))[local_indices(n)])
  own <- pooled_data[local_indices(n), ]
  beside <- list(x = extra)
  ones <- rep(1, nrow(own))
  frame <- global_model_frame(y ~ scale(beside$x), own, weights = ones / sum(ones), subset = NULL)
  same(c(frame[[2]]), c(scale(pooled_data$x))[local_indices(n)])
  same(model.weights(frame), ones / n)
  if (size > 1) {
    centre <- mean(own$x)
    fails(global_model_frame(y ~ I(x - centre), own), "tutti_mismatch", "`centre`")
    fails(global_model_frame(y ~ I(x / sum(ones)), own), "tutti_error", "column or a constant")
  }
})

case("the terms serve for new data", {
  terms <- terms(agrees(y ~ poly(x, 2) + scale(z)))
  agrees(terms, data = transform(pooled_data, x = x^2))
})
