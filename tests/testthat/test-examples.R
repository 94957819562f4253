# Runs an example, and returns what `result` is at its end.
example_result <- function(name, n, result, launcher = if (n > 1) mpiexec(n)) {
  folder <- tempfile("example")
  dir.create(folder)
  script <- script_of(bquote({
    source(.(example_file(name)))
    result <- .(substitute(result))
    if (is_root()) saveRDS(result, "result.rds")
  }))
  expect_success_of(run(c(launcher, rscript, script), wd = folder))
  readRDS(file.path(folder, "result.rds"))
}

serial_bootstrap <- function() {
  withr::local_seed(1, .rng_kind = "L'Ecuyer-CMRG")
  first <- .Random.seed
  vapply(
    1:200,
    function(i) {
      assign(".Random.seed", tutti:::task_stream(first, i), globalenv())
      coef(lm(dist ~ speed, cars[sample(nrow(cars), replace = TRUE), ]))[["speed"]]
    },
    0
  )
}

for (n in c(1, 3)) {
  test_that(paste("the examples give their serial answers on", n, "ranks"), {
    skip_on_cran()
    expect_identical(example_result("column-maxima.R", n, maxima), apply(volcano, 2, max))
    lloyd <- kmeans(iris[1:4], iris[c(1, 51, 101), 1:4], algorithm = "Lloyd")
    expect_equal(example_result("kmeans.R", n, centers), lloyd$centers, ignore_attr = TRUE)
    expect_equal(
      example_result("sharded-csv.R", n, beta),
      coef(lm(weight ~ poly(Time, 2) + factor(Diet), ChickWeight))
    )
    expect_equal(example_result("pca.R", n, deviations), prcomp(USArrests)$sdev)
    expect_identical(example_result("bootstrap.R", n, slopes), serial_bootstrap())
    monthly <- aggregate(airquality[c("Ozone", "Temp")], airquality["Month"], mean, na.rm = TRUE)
    expect_equal(example_result("group-by.R", n, monthly), monthly)
    expect_identical(
      example_result("sample-sort.R", n, allgather(sorted)),
      sort(as.vector(treering))
    )
    expect_equal(example_result("tempering.R", n, right_mode), 0.7, tolerance = 0.1)
  })
}

for (n in c(1, 3, 4, 5)) {
  test_that(paste("the whole analysis is base R's on", n, "ranks", if (n == 5) "of two hosts"), {
    skip_on_cran()
    skip_if_not_installed("data.table")
    launcher <- if (n == 5) {
      on_hosts(c(0, 1, 0, 1, 1))
    } else if (n > 1) {
      mpiexec(n)
    }
    result <- example_result("analysis.R", n, list(medians, estimates, read.csv(path[3])), launcher)
    chicks <- transform(as.data.frame(ChickWeight), Chick = as.integer(as.character(Chick)))
    fit <- glm(weight ~ factor(Diet) + splines::ns(Time, 3), poisson, chicks, epsilon = 1e-13)
    expect_identical(result[[1]]$median, as.vector(tapply(chicks$weight, chicks$Diet, median)))
    expect_equal(result[[2]], coef(summary(fit))[, 1:2], ignore_attr = TRUE, tolerance = 1e-6)
    expect_equal(
      result[[3]]$residual,
      unname(residuals(fit, "response"))[order(chicks$Chick, chicks$Time)]
    )
  })
}
