team <- local_team(2)

test_that("the ranks follow the console's libraries, directory, locale and time zone", {
  facts <- quote(list(.libPaths(), getwd(), sort(c("B", "a")), format(.POSIXct(0))))
  expect_same <- function() {
    expect_identical(parallel::clusterCall(team, eval, facts), rep(list(eval(facts)), 2))
    expect_identical(team_eval(team, .quoted = facts), rep(list(eval(facts)), 2))
  }
  expect_same()
  withr::local_dir(tempdir())
  withr::local_timezone("Asia/Tokyo")
  paths <- .libPaths()
  withr::defer(.libPaths(paths))
  .libPaths(tempdir(), include.site = FALSE)
  expect_same()
  team_eval(team, setwd("/"))
  expect_identical(team_eval(team, getwd())[[2]], "/")
})

test_that("the ranks run the code that load_all() has loaded", {
  skip_if_not_installed("pkgload")
  source <- file.path(withr::local_tempdir(), "edited")
  dir.create(file.path(source, "R"), recursive = TRUE)
  writeLines(c("Package: edited", "Version: 1.0"), file.path(source, "DESCRIPTION"))
  writeLines("export(answer)", file.path(source, "NAMESPACE"))
  write_code <- function(value) {
    code <- c(
      paste("inner <- function()", value),
      "answer <- function() inner()",
      "on_team <- function(team) tutti::team_eval(team, inner())"
    )
    writeLines(code, file.path(source, "R", "code.R"))
  }
  asking <- str2lang("edited::answer()")
  write_code(1)
  withr::local_temp_libpaths()
  utils::install.packages(source, repos = NULL, type = "source", quiet = TRUE)
  expect_identical(team_eval(team, .quoted = asking), list(1, 1))
  withr::defer(pkgload::unload("edited"))
  for (value in c(2, 3)) {
    write_code(value)
    pkgload::load_all(source, export_all = FALSE, quiet = TRUE)
    expect_identical(parallel::clusterCall(team, eval(asking[[1]])), list(value, value))
    expect_identical(team_eval(team, answer()), list(value, value))
    expect_identical(asNamespace("edited")$on_team(team), list(value, value))
    expect_error(team_eval(team, inner()), "could not find")
  }
  expect_identical(spmd_eval(1, .quoted = asking), list(3))
  Sys.setFileTime(file.path(source, "R", "code.R"), Sys.time() + 5)
  expect_error(spmd_eval(1, .quoted = asking), "has changed since load_all")
})
