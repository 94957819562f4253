team <- local_team(3)

test_that("a team is a parallel cluster", {
  offset <- 10
  parallel::clusterExport(team, "offset", environment())
  expect_identical(parallel::clusterEvalQ(team, allreduce(offset)), list(30, 30, 30))
  expect_identical(parallel::parLapply(team, 1:7, sqrt), lapply(1:7, sqrt))
  expect_error(parallel::parLapply(team, list(1, "a"), sqrt), "non-numeric")
  nap <- function(seconds) c(Sys.sleep(seconds), comm_rank())
  environment(nap) <- globalenv()
  workers <- unlist(parallel::parLapplyLB(team, c(1.5, rep(0, 20)), nap, chunk.size = 1))
  expect_identical(which(workers == 0), 1L)
  skip_if_not_installed("doParallel")
  doParallel::registerDoParallel(team)
  withr::defer(foreach::registerDoSEQ())
  expect_identical(foreach::`%dopar%`(foreach::foreach(i = 1:4, .combine = c), i^2), (1:4)^2)
})

test_that("an error comes back as itself while the other ranks are in a collective", {
  for (failing in 0:2) {
    work <- global(function(failing) if (comm_rank() == failing) stop("bug") else allreduce(1))
    expect_error(parallel::clusterCall(team, work, failing), "first error: bug$")
    expect_in_step(team)
  }
  expect_error(parallel::clusterEvalQ(team, allreduce(if (is_root()) 1 else stop("bug"))), "bug")
  expect_in_step(team)
})

test_that("a call that waits for ranks that make none is an error", {
  expect_error(
    parallel::clusterEvalQ(team[1:2], allreduce(1)),
    "allreduce() waited for",
    fixed = TRUE
  )
  expect_error(parallel::clusterApplyLB(team, 1:4, global(function(i) allreduce(i))), "waited for")
  expect_error(
    parallel::clusterEvalQ(team, if (is_root()) sendrecv(NULL, NA, 1)),
    "waits in sendrecv"
  )
  expect_in_step(team)
})

test_that("part of a team may use a communicator of its own", {
  team_eval(team, half <- comm_split(comm_rank() < 2))
  totals <- parallel::clusterEvalQ(
    team[1:2],
    c(Sys.sleep(comm_rank() / 4), allreduce(1, comm = half))
  )
  expect_identical(totals, list(2, 2))
})

test_that("a pending answer is neither lost nor taken by another call", {
  send_call <- getFromNamespace("sendCall", "parallel")
  receive <- getFromNamespace("recvResult", "parallel")
  send_call(team[[1]], sqrt, list(4))
  send_call(team[[1]], sqrt, list(9))
  expect_identical(team_eval(team, 1), list(1, 1, 1))
  expect_identical(parallel::parSapplyLB(team, 1:2, `-`), -(1:2))
  expect_identical(c(receive(team[[1]]), receive(team[[1]])), c(2, 3))
  expect_error(receive(team[[1]]), "No answer is due from rank 0")
  deep <- Reduce(function(inner, i) list(inner), 1:1e5, NULL)
  expect_error(parallel::clusterApply(team, list("stale", deep), identity), "nested too deeply")
  expect_identical(parallel::clusterApply(team[c(1, 1)], 1:2, identity), list(1L, 2L))
})

test_that("snow's functions and doSNOW work", {
  skip_if_not_installed("doSNOW")
  expect_identical(snow::clusterApplyLB(team, 1:7, sqrt), lapply(1:7, sqrt))
  expect_identical(snow::parApply(team, matrix(1:6, 3), 1, sum), c(5L, 7L, 9L))
  expect_identical(snow::clusterEvalQ(team, allreduce(1L)), list(3L, 3L, 3L))
  expect_error(snow::clusterCall(team, stop, "bug"), "first error: bug")
  doSNOW::registerDoSNOW(team)
  withr::defer(foreach::registerDoSEQ())
  expect_identical(foreach::`%dopar%`(foreach::foreach(i = 1:9, .combine = c), i^2), (1:9)^2)
  small <- start_team(1)
  snow::stopCluster(small)
  expect_output(print(small), "stopped")
})

test_that("foreach reports a task's own error, and pairs no task with a later one", {
  skip_if_not_installed("doParallel")
  doParallel::registerDoParallel(team)
  withr::defer(foreach::registerDoSEQ())
  loop <- function(n, ...) {
    eval(
      bquote(
        foreach::`%dopar%`(
          foreach::foreach(i = seq_len(.(n)), ..(list(...))),
          if (i == 2) stop("real cause") else allreduce(i)
        ),
        splice = TRUE
      ),
      globalenv()
    )
  }
  expect_error(loop(3), "real cause")
  expect_identical(loop(4, .errorhandling = "remove"), list())
  expect_in_step(team)
})
