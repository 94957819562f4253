skip_if_not_installed("future")
team <- local_team(3)
future::plan(future::cluster, workers = team)
withr::defer(future::plan(future::sequential))

test_that("resolved() does not block, and other calls leave a future its value", {
  flag <- tempfile()
  slow <- future::future(c(wait_for(flag), 42), globals = list(wait_for = wait_for, flag = flag))
  expect_false(expect_silent(future::resolved(slow)))
  expect_equal(c(future::nbrOfWorkers(), future::nbrOfFreeWorkers()), c(3, 2))
  file.create(flag)
  expect_identical(team_eval(team, 1), list(1, 1, 1))
  expect_identical(parallel::clusterEvalQ(team, 2), list(2, 2, 2))
  expect_true(future::resolved(slow))
  expect_identical(future::value(slow), 42)
})

test_that("futures leave the ranks' variables and streams alone", {
  team_eval(team, c(x <- "own", set.seed(1), makeActiveBinding("now", Sys.time, globalenv())))
  state <- function() team_eval(team, list(ls(all.names = TRUE), x, .Random.seed))
  before <- state()
  x <- 5
  futures <- lapply(1:6, function(i) future::future(c(y <<- x + i, runif(1))[[1]], seed = i))
  expect_identical(future::value(futures), as.list(5 + 1:6))
  expect_identical(state(), before)
  expect_true(team_eval(team, bindingIsActive("now", globalenv()))[[1]])
})

test_that("a future's errors, output and conditions are relayed", {
  expect_error(
    future::value(future::future(stop(errorCondition("bug", class = "own")))),
    class = "own"
  )
  expect_output(future::value(future::future(cat("text"))), "^text$")
  expect_warning(future::value(future::future(warning("careful"))), "^careful$")
  expect_error(future::value(future::future(tutti::allreduce(1))), "comm_self")
  expect_in_step(team)
})

test_that("future.apply and furrr give the sequential result", {
  skip_if_not_installed("future.apply")
  draw <- function() future.apply::future_sapply(1:7, function(i) runif(1), future.seed = 1)
  on_team <- draw()
  if (requireNamespace("furrr", quietly = TRUE)) {
    expect_identical(furrr::future_map_dbl(1:7, sqrt), sqrt(1:7))
  }
  before <- future::plan(future::sequential)
  withr::defer(future::plan(before))
  expect_identical(on_team, draw())
})

test_that("a canceled future frees its rank", {
  if (!"cancel" %in% getNamespaceExports("future")) {
    return(expect_true(packageVersion("future") < "1.58"))
  }
  endless <- future::future(Sys.sleep(600))
  getExportedValue("future", "cancel")(endless)
  expect_error(future::value(endless), class = "FutureInterruptError")
  expect_in_step(team)
})
