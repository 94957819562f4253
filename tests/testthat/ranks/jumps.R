# Random sequences of all collectives, in which random ranks jump out at random places. Every value
# depends on the step, so a call that paired with another would give a wrong one.

steps <- as.integer(Sys.getenv("TUTTI_TEST_JUMPS", "400"))

# R warns as it writes this, and has a message as it reads it.
bait <- structure(new.env(), name = "package:no.such")

jumps <- list(
  error = function() stop("jump"),
  internal_error = function() get("jump", emptyenv()),
  warning = function() warning("jump"),
  message = function() message("jump"),
  condition = function() signalCondition(simpleCondition("jump")),
  restart = function() invokeRestart("jump"),
  time_limit = function() {
    setTimeLimit(elapsed = 0.001, transient = TRUE)
    repeat {
      NULL
    }
  }
)
jump_weights <- c(rep(1, 6), 0.1)

# Each gives its result and base R's. In `s`, `x()` is this rank's `of(rank)`, evaluated as an
# argument, `cargo()` is the same with bait, and `at(place)` may jump.
total <- function(s, ranks = s$ranks) Reduce(`+`, lapply(ranks, s$of))
joined <- function(s) unlist(lapply(s$ranks, s$of))
on_its_root <- function(s, value) if (s$me == s$root) value
adder <- function(s) {
  function(a, b) {
    s$at("op")
    a + b
  }
}
calls <- list(
  function(s) list(allreduce(s$x(), comm = s$comm), total(s)),
  function(s) list(allreduce(s$x(), adder(s), comm = s$comm), total(s)),
  function(s) {
    whole <- function(x) if (s$me == s$root) as.integer(x) else x
    list(allreduce(list(whole(s$x())), comm = s$comm)[[1]] + 0, total(s))
  },
  function(s) list(allreduce_in_place(s$box[[paste(is.null(s$x()))]], comm = s$comm), s$size + 0),
  function(s) list(reduce_to(s$x(), root = s$root, comm = s$comm), on_its_root(s, total(s))),
  function(s) list(reduce_to(s$x(), adder(s), s$root, comm = s$comm), on_its_root(s, total(s))),
  function(s) {
    list(reduce_scatter(s$x(), comm = s$comm), total(s)[local_indices(s$n, comm = s$comm)])
  },
  function(s) list(prefix_reduce(s$x(), comm = s$comm), total(s, 0:s$me)),
  function(s) list(prefix_reduce(s$x(), adder(s), comm = s$comm), total(s, 0:s$me)),
  function(s) list(bcast(s$cargo(), s$root, s$comm)[[1]], s$of(s$root)),
  function(s) list(allgather(s$x(), comm = s$comm), joined(s)),
  function(s) list(allgather(s$cargo(), "list", s$comm)[[s$root + 1]][[1]], s$of(s$root)),
  function(s) list(allgather(data.frame(f = factor(s$me), x = s$x()), comm = s$comm)$x, joined(s)),
  function(s) list(gather_to(s$x(), s$root, comm = s$comm), on_its_root(s, joined(s))),
  function(s) {
    list(scatter_from(rep(list(s$cargo()), s$size), s$root, "list", s$comm)[[1]], s$of(s$root))
  },
  function(s) list(alltoall(rep(list(s$cargo()), s$size), s$comm)[[s$root + 1]][[1]], s$of(s$root)),
  function(s) {
    from <- (s$me - s$root) %% s$size
    # Only a partner that is still in the call can tell a rank what it has skipped.
    is_with_partners <- s$inner != 3 && (s$inner != 5 || s$root == 1)
    has_witness <- s$root > 0 && length(s$victims) < 2 && is_with_partners
    cargo <- if (has_witness) s$cargo else function() list(c(s$at("argument"), s$of(s$me)), s$bait)
    list(sendrecv(cargo(), (s$me + s$root) %% s$size, from, s$comm)[[1]], s$of(from))
  },
  function(s) list(barrier(s$comm), NULL),
  function(s) list(global_sum(s$x(), comm = s$comm), sum(joined(s))),
  function(s) list(global_max(s$x(), comm = s$comm), max(joined(s))),
  function(s) list(global_min(s$x(), comm = s$comm), min(joined(s))),
  function(s) list(global_any(s$x() < 0, comm = s$comm), FALSE),
  function(s) list(global_all(s$x() > 0, comm = s$comm), TRUE),
  function(s) list(all.equal(global_mean(s$x(), comm = s$comm), mean(joined(s))), TRUE),
  function(s) {
    list(all.equal(global_var(rep(s$x(), 2), comm = s$comm), var(rep(joined(s), 2))), TRUE)
  },
  function(s) {
    list(levels(global_factor(s$x()[[1]], s$comm)), as.character(s$of(0)[[1]] + s$ranks))
  },
  function(s) list(allreduce_by(s$x(), rep(1, s$n), comm = s$comm)$value, sum(joined(s))),
  function(s) list(allreduce_by(s$x()[[1]], 1, adder(s), comm = s$comm)$value, total(s)[[1]]),
  function(s) {
    list(allreduce_by(s$x(), rep(1, s$n), median, comm = s$comm)$value + 0, median(joined(s)))
  },
  function(s) list(repartition(s$x(), comm = s$comm), s$of(s$me)),
  function(s) list(global_sort(s$x(), comm = s$comm), sort(joined(s))[s$me * s$n + seq_len(s$n)]),
  function(s) list(global_quantile(s$x(), comm = s$comm), quantile(joined(s))),
  function(s) {
    frame <- global_model_frame(~ I(x - min(x)), list(x = s$x()), comm = s$comm)
    list(c(unclass(frame[[1]])), s$of(s$me) - min(joined(s)))
  },
  function(s) list(await(allreduce_async(s$x(), comm = s$comm)), total(s)),
  function(s) list(await(allreduce_async(s$x(), adder(s), comm = s$comm)), total(s)),
  function(s) list(await(allgather_async(s$x(), comm = s$comm)), joined(s)),
  function(s) list(await(bcast_async(s$cargo(), s$root, comm = s$comm))[[1]], s$of(s$root)),
  function(s) list(together(allreduce(c(s$at("task"), s$x()), comm = s$comm), s$comm), total(s)),
  function(s) list(together(c(s$x(), warning("noted")[0]), s$comm), as.character(s$of(s$me))),
  function(s) {
    list(on_root(list(c(s$at("task"), s$of(s$me)), s$bait), s$root, s$comm)[[1]], s$of(s$root))
  },
  function(s) {
    value <- node_shared(c(s$at("task"), s$of(s$me), numeric(2^17)), s$root, s$comm)
    list(value[seq_len(s$n)], s$of(s$root))
  },
  function(s) {
    task <- function(i, x) list(c(s$at("task"), x[[1]] - s$me + i), warning("noted"), s$bait)[-2]
    results <- spmd_lapply(1:4, task, s$x(), .seed = 1, .progress = FALSE, comm = s$comm)
    list(vapply(results, `[[`, 0, 1), s$of(0)[[1]] + 1:4)
  },
  function(s) {
    part <- comm_split(s$x()[[1]] > 0, comm = s$comm)
    list(c(allreduce(s$of(s$me), comm = part), comm_free(part)), total(s))
  },
  function(s) list(utils::capture.output(cat_ranks(s$x()[0], comm = s$comm)), character()),
  function(s) {
    list(class(with_trace(barrier(s$comm), if (is.null(s$x())) "", s$comm))[[1]], "tutti_trace")
  },
  function(s) {
    folder <- file.path(s$folder, s$name)
    list(c(checkpoint(s$x(), folder, comm = s$comm)[0], resume(folder, comm = s$comm)), s$of(s$me))
  }
)
call_weights <- c(rep(1, length(calls) - 4), 0.2, 0.2, 0.2, 0.1)

# What an argument may call after its jump, for the leaver to skip.
inner_calls <- list(
  function(s, other) 0,
  function(s, other) allreduce(s$step, comm = s$comm) - s$size * s$step,
  function(s, other) global_max(s$step, comm = other) - s$step,
  function(s, other) await(allreduce_async(s$step, min, comm = s$comm)) - s$step,
  function(s, other) sendrecv(s$step, (s$me + 1) %% s$size, (s$me - 1) %% s$size, s$comm) - s$step
)
inner_weights <- c(40, 6, 1, 1, 1)

# All ranks draw the same numbers.
plan_step <- function(step, comms, folder) {
  choice <- sample(length(comms), 1)
  comm <- comms[[choice]]
  s <- list(step = step, comm = comm, me = comm_rank(comm), size = comm_size(comm), folder = folder)
  s$name <- names(comms)[[choice]]
  s$ranks <- seq_len(s$size) - 1L
  s$root <- floor(runif(1) * s$size)
  s$n <- pick(c(1, 1, 1, 1, 7, 7, 3000, 20000, if (runif(1) < 0.05) 3e5))
  s$of <- function(rank) 10 * step + rank + seq_len(s$n) %% 5
  s$box <- list(`FALSE` = 1)
  s$victims <- if (runif(1) < 0.6) sample(size, pick(c(1, 1, 1, 2)), TRUE) - 1L
  s$places <- sample(
    c("argument", "argument", "packing", "unpacking", "op", "task", "handler"),
    size,
    TRUE
  )
  jump <- sample(jumps, size, TRUE, jump_weights)[[me + 1]]
  s$inner <- sample(length(inner_calls), 1, prob = inner_weights)
  s$at <- function(place) {
    if (me %in% s$victims && s$places[[me + 1]] == place) {
      jump()
    }
    NULL
  }
  s$bait <- if (any(endsWith(s$places[s$victims + 1], "packing"))) bait
  s$x <- function() {
    s$at("argument")
    if (inner_calls[[s$inner]](s, if (choice == 1) comms[[length(comms)]] else comm) != 0) {
      s$is_wrong()
    }
    s$of(s$me)
  }
  s$is_wrong <- function() record(FALSE, "step ", step, ": a call in an argument was wrong")
  s$cargo <- function() list(s$x(), s$bait)
  s
}

take_step <- function(call, s) {
  places <- c(noted = "handler", "may not be available" = "packing", Attempting = "unpacking")
  handle <- function(condition) {
    text <- conditionMessage(condition)
    if (!grepl("jump", text)) {
      lapply(places[vapply(names(places), grepl, NA, text)], s$at)
      tryInvokeRestart(if (inherits(condition, "warning")) "muffleWarning" else "muffleMessage")
    }
  }
  on.exit(setTimeLimit())
  withRestarts(
    tryCatch(
      withCallingHandlers(call(s), warning = handle, message = handle),
      condition = identity
    ),
    jump = function() simpleCondition("jump")
  )
}

case(
  "whichever ranks jump out of a call, it is right or an error, and the next is right",
  block = identity,
  {
    comms <- list(comm_world(), comm_world(), comm_within(), comm_split(me %% 2))
    names(comms) <- paste(1:4, vapply(comms, function(comm) bcast(me, comm = comm), 0L))
    folder <- new_folder()
    counts <- c(right = 0, failed = 0)
    spare <- comm_split(0)
    for (step in seq_len(steps)) {
      s <- plan_step(step, comms, folder)
      kind <- sample(length(calls), 1, prob = call_weights)
      # A request that lasts over the step, and that rank 0 starts before it and the others after.
      has_request <- runif(1) < 0.1
      state <- .Random.seed
      request <- if (has_request && me == 0) allreduce_async(step, comm = spare)
      result <- take_step(calls[[kind]], s)
      assign(".Random.seed", state, globalenv())
      info <- sprintf(
        "step %d, call %d around %d on %s, %s on %s",
        step,
        kind,
        s$inner,
        s$name,
        toString(s$places[s$victims + 1]),
        toString(s$victims)
      )
      if (inherits(result, "condition")) {
        record(
          length(s$victims) > 0 &&
            grepl("jump|time limit|left the call[.]", conditionMessage(result)),
          info,
          ": ",
          conditionMessage(result)
        )
      } else {
        same(result[[1]], result[[2]], info)
      }
      counts <- counts + c(!inherits(result, "condition"), inherits(result, "condition"))
      if (has_request) {
        same(
          await(if (me == 0) request else allreduce_async(step, comm = spare)),
          step * size,
          info
        )
      }
    }
    same(all(allreduce(counts) > steps / 20), TRUE, toString(counts))
  }
)
