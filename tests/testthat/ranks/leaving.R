# However a rank leaves a call, no later call pairs with it.

attempt <- function(code) tryCatch(code, condition = identity)

is_error <- function(x, pattern, class = "tutti_rank_error") {
  record(inherits(x, class) && grepl(pattern, conditionMessage(x)), "not ", pattern, ": ", shown(x))
}

in_step <- function() {
  same(allgather(me), ranks)
  same(await(allreduce_async(1L)), size)
  same(sendrecv(me, (me + 1) %% size, (me - 1) %% size), (me - 1L) %% size)
}

# R warns as it writes this, and says so as it reads that.
warns_when_packed <- structure(new.env(), name = "package:no.such")
warns_when_unpacked <- list2env(list(
  .__NAMESPACE__. = list2env(list(spec = c(name = "no.such", version = "1")))
))
Sys.setenv(`_R_NO_REPORT_MISSING_NAMESPACES_` = "false")

case("errors in arguments on different ranks leave the other calls right", {
  f <- function(i) if (i == me + 2) stop("no") else 10^i
  sums <- function() {
    sapply(1:(size + 2), function(i) tryCatch(allreduce(f(i)), error = function(e) NA))
  }
  expected <- size * c(10, rep(NA, size), 10^(size + 2))
  same(sums(), expected)
  same(together(sums()), expected)
})

case("the other ranks hear why a rank has left", least_ranks = 2, {
  jumps <- list(
    "plain" = function() stop("plain"),
    "non-numeric" = function() log("a"),
    "careful" = function() warning("careful"),
    "note" = function() message("note"),
    "custom" = function() signalCondition(simpleCondition("custom")),
    "call\\.$" = function() invokeRestart("skip")
  )
  for (reason in names(jumps)) {
    result <- withRestarts(attempt(bcast(if (me == last) jumps[[reason]]())), skip = function() {
      NULL
    })
    if (me < last) {
      is_error(
        result,
        paste0("^bcast\\(\\) cannot complete, as rank ", last, " left the.*", reason)
      )
      same(result$ranks, last)
    }
    in_step()
  }
})

case("calls that a rank skips in the arguments of one that it leaves fail too", least_ranks = 2, {
  half <- comm_split(me %% 2)
  skipped <- expression(
    allreduce(1),
    allreduce(1, comm = half),
    tryCatch(allreduce(1) + global_sum(1), error = function(error) 0),
    await(allreduce_async(1)),
    is.null(allreduce_async(1, comm = half)),
    sendrecv(1, (me + 1) %% size, (me - 1) %% size),
    on_root(1)
  )
  for (inner in skipped) {
    for (outer in c(allreduce, function(x) await(allreduce_async(x)), together)) {
      is_error(attempt(outer(if (me == last) stop("early") else eval(inner))), "early", "error")
      in_step()
      same(await(allreduce_async(1L, comm = half)), comm_size(half))
    }
  }
})

case("ranks may evaluate an argument at different times", {
  f <- function(a) {
    if (me == 0) {
      force(a)
    }
    allreduce(a)
  }
  same(f(allreduce(1L)), size * size)
  same(
    f(tryCatch(global_sum(if (me == 0) stop("no") else 1), error = function(error) 2L)),
    2L * size
  )
  in_step()
})

case("a step of a loop never pairs with the user's call", least_ranks = 2, {
  task <- function(i) if (me == last) warning("leaving") else Sys.sleep(0.05)
  result <- attempt(spmd_lapply(seq_len(4 * size), task))
  if (me < last) {
    is_error(result, "^spmd_lapply\\(\\) cannot complete.*leaving")
  }
  same(allgather(me, "list"), as.list(ranks))
})

case("a rank that leaves while it packs or unpacks keeps its partner in step", least_ranks = 2, {
  for (n in c(1, 1e5, 5e5)) {
    result <- attempt(bcast(list(warns_when_packed, numeric(n))))
    if (me > 0) {
      is_error(result, "rank 0 left the call")
    }
    same(bcast(me + 1L), 1L)
    if (me < 2) {
      result <- attempt(sendrecv(on(0, list(warns_when_packed, numeric(n))), 1 - me))
      if (me == 1) {
        is_error(result, "rank 0 left the call")
      }
      result <- attempt(sendrecv(list(on(0, warns_when_unpacked), numeric(n)), 1 - me))
      same(if (me == 0) result[[2]] else class(result)[[2]], if (me == 0) numeric(n) else "warning")
      same(sendrecv(rep(me, n), 1 - me), rep(1L - me, n))
    }
  }
})

case("a failure between the starts of a request leaves it pending", least_ranks = 2, {
  failures <- expression(together(if (me == last) stop("no")), allreduce(numeric(1 + me)))
  for (failure in failures) {
    first <- on(0, allreduce_async(1L))
    attempt(eval(failure))
    first <- if (me == 0) first else allreduce_async(1L)
    same(await(list(first, allreduce_async(100L))), list(size, 100L * size))
  }
  left <- on(0, attempt(allreduce_async(stop("no"))))
  barrier()
  if (me > 0) {
    is_error(attempt(await(allreduce_async(1))), "rank 0 left the call: no")
  }
  in_step()
})

case("a warning that one rank's handler catches ends the call on all", {
  same(tryCatch(together(if (me == last) warning("one") else 1), warning = function(w) NA), NA)
  text <- tryCatch(on_root(read.csv("absent.csv"), last), warning = conditionMessage)
  same(grepl("absent.csv", text), TRUE)
  result <- tryCatch(on_root(message("note")), message = identity, error = identity)
  if (me > 0) {
    is_error(result, "jumped out of on_root\\(\\): note")
  }
  result <- tryCatch(together(if (me == 0) message("note")), message = identity, error = identity)
  if (me > 0) {
    is_error(result, "rank 0: .*jumped out of together\\(\\): note")
  }
  in_step()
})

case("a rank that cannot allocate inside a fold fails that call alone", least_ranks = 2, {
  room <- bcast(ceiling(gc()["Vcells", 4]) + 1, 1)
  x <- if (me == 0) rep(list(raw(2^20)), room + 1) else 1
  if (me == 1) {
    mem.maxVSize(room)
  }
  result <- attempt(prefix_reduce(x, function(a, b) 1))
  mem.maxVSize(Inf)
  is_error(result, "memory", "error")
  same(prefix_reduce(me, c), 0:me)
})

case("a time limit in a wait is an error, and the next call works", least_ranks = 2, {
  big <- rep(1, 1e5)
  calls <- expression(
    allreduce(1),
    allreduce(big),
    bcast(big, last),
    together(1),
    await(allreduce_async(big)),
    sendrecv(big, (me + 1) %% size, (me - 1) %% size)
  )
  for (call in calls) {
    expected <- eval(call)
    flag <- new_folder()
    # The last rank comes only once rank 0 has left.
    while (me == last && !file.exists(flag)) {
      Sys.sleep(0.01)
    }
    result <- attempt({
      if (me == 0) {
        setTimeLimit(elapsed = 0.05, transient = TRUE)
      }
      eval(call)
    })
    setTimeLimit()
    if (me == 0) {
      file.create(flag)
      is_error(result, "time limit", "error")
    } else if (!identical(result, expected)) {
      is_error(result, "left the call")
    }
    in_step()
  }
})

case("ranks can agree on any number of options", {
  agree_on <- function(options) {
    tutti:::collective("many", comm_world(), function(comm) tutti:::agree(comm, options, 1))
  }
  options <- as.list(stats::setNames(1:40, paste0("option", 1:40)))
  same(agree_on(options), 1)
  if (size > 1) fails(agree_on(replace(options, 40, me)), "tutti_mismatch", "`option40` in many")
})

case("cleanup code never pairs with the calls that an error has skipped", {
  seen <- list()
  work <- function(fails_here) {
    on.exit(seen$cleanup <<- allreduce(100))
    if (fails_here) {
      stop("the cause")
    }
    seen$body <<- allreduce(1)
  }
  fails(together(work(TRUE)), "tutti_rank_error", "the cause")
  same(seen, list(cleanup = 100 * size))
  seen <- list()
  fails(
    together(work(me == last)),
    "tutti_rank_error",
    paste0("^Error on rank ", last, ": the cause")
  )
  same(seen$body, NULL)
  same(together(work(FALSE)), size + 0)
  in_step()
})

case("a bad `to` reaches the partner that `from` names", {
  if (size > 1 && me %in% c(0, last)) {
    result <- attempt(if (me == 0) sendrecv(1, size, last) else sendrecv(1, 0, NA))
    is_error(result, "`to` must be one rank", "tutti_error")
    same(sendrecv(me, last - me), last - me)
  }
  in_step()
})

case("a rank that leaves sendrecv() also excuses those in its arguments", {
  shift <- function(x) sendrecv(x, (me + 1) %% size, (me - 1) %% size)
  for (depth in 1:3) {
    nested <- function(level) {
      if (me == last && level == depth) {
        stop("the cause")
      }
      if (level > 3) me else shift(nested(level + 1))
    }
    result <- attempt(shift(nested(1)))
    if (me %in% c(0, last)) {
      is_error(result, "the cause", "error")
    }
    same(shift(me + 10 * depth), (me - 1) %% size + 10 * depth)
    in_step()
  }
})
