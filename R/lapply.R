#' A load-balanced `lapply()`
#'
#' Each rank, the root too, takes the next task whenever it is free. Every task has its own random
#' stream, so the number of ranks changes no result. A collective inside a task is an error at once;
#' use [comm_self()] there.
#'
#' A task that fails stops the loop, and is an error on every rank that names it.
#'
#' With `.checkpoint`, results are saved as tasks finish, and a rerun on any number of ranks does
#' only the tasks that remain. A rerun with another `X` or `.seed` is refused; `FUN` and `...` are
#' not compared, so that a failed task can be mended.
#'
#' Ranks on other nodes take short tasks in batches of about 20 ms, from a thread of the root. If
#' another package started MPI without support for threads, tasks on several nodes are dealt out in
#' turn instead.
#'
#' @param X A vector or list. Only the root's is used.
#' @param FUN A function. Each rank calls its own, with its own `...`.
#' @param ... Further arguments for `FUN`.
#' @param .seed `NULL` or a whole number. With `NULL`, the root draws one from its own stream.
#' @param .checkpoint `NULL` or a string: a folder that all ranks see.
#' @param .progress A logical: whether the root reports progress, a line for each tenth of the
#'   tasks. `NA` reports only once the loop has taken two seconds.
#' @inheritParams comm_world
#' @return The list that `lapply(X, FUN, ...)` gives, on every rank.
#' @examples
#' medians <- spmd_lapply(1:20, function(i) median(sample(precip, replace = TRUE)), .seed = 1)
#' @export
spmd_lapply <- function(
  X,
  FUN,
  ...,
  .seed = NULL,
  .checkpoint = NULL,
  .progress = NA,
  comm = comm_world()
) {
  list(X, FUN, ..., .seed, .checkpoint, .progress)
  caller <- parent.frame()
  f <- agree("spmd_lapply", comm, lapply_options(.seed, .checkpoint, .progress), {
    f <- if (is_string(FUN)) get0(FUN, caller, "function") else FUN
    check(is.function(f), "`FUN` must be a function.")
    f
  })
  plan <- on_root(plan_tasks(X, .seed, .checkpoint), comm = comm)
  restore <- save_generator()
  on.exit(restore())
  finished <- run_tasks(plan, function(x) f(x, ...), if (is_root(comm)) .progress else FALSE, comm)
  results <- vector("list", length(plan$x))
  for (batch in c(plan$earlier, finished)) {
    results[batch$indices] <- batch$values
  }
  `names<-`(results, names(plan$x))
}

lapply_options <- function(seed, folder, progress) {
  check(is.logical(progress) && length(progress) == 1L, "`.progress` must be TRUE, FALSE or NA.")
  list(
    .seed = if (!is.null(seed)) as_seed(seed, ".seed"),
    .checkpoint = if (!is.null(folder)) as_folder(folder, ".checkpoint")
  )
}

plan_tasks <- function(x, seed, folder) {
  plan <- list(x = if (!is.vector(x) || is.object(x)) as.list(x) else x)
  plan$seed <- as.integer(seed %||% sample.int(.Machine$integer.max, 1L))
  if (!is.null(folder)) {
    plan <- open_task_store(folder, plan, is.null(seed))
  }
  done <- unlist(field_of(plan$earlier, "indices"))
  plan$todo <- if (is.null(done)) seq_along(plan$x) else setdiff(seq_along(plan$x), done)
  plan
}

# Every rank's batch of results, or the first failures as an error.
run_tasks <- function(plan, f, progress, comm) {
  dealer <- task_dealer(length(plan$todo), comm)
  report <- progress_reporter(progress, length(plan$x), length(plan$todo))
  outcome <- work_through(plan, f, dealer, report, comm)
  if (!is.null(outcome$error) && .Call(C_is_in_step)) {
    dealer$cancel()
  }
  outcomes <- gather_list(outcome, comm)
  .Call(C_tickets_close, comm)
  errors <- field_of(outcomes, "error")
  if (any(lengths(errors) > 0L)) {
    stop(pooled_error(errors))
  }
  report(length(plan$todo))
  outcomes
}

work_through <- function(plan, f, dealer, report, comm) {
  set.seed(plan$seed, "L'Ecuyer-CMRG")
  # Offset, so that no task repeats the draws of a rank that set_rank_seed() gave the same seed.
  stream <- parallel::nextRNGSubStream(random_state())
  save <- task_saver(plan$folder)
  indices <- integer()
  values <- list()
  index <- 0L
  running <- FALSE
  others <- comm_size(comm)
  outcome <- attempt_alone("spmd_lapply", comm, {
    while (!is.na(position <- dealer$draw())) {
      report(position - others)
      stream <- skip_streams(stream, plan$todo[[position]] - index)
      index <- plan$todo[[position]]
      set_random_state(stream)
      running <- TRUE
      values[length(values) + 1L] <- list(f(plan$x[[index]]))
      running <- FALSE
      indices[[length(values)]] <- index
      save(indices, values)
    }
  })
  saved <- attempt_alone("spmd_lapply", comm, save(indices, values, now = TRUE))
  error <- if (running) {
    task_error(outcome$error, index, names(plan$x)[index])
  } else {
    outcome$error %||% saved$error
  }
  if (is.null(error)) list(indices = indices, values = values) else list(error = error)
}

task_error <- function(error, index, name) {
  label <- if (is_string(name)) sprintf(" (\"%s\")", name) else ""
  error$message <- sprintf("Task %d%s failed: %s", index, label, conditionMessage(error))
  error$task <- index
  if (identical(error$call, quote(f(x, ...)))) {
    error["call"] <- list(NULL)
  }
  error
}

clock <- function() unclass(Sys.time())

# `draw()` gives this rank's next position among `total`, or NA. `cancel()` ends every rank's draws.
task_dealer <- function(total, comm) {
  size <- comm_size(comm)
  # A lone rank needs no counter, and a loop inside one of its tasks would reset it.
  is_near <- if (size > 1L) .Call(C_tickets_open, comm) else NA
  position <- if (is.na(is_near)) comm_rank(comm) + 1 - size else 0
  batch <- list(end = 0, size = 1, started = -Inf)
  draw_batch <- function() {
    wanted <- min(
      2 * batch$size,
      batch$size * 0.02 / (clock() - batch$started),
      (total - position) / (4 * size)
    )
    count <- max(1, floor(wanted))
    first <- .Call(C_tickets_draw, count, comm)
    batch <<- list(end = first + count, size = count, started = clock())
    first + 1
  }
  list(
    draw = function() {
      position <<- if (is.na(is_near)) {
        position + size
      } else if (is_near) {
        .Call(C_tickets_draw, 1, comm) + 1
      } else if (position < batch$end) {
        position + 1
      } else {
        draw_batch()
      }
      if (position <= total) position else NA
    },
    cancel = function() if (!is.na(is_near)) .Call(C_tickets_draw, total, comm)
  )
}

# Returns a function to call with the number of tasks that this run has done. It writes whole
# lines, which read as well in a log file as on a terminal.
progress_reporter <- function(progress, total, todo) {
  started <- clock()
  shown <- floor(10 * (total - todo) / total)
  due <- if (isFALSE(progress) || todo == 0L) Inf else 0
  function(count) {
    if (count < due) {
      return()
    }
    done <- total - todo + count
    tenths <- floor(10 * done / total)
    elapsed <- clock() - started
    if (tenths > shown && count > 0 && (isTRUE(progress) || elapsed >= 2)) {
      time <- if (done < total) {
        sprintf("about %.0f s left", elapsed * (todo - count) / count)
      } else {
        sprintf("done in %.0f s", elapsed)
      }
      bar <- paste0(strrep("##", tenths), strrep("  ", 10 - tenths))
      message(sprintf(
        "[%s] %3.0f%%  %.0f of %.0f tasks, %s",
        bar,
        floor(100 * done / total),
        done,
        total,
        time
      ))
    }
    shown <<- max(shown, tenths)
    due <<- ceiling((shown + 1) * total / 10) - (total - todo)
  }
}
