new_folder <- function() bcast(file.path(arguments[[1]], basename(tempfile("caf\u00e9 [1]* "))))

case("print_ranks() and cat_ranks() print whole blocks in order", {
  printed <- utils::capture.output({
    print_ranks(me)
    cat_ranks(if (me == last) "one\ntwo")
    cat_root(allreduce(1), "\n", sep = "")
  })
  blocks <- c(
    rbind(sprintf("[rank %d]", ranks), paste("[1]", ranks)),
    sprintf("[rank %d]", last),
    "one",
    "two",
    size
  )
  same(printed, if (me == 0) blocks else character())
})

case("set_rank_seed() gives distinct, repeatable streams", {
  draw <- function(...) {
    set_rank_seed(7, ...)
    runif(1)
  }
  draws <- allgather(draw())
  same(draws, vapply(ranks, draw, 0))
  same(anyDuplicated(draws), 0L)
  RNGkind("default")
})

case("spmd_lapply() is lapply() over the root's X", {
  for (x in list(
    c(a = 1, b = 2),
    list(),
    list(NULL, 1),
    mtcars,
    factor(1:3),
    as.Date("2020-01-01"),
    1:3000
  )) {
    same(
      spmd_lapply(on(0, x), function(x, extra) if (length(x)) list(x, extra), extra = 2),
      lapply(x, function(x) if (length(x)) list(x, 2))
    )
  }
  same(spmd_lapply(4, "sqrt"), list(2))
  nested <- function(i) spmd_lapply(1:3, `+`, i, comm = comm_self())
  same(spmd_lapply(1:2, nested, comm = comm_self()), list(as.list(2:4), as.list(3:5)))
  same(
    sort(unique(unlist(spmd_lapply(seq_len(4 * size), function(i) c(Sys.sleep(0.05), me))))),
    ranks
  )
})

case("tasks have their own random streams", {
  before <- .Random.seed
  draws <- spmd_lapply(1:20, function(i) rnorm(1), .seed = 3)
  same(.Random.seed, before)
  same(draws, spmd_lapply(1:20, function(i) rnorm(1), .seed = 3, comm = comm_self()))
  same(anyDuplicated(draws), 0L)
  unseeded <- spmd_lapply(1:5, function(i) runif(1))
  same(identical(.Random.seed, before), me != 0)
  same(identical(unseeded, spmd_lapply(1:5, function(i) runif(1))), FALSE)
})

case("a failed task is named, and finished ones are kept", {
  folder <- new_folder()
  x <- stats::setNames(1:12, month.abb)
  runs <- 0
  task <- function(i, fail) {
    runs <<- runs + 1
    if (i == fail) stop("unlucky") else c(i, runif(1))
  }
  error <- fails(
    spmd_lapply(x, task, 9, .seed = 1, .checkpoint = folder),
    "tutti_rank_error",
    "Task 9 \\(\"Sep\"\\) failed: unlucky"
  )
  same(error$task, 9L)
  resumed <- spmd_lapply(x, task, 0, .checkpoint = folder)
  same(allreduce(runs), 13)
  same(resumed, spmd_lapply(x, task, 0, .seed = 1))
  fails(spmd_lapply(1:12, task, .checkpoint = folder), "tutti_bad_argument", "another `X`")
  fails(spmd_lapply(x, task, .seed = 2, .checkpoint = folder), "tutti_bad_argument", "`.seed = 1`")
  on_root(writeBin(raw(9), list.files(folder, "^results", full.names = TRUE)[1]))
  same(suppressMessages(spmd_lapply(x, task, 0, .checkpoint = folder)), resumed)
  fails(spmd_lapply(1, function(i) barrier()), "tutti_rank_error", "inside spmd_lapply.*comm_self")
})

case("progress reads well in a log", {
  lines <- utils::capture.output(
    type = "message",
    invisible(spmd_lapply(1:50, function(i) Sys.sleep(0.002), .progress = TRUE))
  )
  same(length(lines) %in% if (me == 0) 1:10 else 0, TRUE)
  same(all(grepl("^\\[[# ]{20}\\] +\\d+%  \\d+ of 50 tasks, [a-z0-9 ]+$", lines)), TRUE)
  if (me == 0) same(grepl("100%", lines[length(lines)]), TRUE)
})

case("a checkpoint brings back the state and the random stream", {
  folder <- new_folder()
  same(list(resume(folder, "fresh"), checkpoint_version(folder)), list("fresh", 0L))
  on_root(dir.create(file.path(folder, "tutti-version-000000001"), recursive = TRUE))
  own_files <- file.path(folder, c("notes.txt", "tutti-version-000000002/notes.txt"))
  set.seed(me)
  for (step in 1:4) {
    same(checkpoint(list(me, step), folder), step + 1L)
    if (step == 1) on_root(file.create(own_files))
  }
  expected <- runif(1)
  same(resume(folder, stop("not needed")), list(me, 4L))
  same(runif(1), expected)
  same(resume(folder, all = TRUE), lapply(ranks, list, 4L))
  same(checkpoint_version(folder), 5L)
  same(length(list.files(folder, "manifest", recursive = TRUE)), 2L)
  same(file.exists(own_files), c(TRUE, TRUE))
})

case("a damaged file is named, and the version before it is used", {
  flip <- function(bytes) {
    replace(bytes, length(bytes) %/% 2, xor(bytes[length(bytes) %/% 2], as.raw(1)))
  }
  for (file in c(sprintf("rank-%d.tutti", last), "streams.tutti", "manifest.tutti")) {
    for (damage in list(flip, function(bytes) bytes[-length(bytes)], NULL)) {
      folder <- new_folder()
      for (state in c("old", "new")) {
        checkpoint(state, folder)
      }
      path <- file.path(folder, "tutti-version-000000002", file)
      on_root(
        if (is.null(damage)) {
          file.remove(path)
        } else {
          writeBin(damage(readBin(path, "raw", 1e6)), path)
        }
      )
      said <- utils::capture.output(type = "message", state <- resume(folder))
      same(list(state, checkpoint_version(folder)), list("old", 1L))
      same(any(grepl(file, said)), me == 0)
    }
  }
  checkpoint("newer", folder)
  same(length(list.files(folder)), 3L)
  on_root(file.remove(list.files(folder, "^streams", full.names = TRUE, recursive = TRUE)))
  fails(
    suppressMessages(resume(folder, "fresh")),
    "tutti_bad_argument",
    "Every checkpoint .* is damaged"
  )
})

case("another number of ranks resumes a shared state only", least_ranks = 2, {
  folder <- new_folder()
  checkpoint(if (me == 0) 1:3 else c(1L, 2L, 3L), folder)
  same(resume(folder, comm = comm_self()), 1:3)
  checkpoint(me, folder)
  fails(resume(folder, comm = comm_self()), "tutti_mismatch", "all = TRUE")
  same(resume(folder, all = TRUE, comm = comm_self()), as.list(ranks))
  on_root(checkpoint("one", folder, comm = comm_self()))
  same(resume(folder), "one")
})

case("jobs that share a folder do not corrupt it", {
  folder <- new_folder()
  versions <- allgather(vapply(
    1:10,
    function(step) checkpoint(c(me, step), folder, comm = comm_self()),
    0L
  ))
  same(checkpoint_version(folder), max(versions))
  same(resume(folder, comm = comm_self())[2], 10L)
})

case("a trace finds the slowest rank", needs = "jsonlite", {
  file <- file.path(dirname(new_folder()), "trace \"1\".json")
  trace <- with_trace(
    file = file,
    for (i in 1:2) {
      if (me == last) {
        Sys.sleep(0.3)
      }
      allreduce(numeric(1e5))
    }
  )
  same(
    list(trace$rank, unique(trace$call), unique(trace$bytes)),
    list(rep(ranks, each = 2), "allreduce", 8e5)
  )
  same(summary(trace)$slowest, last)
  same(abs(summary(trace)$waiting - last / size) < 0.3, TRUE)
  events <- jsonlite::read_json(file, simplifyVector = TRUE)$traceEvents
  same(events$pid[events$ph == "X"], trace$rank)
  grDevices::pdf(NULL)
  same(plot(trace), trace)
  same(nrow(plot(with_trace(NULL, file))), 0L)
  grDevices::dev.off()
})
