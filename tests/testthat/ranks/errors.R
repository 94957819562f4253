odd <- function(usual, other) if (me == last) other else usual
minority <- if (size > 2) last else ranks

case("ranks that disagree all get one error", least_ranks = 2, {
  mismatch <- function(code, pattern) fails(code, "tutti_mismatch", pattern, minority)
  mismatch(allreduce(odd(1:3, 1:4)), sprintf("length of `x`.*: 3\n  rank %d: 4", last))
  mismatch(allreduce(numeric(odd(1e5, 1))), "length of `x`")
  mismatch(allreduce(odd(matrix(1:6, 2), matrix(1:6, 3))), "dim of `x`")
  mismatch(allreduce(odd(c(a = 1, b = 2), c(b = 1, a = 2))), "names of `x`.*allreduce_by")
  mismatch(allreduce(table(odd(1:2, 2:3))), "allreduce_by")
  mismatch(allreduce(table(odd(1:2, 1:3))), "allreduce_by")
  mismatch(allreduce(stats::setNames(1:99, odd(1:99, c(1:98, 0)))), "\\.\\.\\., \"98\", \"0\"")
  mismatch(allreduce(odd(Sys.Date(), 1), max), "class of `x`")
  mismatch(allreduce(list(a = 1, b = list(c = odd(1, 1:2)))), "length of `x\\$b\\$c`")
  mismatch(allreduce(odd(list(1), 1)), "class of `x`")
  mismatch(allreduce(odd(as.raw(1), 1L), "bor"), "class of `x`")
  mismatch(allreduce(1, odd("sum", max)), "`op` in allreduce.*\"sum\".*\"max\"")
  mismatch(allreduce(1, na.rm = odd(FALSE, TRUE)), "`na.rm`")
  mismatch(bcast(1, odd(0, 1)), "`root` in bcast")
  mismatch(allgather(1, odd("rows", "list")), "`combine`")
  mismatch(odd(allreduce(numeric(1e5)), bcast(1)), "allreduce\\(\\).*bcast\\(\\)")
  mismatch(odd(barrier(), global_sum(1)), "barrier\\(\\).*global_sum\\(\\)")
})

case("a bad argument on one rank is an error on all", {
  bad <- function(code, pattern) fails(code, "tutti_bad_argument", pattern, last)
  bad(allreduce(1, odd("sum", "total")), "`op` must be")
  bad(allreduce(odd(1, "a")), "not defined for character")
  bad(allreduce(odd(1, 1i), "max"), "not defined for complex")
  bad(allreduce(odd(list(1), list(sum))), "not defined for builtin")
  bad(allreduce(1, na.rm = odd(FALSE, NA)), "`na.rm` must be TRUE or FALSE")
  bad(odd(reduce_to(1), reduce_to(1, narm = TRUE)), "must be empty")
  for (root in list(size, -1, 0.5, NA, "0", NULL, 0:1)) {
    bad(bcast(1, odd(0, root)), "`root` must be one rank")
  }
  bad(allgather(1, odd("rows", "row")), "`combine` must be")
  bad(comm_split(odd(1, 1:2)), "`color`")
  x <- 1
  bad(odd(allreduce_in_place(x), allreduce_in_place(1)), "must be a variable")
  fails(allreduce(1, comm = NULL), "tutti_bad_argument", "`comm` is NULL")
  fails(local_indices(-1), "tutti_bad_argument", "`n` must be")
})

case("errors carry the user's call", {
  same(conditionCall(tryCatch(allreduce("a"), error = identity)), quote(allreduce("a")))
  same(
    conditionCall(tryCatch(print_root(global_sum("a")), error = identity)),
    quote(global_sum("a"))
  )
})

case("a result that one rank cannot allocate is an error on all", least_ranks = 2, {
  x <- raw(2^25)
  if (me == last) {
    mem.maxVSize(ceiling(gc()["Vcells", 4]) + 1)
  }
  fails(allreduce(rep(list(x), 30), "bor"), "tutti_rank_error", "memory", last)
  fails(bcast(rep(list(x), 30)), "tutti_rank_error", "memory", last)
  columns <- setNames(rep(list(if (me == last) x else raw(1)), 30), paste0("V", 1:30))
  fails(gather_to(list2DF(columns), last), "tutti_rank_error", "memory", last)
  mem.maxVSize(Inf)
})

case("together() raises one rank's error on all, wherever they are", {
  half <- comm_split(me %% 2)
  others <- list(
    function() NULL,
    barrier,
    function() allreduce(numeric(1e5)),
    function() allgather(1, comm = half),
    function() sendrecv(1, (me + 1) %% size, (me - 1) %% size),
    function() await(allreduce_async(1)),
    function() together(barrier()),
    function() on_root(1, last),
    function() allreduce(1, c)
  )
  for (other in others) {
    for (culprit in unique(c(0, last))) {
      attempt <- function() {
        if (me == culprit) {
          stop(errorCondition("broken", class = "custom", call = quote(fit(x)), code = 7))
        }
        other()
      }
      error <- fails(
        together(attempt()),
        "tutti_rank_error",
        "^Error on rank \\d+: broken$",
        culprit
      )
      same(
        list(inherits(error, "custom"), conditionCall(error), error$code),
        list(TRUE, quote(fit(x)), 7)
      )
      same(c(allreduce(1L, comm = half), await(allreduce_async(1L))), c(comm_size(half), size))
    }
  }
  fails(together(stop("number ", me %% 2)), "tutti_rank_error", "number 0", ranks)
  comm_free(half)
})

case("together() nests, returns values and survives jumps", {
  same(together(me), me)
  same(withVisible(together(invisible(1)))$visible, FALSE)
  fails(
    together(together(if (me == last) stop("inner"))),
    "tutti_rank_error",
    "^Error on rank \\d+: inner$",
    last
  )
  same(
    together(tryCatch(together(if (me == 0) stop("inner")), error = function(error) "caught")),
    "caught"
  )
  early <- function() together(if (me == 0) return("early") else "late")
  same(early(), if (me == 0) "early" else "late")
  if (size > 1) fails(together(if (me == 0) barrier()), "tutti_mismatch", "barrier.*together")
})

case("together() reports equal warnings once", {
  seen <- character()
  withCallingHandlers(
    together({
      warning("everyone")
      if (me == last) warning("one")
    }),
    warning = function(warning) {
      seen <<- c(seen, paste(sub(".*: ", "", conditionMessage(warning)), length(warning$ranks)))
      invokeRestart("muffleWarning")
    }
  )
  same(seen, if (me == 0) c(paste("everyone", size), "one 1") else character())
})

case("on_root() evaluates once, and shares the value or the error", {
  for (root in unique(c(0, last))) {
    same(on_root(me, root), as.integer(root))
  }
  same(on_root(NULL), NULL)
  fails(on_root(log("a"), last), "tutti_rank_error", "non-numeric", last)
  fails(on_root(allreduce(1)), "tutti_rank_error", "inside on_root.*comm_self", 0)
  same(on_root(on_root(allreduce(2, comm = comm_self()), comm = comm_self())), 2)
  same(on_root(allreduce(1L, comm = comm_between()), comm = comm_within()), mpi_info()$nodes)
})
