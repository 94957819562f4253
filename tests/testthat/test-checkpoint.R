stored <- function(format = 1) {
  copy <- tempfile()
  utils::untar(test_path("stored", sprintf("format-%s.tar.gz", format)), exdir = copy)
  copy
}

test_that("a checkpoint of format 1 opens whole", {
  withr::local_preserve_seed()
  states <- resume(stored(), all = TRUE)
  expect_identical(
    states,
    lapply(0:1, function(rank) list(rank = rank, rows = head(iris), text = "caf\u00e9"))
  )
  drawn <- runif(1)
  set_rank_seed(1, 0)
  expect_identical(drawn, runif(1))
  RNGkind("default")
})

test_that("finished tasks of format 1 are not run again", {
  expect_message(results <- spmd_lapply(1:3, stop, .checkpoint = stored()), "Restored 3 of 3")
  expect_identical(results, list(1, 4, 9))
})

test_that("so are those of an expression", {
  x <- expression(1 + 1, 2 * 3)
  folder <- stored("1-expression")
  expect_message(results <- spmd_lapply(x, stop, .checkpoint = folder), "Restored 2 of 2")
  expect_identical(results, list(2, 6))
})

test_that("a loop of format 2 is known again", {
  loop <- function(k) {
    x <- list(1L, "caf\u00e9", head(iris))
    spmd_lapply(x, function(x, k) k * NROW(x), k = k, .checkpoint = stored(2))
  }
  expect_message(results <- loop(2), "Restored 3 of 3")
  expect_identical(results, list(2, 2, 12))
  expect_error(loop(3), "other arguments", class = "tutti_bad_argument")
})

test_that("a newer format is refused, and left alone", {
  folder <- stored()
  manifest <- file.path(folder, "tutti-version-000000001", "manifest.tutti")
  writeLines(sub("format 1", "format 2", readLines(manifest)), manifest)
  expect_error(resume(folder, 0), "format 2.*Upgrade tutti", class = "tutti_error")
  expect_error(checkpoint(1, folder, keep = 1), "format 2", class = "tutti_error")
  expect_true(file.exists(manifest))
})

test_that("a full disk or a read-only folder on one rank fails all ranks and loses nothing", {
  folder <- tempfile()
  dir.create(folder)
  failures <- job(3, launcher = on_hosts(c(0, 0, 1)), {
    attempt <- function(state, folder) {
      error <- tryCatch(checkpoint(state, folder), tutti_rank_error = conditionMessage)
      cat(paste(error, "Kept:", resume(folder), length(list.files(folder)), "\n"))
    }
    checkpoint("first", .(folder))
    if (comm_rank() == 2) {
      system(paste("mount --bind -o ro", .(folder), .(folder)))
    }
    attempt("second", .(folder))
    if (comm_rank() < 2) {
      pair <- comm_within()
      on_root(system(paste("mount -t tmpfs -o size=1m tmpfs", .(folder))), comm = pair)
      checkpoint("small", .(folder), comm = pair)
      error <- tryCatch(
        checkpoint(numeric(1e6 * comm_rank()), .(folder), comm = pair),
        tutti_rank_error = conditionMessage
      )
      cat(paste(error, "Kept:", resume(.(folder), comm = pair), "\n"))
    }
  })
  expect_identical(
    times_in(failures, "rank 2: Cannot create [^\n]*Read-only file system. Kept: first"),
    3L
  )
  expect_identical(
    times_in(failures, "rank 1: Cannot write [^\n]*No space left on device. Kept: small"),
    2L
  )
})

test_that("a live job keeps its folder, and a killed one does not", {
  folder <- tempfile()
  second <- script_of(quote(cat(tryCatch(checkpoint(2, .(folder)), error = conditionMessage))))
  first <- job(1, launcher = NULL, {
    checkpoint(1, .(folder))
    system2(.(rscript), .(second))
    tools::pskill(Sys.getpid(), tools::SIGKILL)
  })
  expect_match(first$output, "Another job.* is writing")
  expect_identical(run(c(rscript, second))$output, "2")
})
