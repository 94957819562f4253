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
  same(identical(.Random.seed, before), FALSE)
  same(length(unique(allgather(sample(10), "list"))), 1L)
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
  fails(
    spmd_lapply(x, task, 0, .checkpoint = folder),
    "tutti_bad_argument",
    "`...`.*`.reuse = TRUE`"
  )
  said <- utils::capture.output(
    type = "message",
    resumed <- spmd_lapply(x, task, 0, .checkpoint = folder, .reuse = TRUE)
  )
  same(grepl("^Restored (8|9|10|11) of 12 tasks", said), rep(TRUE, me == 0))
  same(allreduce(runs), 13)
  same(resumed, spmd_lapply(x, task, 0, .seed = 1))
  fails(spmd_lapply(1:12, task, .checkpoint = folder), "tutti_bad_argument", "another `X`")
  fails(spmd_lapply(x, task, .seed = 2, .checkpoint = folder), "tutti_bad_argument", "`.seed = 1`")
  on_root(writeBin(raw(9), list.files(folder, "^results", full.names = TRUE)[1]))
  same(suppressMessages(spmd_lapply(x, task, 0, .checkpoint = folder, .reuse = TRUE)), resumed)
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

case("a task sees what lapply() would show it", {
  same(lapply(spmd_lapply(1:6, function(i) function() i), function(f) f()), as.list(1:6))
  formulas <- spmd_lapply(1:6, function(i) y ~ x)
  same(lapply(formulas, function(formula) environment(formula)$i), as.list(1:6))
  make <- function(x) function() 1
  environment(make) <- globalenv()
  same(length(serialize(spmd_lapply(list(1, runif(1e5)), make)[[1]], NULL)) < 1e4, TRUE)
  look <- function(x, ...) {
    list(
      sys.call(),
      substitute(x),
      substitute(list(...)),
      ls(parent.frame(), all.names = TRUE, sorted = TRUE),
      mget(c("X", "i"), parent.frame()),
      environmentName(parent.env(parent.frame())),
      parent.frame(2)$marker
    )
  }
  caller <- function(apply, marker) apply(c(a = 5, b = 6), look, k = marker + 1)
  same(caller(spmd_lapply, 7), caller(lapply, 7))
  same(
    spmd_lapply(c("plan", "comm", "f", "world"), exists),
    lapply(c("plan", "comm", "f", "world"), exists)
  )
  frames <- split(mtcars, mtcars$cyl)
  same(spmd_lapply(frames, subset, mpg > 20), lapply(frames, subset, mpg > 20))
  wt <- 100
  in_data <- function(rows, expr) eval(substitute(expr), rows)
  same(spmd_lapply(frames, in_data, wt * 2), lapply(frames, in_data, wt * 2))
  same(spmd_lapply(list(list(time = 1:3)), with, sum(time)), list(6L))
  same(spmd_lapply(frames[1], function(rows, k) k, global_max(wt + me))[[1]], 100 + last)
  forwarding <- function(w) spmd_lapply(1, function(x, y) missing(y), y = w)
  same(forwarding(), list(TRUE))
  same(
    local({
      c <- 3
      spmd_lapply(1:2, c)
    }),
    list(1L, 2L)
  )
  same(spmd_lapply(frames, `[`, , 1), lapply(frames, `[`, , 1))
  same(spmd_lapply(1:2, `+`, allreduce(frames$`4`$cyl[[1]])), list(1 + 4 * size, 2 + 4 * size))
})

case("no kind of generator makes a task depend on the rank that runs it", {
  draw <- function(i) c(rnorm(1), sample(1e9, 1))
  for (normal in c("Box-Muller", "Kinderman-Ramage", "Inversion")) {
    suppressWarnings(RNGkind("Wichmann-Hill", normal, "Rounding"))
    alone <- spmd_lapply(1:9, draw, .seed = 1, comm = comm_self())
    same(spmd_lapply(1:9, draw, .seed = 1, .tasks = 9:1, comm = comm_self()), rev(alone), normal)
    if (me > 0) {
      RNGkind("default", "Ahrens-Dieter", "default")
    }
    kinds <- RNGkind()
    same(spmd_lapply(1:9, draw, .seed = 1), alone, normal)
    same(RNGkind(), kinds)
  }
  RNGkind("default", "default", "default")
})

case("ranks, tasks and their children have streams of their own", {
  family <- function(...) {
    first <- parallel::mccollect(parallel::mcparallel(runif(1)))[[1]]
    children <- parallel::mclapply(1:3, function(k) runif(1), mc.cores = 2, mc.preschedule = FALSE)
    # Each call of mclapply() starts from the parent's stream again.
    c(runif(1), first, unlist(children)[-1])
  }
  set_rank_seed(1)
  draws <- c(allgather(family()), unlist(spmd_lapply(1:3, family, .seed = 1)))
  same(length(unique(draws)), 4L * (size + 3L))
  set.seed(1)
  skip <- function(state, count) .Call(tutti:::C_skip_streams, state, count)
  same(
    skip(.Random.seed, 37),
    Reduce(function(s, i) parallel::nextRNGStream(s), 1:37, .Random.seed)
  )
  same(skip(.Random.seed, 2^50), skip(skip(.Random.seed, 2^50 - 2^20), 2^20))
  RNGkind("default")
})

case("a loop can keep its errors, and run some tasks only", {
  x <- list(a = 1, b = "two", c = -1, d = NULL)
  warned <- NULL
  kept <- withCallingHandlers(spmd_lapply(x, log, .on_error = "keep"), warning = function(warning) {
    warned <<- conditionMessage(warning)
    invokeRestart("muffleWarning")
  })
  same(kept[c("a", "c")], list(a = 0, c = NaN))
  same(conditionMessage(kept$b), tryCatch(log("two"), error = conditionMessage))
  same(c(kept$b$task, kept$d$task), c(2L, 4L))
  same(allgather(warned), "Task 3 (\"c\"): NaNs produced")
  whole <- spmd_lapply(x, function(x) runif(1), .seed = 2)
  for (tasks in list(3, c(4, 1, 4), c("b", "a"), integer())) {
    same(spmd_lapply(x, function(x) runif(1), .seed = 2, .tasks = tasks), whole[tasks])
  }
  same(spmd_lapply(seq_len(1e9), identity, .tasks = 1e9), list(1000000000L))
  for (tasks in list(5, 0, -1, 1.5, "e")) {
    fails(spmd_lapply(x, log, .tasks = tasks), "tutti_bad_argument", "has no task")
  }
  fails(spmd_lapply(x, log, .on_error = "skip"), "tutti_bad_argument", "`.on_error`")
})

case("saved tasks are never another loop's", needs = "bit64", {
  adder <- function(k) function(x) x + k
  rerun <- function(first, second, f = function(x, ...) 1) {
    folder <- new_folder()
    do.call(spmd_lapply, c(first[1], f, first[-1], .checkpoint = folder))
    suppressMessages(do.call(spmd_lapply, c(second[1], f, second[-1], .checkpoint = folder)))
  }
  makers <- list(
    function(k) list(list(adder(k))),
    function(k) list(list(y ~ x + k)),
    function(k) list(bit64::as.integer64(-k)),
    function(k) list(list(list2env(list(v = k)))),
    function(k) list(1, k = k),
    function(k) list(1, adder(k)),
    function(k) list(1, matrix(c(numeric(1e4), k))),
    function(k) list(1, factor(k)),
    function(k) list(1, function(x, by = k) x * by),
    function(k) list(1, function() function(by = k) by),
    function(k) list(1, Reduce(function(inner, i) list2env(list(inner = inner)), 1:200, k)),
    function(k) list(paste0("\u00fc", k))
  )
  for (make in makers) {
    same(rerun(make(1), make(1)), list(1))
    fails(rerun(make(1), make(10)), "tutti_bad_argument", "holds the results of")
  }
  same(rerun(list("\u00fc"), list(iconv("\u00fc", "UTF-8", "latin1"))), list(1))
  code <- function(keep) list(parse(text = "function(a) { a + 1 }", keep.source = keep))
  same(rerun(code(TRUE), code(FALSE)), list(1))
  folder <- new_folder()
  calling <- function(helper) spmd_lapply(1, function(i) helper(i), .checkpoint = folder)
  calling(function(i) i)
  fails(calling(function(i) -i), "tutti_bad_argument", "another `FUN`")
  folder <- new_folder()
  spmd_lapply(1:3, function(i) i, .checkpoint = folder, .tasks = 1:2)
  fails(
    spmd_lapply(1:3, function(i) -i, .checkpoint = folder),
    "tutti_bad_argument",
    "`FUN`.*reuse"
  )
  for (reuse in c(TRUE, FALSE)) {
    mended <- suppressMessages(spmd_lapply(
      1:3,
      function(i) -i,
      .checkpoint = folder,
      .reuse = reuse
    ))
    same(mended, list(1L, 2L, -3L))
  }
  fails(spmd_lapply(2:4, abs, .checkpoint = folder, .reuse = TRUE), "tutti_bad_argument", "`X`")
})

case("progress goes on while the root is in a long task", least_ranks = 2, {
  flag <- new_folder()
  task <- function(i) {
    Sys.sleep(0.02 * size)
    while (me == 0 && !file.exists(flag)) {
      Sys.sleep(0.01)
    }
  }
  lines <- character()
  withCallingHandlers(spmd_lapply(1:80, task, .progress = TRUE), message = function(message) {
    lines <<- c(lines, conditionMessage(message))
    file.create(flag)
    invokeRestart("muffleMessage")
  })
  same(anyDuplicated(substr(allgather(lines), 1, 22)), 0L)
  same(allreduce(if (me > 0) length(lines)) > 0, TRUE)
})

case("saved results are refused once a variable of FUN has changed", {
  folder <- new_folder()
  times <- function(k) function(i) i * k
  spmd_lapply(1:3, times(2), .checkpoint = folder)
  fails(spmd_lapply(1:3, times(100), .checkpoint = folder), "tutti_bad_argument", "its variables")
  same(suppressMessages(spmd_lapply(1:3, times(2), .checkpoint = folder)), list(2, 4, 6))
})
