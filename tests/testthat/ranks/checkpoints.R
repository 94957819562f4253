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
  fails(resume(folder), "tutti_mismatch", "1 rank.*all = TRUE")
  same(resume(folder, all = TRUE), list("one"))
})

case("a folder has one writer at a time", least_ranks = 2, {
  folder <- new_folder()
  half <- comm_split(me %% 2)
  write <- function(turn) {
    barrier()
    said <- if (me %% 2 == turn) {
      tryCatch(checkpoint(me, folder, comm = half), error = conditionMessage)
    }
    bcast(said, turn)
  }
  same(write(0), 1L)
  same(grepl("Another job, or another part of this one, is writing", write(1)), TRUE)
  same(write(0), 2L)
  comm_free(half)
  half <- comm_split(me %% 2)
  same(write(1), 3L)
  started <- file.path(folder, "started")
  waiting <- function(i) {
    file.create(started)
    while (file.exists(started)) {
      Sys.sleep(0.01)
    }
  }
  if (me == 0) {
    spmd_lapply(1, waiting, .checkpoint = folder, .progress = FALSE, comm = comm_self())
  } else if (me == 1) {
    while (!file.exists(started)) {
      Sys.sleep(0.01)
    }
    said <- tryCatch(
      spmd_lapply(1, abs, .checkpoint = folder, comm = comm_self()),
      error = identity
    )
    file.remove(started)
    same(grepl("Another job", conditionMessage(said)), TRUE)
  }
})

case("a writer notices that its folder was emptied, and can change what it keeps", {
  folder <- new_folder()
  versions <- function() on_root(as.integer(sub(".*-", "", list.files(folder))))
  for (step in 1:5) {
    checkpoint(step, folder, keep = Inf)
  }
  checkpoint(6, folder, keep = 3)
  same(versions(), 4:6)
  on_root(unlink(folder, recursive = TRUE, expand = FALSE))
  same(checkpoint(1, folder), 1L)
})

case("a table from a checkpoint takes new columns", needs = "data.table", {
  folder <- new_folder()
  table <- data.table::data.table(a = 1:3)
  checkpoint(list(table, structure(1, inner = table)), folder)
  state <- resume(folder)
  for (table in list(state[[1]], attr(state[[2]], "inner"))) {
    data.table::set(table, j = "b", value = 0)
    same(names(table), c("a", "b"))
  }
})

case("a lack of connections is not taken for damage", {
  folder <- new_folder()
  checkpoint(1, folder)
  taken <- list()
  while (!is.null(connection <- tryCatch(rawConnection(raw()), error = function(error) NULL))) {
    taken <- c(taken, list(connection))
  }
  error <- tryCatch(resume(folder), error = conditionMessage)
  lapply(taken, close)
  same(grepl("connections", error), TRUE, error)
  same(resume(folder), 1)
})

case("many folders take few files, and a task's folder is free after its loop", {
  folder <- new_folder()
  open_files <- function() length(list.files("/proc/self/fd"))
  before <- open_files()
  for (i in seq_len(if (me == 0 && size == 1) 100 else 0)) {
    checkpoint(i, file.path(folder, i), comm = comm_self())
  }
  same(open_files() - before <= 64, TRUE)
  write <- function(...) checkpoint(1, file.path(folder, "task"), comm = comm_self())
  spmd_lapply(1, write)
  same(on_root(write(), last), 2L)
})
