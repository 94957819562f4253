skip_on_cran()

test_that("one script gives the same at the console and in a launched job", {
  at_console <- said_in(run(c(rscript, manager_script(3))))
  expect_identical(
    trimws(at_console[c(1:4, length(at_console) - 2:0)]),
    paste(
      "said",
      c(
        "1 5 0 3 3 1 3 3 2 3 3",
        "0 0 0 0 0 0",
        "[2] printed",
        "Error on rank 1: bug",
        "TRUE",
        "5050",
        "FALSE FALSE FALSE"
      )
    )
  )
  expect_identical(said_in(run(c(mpiexec(4), rscript, manager_script()))), at_console)
  expect_identical(
    said_in(run(c(mpiexec(4), rscript, manager_script()), nodes(c(0, 0, 1, 1)))),
    at_console
  )
})

test_that("the job's status is the manager's, whatever its ranks are doing", {
  endings <- list(
    `0` = NULL,
    `0` = quote(finalize()),
    `1` = quote(stop("broken")),
    `7` = quote(quit(status = 7))
  )
  for (i in seq_along(endings)) {
    ended <- job(3, {
      team <- start_team()
      team_eval(team, Sys.sleep(600), .wait = FALSE)
      .(endings[[i]])
    })
    expect_identical(ended$status, as.integer(names(endings)[[i]]))
  }
  deaf <- job(2, {
    team_eval(start_team(), system("sleep 20"), .wait = FALSE)
    Sys.sleep(0.5)
    quit(status = 7)
  })
  expect_identical(deaf$status, 7L)
  expect_match(deaf$output, "ranks of its team are busy")
})

test_that("a manager starts no process, and its idle ranks sleep", {
  expect_success_of(job(3, {
    team <- start_team()
    seconds <- function() unlist(team_eval(team, sum(proc.time()[1:2])))
    before <- seconds()
    Sys.sleep(2)
    stopifnot(seconds() - before < 0.2, !isNamespaceLoaded("processx"))
  }))
})

test_that("start_team() on some ranks only is an error", {
  expect_failure_of(job(2, if (is_root()) start_team()), "start_team\\(\\) cannot complete")
  expect_failure_of(job(2, on_root(start_team())), "cannot run inside another call")
})
