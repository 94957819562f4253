team <- local_team(3)

test_that("data stays on the ranks between calls", {
  expect_invisible(team_eval(team, scaled <- cars$mpg * k, k = 2, .scatter = list(cars = mtcars)))
  expect_identical(team_eval(team, allgather(scaled), .ranks = 2), list(2 * mtcars$mpg))
  expect_identical(team_eval(team, if (is_root()) "only"), list("only", NULL, NULL))
  big <- sqrt(1:1e6)
  expect_identical(team_eval(team, big, big = big), rep(list(big), 3))
  expect_identical(unique(team_eval(team, .libPaths())), list(.libPaths()))
  expect_identical(team_eval(team, Sys.getenv("TUTTI_TEAM_SECRET"))[[1]], "")
  expect_false(mpi_info()$started)
  expect_output(print(team), "A team of 3 ranks on 1 node")
})

test_that("output, messages and warnings come back labelled, as they happen", {
  expect_output(
    team_eval(team, if (comm_rank() == 1) cat("one\ntwo")),
    "^\\[1\\] one\n\\[1\\] two$"
  )
  expect_warning(team_eval(team, if (comm_rank() == 2) warning("careful")), "^\\[2\\] careful")
  flag <- tempfile()
  withCallingHandlers(
    team_eval(team, flag = flag, {
      if (comm_rank() == 1) {
        message("waiting")
      }
      while (!file.exists(flag)) {
        Sys.sleep(0.01)
      }
    }),
    message = function(message) {
      writeLines(conditionMessage(message), flag)
      invokeRestart("muffleMessage")
    }
  )
  expect_identical(readLines(flag)[1], "[1] waiting")
})

test_that("an error is one condition, and the team lives on", {
  team_eval(team, {
    inner <- function() stop("broken")
    outer <- function() inner()
  })
  error <- expect_error(
    team_eval(team, if (is_root()) barrier() else outer()),
    "ranks 1, 2: broken",
    class = "tutti_rank_error"
  )
  expect_identical(
    error$tracebacks,
    list(
      `1` = c("outer()", "inner()", "stop(\"broken\")"),
      `2` = c("outer()", "inner()", "stop(\"broken\")")
    )
  )
  expect_error(team_eval(team, allreduce(seq_len(comm_rank()))), class = "tutti_mismatch")
  expect_error(team_eval(team, 1, .scatter = list(f = sum)), "must be a vector")
  expect_identical(team_eval(team, allreduce(is.function(outer)))[[1]], 3L)
})

test_that("an interrupt is safe while a rank is sending messages", {
  for (trial in 1:10) {
    seen <- 0
    # Outermost, as a handler that is running sees only the handlers around it.
    tryCatch(
      suppressMessages(withCallingHandlers(
        team_eval(
          team,
          repeat {
            message("again")
          }
        ),
        message = function(message) {
          if ((seen <<- seen + 1) == 20) tools::pskill(Sys.getpid(), tools::SIGINT)
        }
      )),
      interrupt = identity
    )
    expect_identical(suppressMessages(team_eval(team, allreduce(1L)))[[1]], 3L)
  }
})

test_that("a value that cannot travel is an error, and the team lives on", {
  deep <- Reduce(function(inner, i) list(inner), 1:1e5, NULL)
  expect_error(team_eval(team, NULL, deep = deep), "nested too deeply", class = "tutti_error")
  expect_error(
    suppressMessages(team_eval(
      team,
      Reduce(function(inner, i) list(inner), 1:1e5, NULL),
      .ranks = 1
    )),
    "rank 1.*nested too deeply",
    class = "tutti_rank_error"
  )
  expect_identical(team_eval(team, allreduce(1L))[[1]], length(team))
})

test_that("stopping is clean, and harmless twice", {
  small <- start_team(1)
  pid <- team_eval(small, Sys.getpid())[[1]]
  parallel::stopCluster(small)
  stop_team(small)
  expect_false(is_running(pid))
  expect_identical(small[[1]]$link$process$get_exit_status(), 0L)
  expect_error(team_eval(small, 1), "has stopped")
  expect_identical(spmd_eval(2, allreduce(x), x = 2), list(4, 4))
})

test_that("a dead rank quotes the launcher", {
  expect_error(
    spmd_eval(2, if (!is_root()) base::quit()),
    "rank has died.*rank 1",
    class = "tutti_rank_error"
  )
  expect_error(
    spmd_eval(2, if (is_root()) barrier() else tools::pskill(Sys.getpid(), 9)),
    "rank has died.*launcher said.*[Ss]ignal 9"
  )
})

test_that("no rank outlives a console that is killed", {
  pids <- tempfile()
  job(1, launcher = NULL, {
    team <- start_team(3)
    saveRDS(unlist(team_eval(team, Sys.getpid())), .(pids))
    team_eval(team, console = Sys.getpid(), {
      if (is_root()) {
        tools::pskill(console, tools::SIGKILL)
      }
      Sys.sleep(600)
    })
  })
  expect_true(eventually(!any(is_running(readRDS(pids)))))
})

test_that("Ctrl-C in a terminal returns the prompt, and says what became of the data", {
  console <- processx::process$new(
    file.path(R.home("bin"), "R"),
    c("--quiet", "--no-save", "--no-readline"),
    pty = TRUE
  )
  withr::defer(console$kill())
  screen <- ""
  shows <- function(pattern, seconds = 20) {
    eventually(grepl(pattern, screen <<- paste0(screen, console$read_output())), seconds)
  }
  type <- function(line) console$write_input(paste0(line, "\n"))
  type("library(tutti); team <- start_team(3); team_eval(team, kept <- 14)")
  type(
    "team_eval(team, { message('busy ', comm_rank()); if (is_root()) barrier() else repeat NULL })"
  )
  expect_true(shows("(busy \\d.*){3}"))
  console$write_input("\003")
  expect_true(shows("has kept its data.*> $", 2))
  type("team_eval(team, allreduce(kept))[[1]]")
  expect_true(shows("\\[1\\] 42"))
  type(
    "team_eval(team, if (is_root()) suspendInterrupts(c(message('deaf'), system('sleep 3'))))"
  )
  expect_true(shows("\\[0\\] deaf"))
  console$write_input("\003")
  expect_true(shows("did not stop, so the team is not back in step.*> $", 2))
  type("team_eval(team, allreduce(kept) + 1)[[1]]")
  expect_true(shows("\\[1\\] 43"))
  for (waiting in c(
    "await(team_eval(team, c(message('endless'), Sys.sleep(600)), .wait = FALSE))",
    "parallel::clusterEvalQ(team, c(message('endless'), Sys.sleep(600)))"
  )) {
    screen <- ""
    type(waiting)
    expect_true(shows("\\[0\\] endless"))
    console$write_input("\003")
    expect_true(shows("has kept its data.*> $", 2))
    type("parallel::clusterEvalQ(team, allreduce(kept) + 2)[[3]]")
    expect_true(shows("\\[1\\] 44"))
  }
})

test_that("starting a team draws no random number, and a deadlock costs it nothing", {
  withr::local_seed(1)
  before <- .Random.seed
  stop_team(start_team(1))
  expect_identical(.Random.seed, before)
  expect_error(team_eval(team, if (is_root()) sendrecv(NULL, NA, 1)), class = "tutti_mismatch")
  expect_identical(team_eval(team, allreduce(1L))[[1]], 3L)
})

test_that("variables go under their own names, and an expression may be stored", {
  f <- global(function(x) x + comm_rank())
  k <- 10
  expect_identical(team_eval(team, f(k), f, k), list(10, 11, 12))
  stored <- quote(f(j))
  j <- 1
  expect_identical(team_eval(team, j, .quoted = stored), list(1, 2, 3))
  expect_identical(team_eval(team, .quoted = parse(text = "a <- 2; a^2"), .ranks = 1), list(4))
  expect_identical(spmd_eval(1, k, .quoted = quote(k + 1)), list(11))
  expect_identical(team_eval(team, exists("none"), none = NULL)[[3]], TRUE)
  expect_error(team_eval(team, 1, k + 1), "must have a name or be a variable, but one is `k \\+ 1`")
})

test_that("what a rank lacks and the console has comes with its cure", {
  unsent <- 1
  expect_error(team_eval(team, unsent), "team_eval(team, <code>, unsent)", fixed = TRUE)
  expect_error(team_eval(team, test_that()), "team_eval(team, library(testthat))", fixed = TRUE)
  expect_error(team_eval(team, nowhere), "'nowhere' not found$")
})

test_that("part of a team is refused where all ranks would act", {
  expect_error(team_eval(team[2], x <- 1), "must be the whole team", class = "tutti_bad_argument")
  expect_error(stop_team(team[3]), "not rank 2")
  expect_in_step(team)
})

test_that("requests run in order while the console does other things", {
  flag <- tempfile()
  ended <- tempfile()
  first <- team_eval(team, wait_for(flag), wait_for, flag, .wait = FALSE)
  big <- sqrt(1:3e5)
  later <- lapply(1:5, function(i) team_eval(team, allreduce(big[i]), i, big, .wait = FALSE))
  failing <- team_eval(team, if (is_root()) stop("late") else warning("held"), .wait = FALSE)
  last <- team_eval(team, if (is_root()) file.create(ended), ended, .wait = FALSE)
  expect_identical(is_ready(list(first, last)), c(FALSE, FALSE))
  expect_output(print(first), "team_eval(), running", fixed = TRUE)
  file.create(flag)
  expect_true(eventually(file.exists(ended)))
  expect_silent(team_eval(team, NULL))
  expect_equal(await(rev(later)), lapply(3 * sqrt(5:1), function(x) list(x, x, x)))
  expect_length(capture_warnings(expect_error(await(failing), "rank 0: late")), 2)
  expect_error(await(failing), "rank 0: late")
  expect_true(is_ready(first))
})

test_that("leaving one call cancels no other", {
  flag <- tempfile()
  request <- team_eval(team, c(message("begun"), wait_for(flag), 7), wait_for, flag, .wait = FALSE)
  expect_match(tryCatch(await(request), message = conditionMessage), "begun")
  file.create(flag)
  expect_message(
    tryCatch(team_eval(team, c(warning("leave"), Sys.sleep(600))), warning = identity),
    "kept its data"
  )
  expect_identical(suppressMessages(await(request)), list(7, 7, 7))
})

test_that("no mistake costs the team its data", {
  team_eval(team, kept <- 1L)
  mistakes <- expression(
    `cannot run on a rank` = browser(),
    `stop_team` = if (is_root()) quit(),
    `cannot finalize` = finalize(),
    `top level` = if (is_root()) barrier() else invokeRestart("abort"),
    `nested too deeply|stack` = (function(f) f(f))(function(f) f(f)),
    `time limit` = {
      setTimeLimit(elapsed = 0.05, transient = TRUE)
      repeat {
        NULL
      }
    }
  )
  for (name in names(mistakes)) {
    expect_error(team_eval(team, .quoted = mistakes[[name]]), name)
    expect_identical(team_eval(team, allreduce(kept))[[2]], 3L)
  }
})

test_that("messages name none of the package's inner functions", {
  team_eval(team, fit <- function(x) global_quantile(together(sqrt(x)), 0.5))
  error <- expect_error(team_eval(team, fit("a")), "non-numeric")
  expect_match(error$message, "Calls: fit -> global_quantile -> together$")
  error <- expect_error(team_eval(team, fit(list())))
  inner <- setdiff(ls(asNamespace("tutti")), getNamespaceExports("tutti"))
  expect_identical(intersect(sub("\\(.*", "", unlist(error$tracebacks)), inner), character())
  warning <- expect_warning(team_eval(team, if (is_root()) warning("top")))
  expect_null(conditionCall(warning))
})

test_that("a progress bar shows as it moves", {
  log <- tempfile()
  withr::with_output_sink(log, {
    team_eval(
      team,
      log = log,
      if (comm_rank() == 1) {
        bar <- txtProgressBar(style = 3, width = 10)
        for (step in c(30, 60)) {
          setTxtProgressBar(bar, step / 100)
          while (!any(grepl(paste0(step, "%"), suppressWarnings(readLines(log))))) {
            Sys.sleep(0.01)
          }
        }
        close(bar)
      }
    )
  })
  expect_match(readChar(log, 1000), "\\[1\\] [^\r]*30%\r.*\\[1\\] [^\r]*60%\n$")
  expect_output(
    team_eval(team, if (is_root()) invisible(c(cat("a"), Sys.sleep(0.4), system("echo b")))),
    "^\\[0\\] ab$"
  )
})

test_that("a rank's plots are drawn at the console", {
  withr::local_dir(withr::local_tempdir())
  draw <- function(code) {
    folder <- withr::local_tempdir()
    withr::with_postscript(file.path(folder, "%d.ps"), onefile = FALSE, code)
    lapply(list.files(folder, full.names = TRUE), function(file) {
      grep("^%%| cl$", readLines(file), invert = TRUE, value = TRUE)
    })
  }
  pictures <- quote({
    plot(1:3, main = "first")
    grid::grid.newpage()
    grid::grid.text("second")
    graphics::plot(4:1, main = "third")
  })
  expected <- draw(eval(pictures))
  expect_length(expected, 3)
  expect_identical(draw(team_eval(team, if (is_root()) eval(pictures), pictures)), expected)
  in_steps <- draw({
    team_eval(team, if (is_root()) c(par(mfrow = 1:2), plot(4:1)))
    team_eval(team, if (is_root()) abline(h = 2))
  })
  expect_identical(in_steps[2], draw(c(par(mfrow = 1:2), plot(4:1), abline(h = 2))))
  expect_identical(draw(team_eval(team, if (is_root()) c(plot(1), dev.off()))), draw(plot(1)))
  warnings <- capture_warnings(draw(team_eval(team, if (is_root()) plot(1, main = "\u03a9"))))
  expect_false(any(startsWith(warnings, "[0]")))
  expect_identical(draw(team_eval(team, par(mar = c(2, 2, 2, 2)))), draw(NULL))
  expect_identical(list.files(), character())
  skip_if_not_installed("knitr")
  text <- c("```{r}", "team_eval(team, if (comm_rank() > 0) hist(seq_len(9 * comm_rank())))", "```")
  knitr::knit(text = text, envir = environment(), quiet = TRUE)
  expect_length(list.files("figure"), 2)
})

test_that("a killed rank shows in print()", {
  doomed <- start_team(2)
  tools::pskill(team_eval(doomed, Sys.getpid())[[2]], tools::SIGKILL)
  expect_true(eventually(any(grepl("rank has died", capture.output(print(doomed))))))
  expect_error(team_eval(doomed, 1), "rank has died")
})

test_that("forks of the console and of a rank work", {
  stop_team(start_team(1))
  forks <- quote(unlist(parallel::mclapply(1:2, function(i) i + 0 * gc()[[1]], mc.cores = 2)))
  expect_identical(eval(forks), c(1, 2))
  expect_identical(team_eval(team, .quoted = forks)[[2]], c(1, 2))
})

test_that("slips in the arguments are refused", {
  expect_error(team_eval(team, 1, .rank = 0), "Write `.ranks` in full")
  expect_error(team_eval(team, .quoted = "1 + 1"), "must be an expression")
  expect_error(team_eval(team, m, m = 2, .scatter = list(m = 1:3)), "`m` is given twice")
})

test_that("testthat's conditions on a rank are errors with their text", {
  expect_error(team_eval(team, testthat::fail("wrong value")), "wrong value")
  expect_error(team_eval(team, if (is_root()) testthat::skip("no data")), "no data")
})

test_that("stopping tells of requests that were never awaited", {
  brief <- start_team(1)
  team_eval(brief, stop("unseen"), .wait = FALSE)
  team_eval(brief, NULL)
  team_eval(brief, Sys.sleep(600), .wait = FALSE)
  told <- capture_messages(stop_team(brief))
  expect_match(paste(told, collapse = ""), "has failed:.*unseen.*is unfinished")
})

test_that("is_ready() returns while a rank prints without end", {
  flag <- tempfile()
  request <- team_eval(
    team,
    while (!file.exists(flag)) {
      cat("more\n")
    },
    flag,
    .wait = FALSE
  )
  withr::with_output_sink(nullfile(), {
    Sys.sleep(0.2)
    expect_false(is_ready(request))
    file.create(flag)
    expect_identical(await(request), list(NULL, NULL, NULL))
  })
})
