#' A load-balanced `lapply()`
#'
#' Each rank, the root too, takes the next task whenever it is free. A task is called as [lapply()]
#' calls it, but has its own random stream, of the root's [RNGkind()] for normal numbers and
#' samples. So the number of ranks changes no result. A collective inside a task is an error at
#' once; use [comm_self()] there.
#'
#' A task that fails stops the loop, and is an error on every rank that names it. A warning names
#' its task, on the rank that ran it.
#'
#' Ranks on other nodes take short tasks in chunks of about 20 ms, from a thread of the root. If
#' MPI does not run at `MPI_THREAD_MULTIPLE`, tasks on several nodes are dealt out in turn instead.
#'
#' @section Checkpoints:
#' With `.checkpoint`, results are saved as tasks finish. A rerun on any number of ranks says how
#' many it has restored, and does only the tasks that remain, the failed ones included. One loop at
#' a time may use a folder.
#'
#' A rerun with another `X`, `.seed` or kind of generator is refused. So is one in which the root's
#' `...`, the code of `FUN`, or one of your own variables or functions that it names has changed,
#' unless `.reuse` is `TRUE`. The contents of files, what lies behind an external pointer, and the
#' methods of a generic are not compared.
#'
#' @param X A vector or list, with an element for each task. Only that of the root, rank 0, is used.
#' @param FUN A function, or its name, to call on each element. Each rank calls its own, with its
#'   own `...`.
#' @param ... Further arguments for `FUN`. They are evaluated before the loop, so they may call
#'   collectives. But one that names a column of `X[[1]]`, or that fails for want of a variable, is
#'   left for `FUN` to evaluate, as the condition of [subset()] must be.
#' @param .seed `NULL` or a whole number from which the tasks' random streams derive. With `NULL`,
#'   every rank draws one number from its own stream, and the root's is the seed; a rerun with
#'   `.checkpoint` takes the saved seed.
#' @param .checkpoint `NULL` or a string: the folder in which to save results. All ranks must see
#'   it.
#' @param .progress A logical: whether to report progress, in a message for each tenth of the tasks.
#'   `NA` reports only once the loop has taken two seconds. The root reports, unless it is in a long
#'   task.
#' @param .on_error A string: `"stop"` ends the loop when a task fails, and `"keep"` makes the error
#'   that task's result and goes on.
#' @param .tasks `NULL`, or a vector of positions or names in `X`: the only tasks to run. Each has
#'   the random stream that it has in the whole loop.
#' @param .reuse A logical: whether saved results still hold after a change of `FUN`, its
#'   variables or `...`.
#' @inheritParams comm_world
#' @return The list that `lapply(X, FUN, ...)` gives, or its elements `.tasks`, on every rank.
#' @examples
#' resample <- function(i) median(sample(precip, replace = TRUE))
#' medians <- spmd_lapply(1:20, resample, .seed = 1)
#' identical(spmd_lapply(1:20, resample, .seed = 1, .tasks = 7), medians[7])
#'
#' spmd_lapply(list(1, "two"), log, .on_error = "keep")
#' @export
spmd_lapply <- function(
  X,
  FUN,
  ...,
  .seed = NULL,
  .checkpoint = NULL,
  .progress = NA,
  .on_error = "stop",
  .tasks = NULL,
  .reuse = FALSE,
  comm = comm_world()
) {
  caller <- parent.frame()
  env <- environment()
  collective("spmd_lapply", comm, function(comm) {
    evaluate(X, FUN)
    dots <- if (...length() > 0L) evaluate_dots(env, caller, bcast(column_names(X), comm = comm))
    evaluate(.seed, .checkpoint, .progress, .on_error, .tasks, .reuse)
    f <- agree(
      comm,
      options <- lapply_options(.seed, .checkpoint, .progress, .on_error, .tasks, .reuse),
      find_function(FUN, substitute(FUN, env), caller)
    )
    seed <- .seed %||% sample.int(.Machine$integer.max, 1L)
    lock <- NULL
    claimed <- names(writers)
    on.exit({
      if (!is.null(lock)) {
        .Call(C_close_file, lock)
      }
      # Frees the folders in which tasks have called checkpoint(), as in a later loop those tasks
      # may run on other ranks.
      if (length(writers) > 0L) release_folders(setdiff(names(writers), claimed))
    })
    loop <- on_root(comm = comm, {
      loop <- new_loop(X, seed, .tasks, .progress)
      if (!is.null(.checkpoint)) {
        folder <- make_folder(.checkpoint)
        lock <- lock_folder(folder, "tasks")
        inputs <- fingerprint_inputs(loop$x, f, dots)
        loop <- restore_tasks(open_task_store(folder, loop, inputs, is.null(.seed), .reuse))
      }
      loop
    })
    finished <- keeping_generator(as_lapply(loop$x, f, env, caller, function(run_task) {
      run_tasks(loop, run_task, options$.on_error == "keep", comm)
    }))
    arrange_results(c(loop$earlier, finished), loop$wanted, names(loop$x))
  })
}

arrange_results <- function(chunks, wanted, names) {
  values <- do.call(c, c(list(list()), field_of(chunks, "values")))
  `names<-`(values[match(wanted, unlist(field_of(chunks, "indices")))], names[wanted])
}

lapply_options <- function(seed, folder, progress, on_error, tasks, reuse) {
  check(is.logical(progress) && length(progress) == 1L, "`.progress` must be TRUE, FALSE or NA.")
  check(
    is_string(on_error) && on_error %in% c("stop", "keep"),
    "`.on_error` must be \"stop\" or \"keep\"."
  )
  check(
    is.null(tasks) || ((is.numeric(tasks) || is.character(tasks)) && !anyNA(tasks)),
    "`.tasks` must be positions or names in `X`."
  )
  check(is_flag(reuse), "`.reuse` must be TRUE or FALSE.")
  list(
    .seed = if (!is.null(seed)) as_seed(seed, ".seed"),
    .checkpoint = if (!is.null(folder)) as_folder(folder, ".checkpoint"),
    .on_error = on_error,
    .tasks = if (is.numeric(tasks)) as.double(tasks) else unname(tasks),
    .reuse = isTRUE(reuse)
  )
}

# As match.fun() would, were it called from spmd_lapply().
find_function <- function(f, expr, caller) {
  name <- if (is_string(f) || is.name(f)) f else expr
  if (!is.function(f) && (is_string(name) || is.name(name))) {
    f <- get0(as.character(name), caller, "function")
  }
  check(is.function(f), "`FUN` must be a function.")
  f
}

# What all ranks need to know of a loop. `wanted` are the positions in `x` of the results to return,
# and `todo` those of the tasks to run.
new_loop <- function(x, seed, tasks, progress) {
  x <- if (!is.vector(x) || is.object(x)) as.list(x) else x
  wanted <- if (is.character(tasks)) match(tasks, names(x)) else tasks %||% seq_along(x)
  is_unknown <- if (!is.null(tasks)) {
    is.na(wanted) | wanted < 1 | wanted > length(x) | wanted %% 1 > 0
  }
  check(!any(is_unknown), "`X` has no task ", format_value(tasks[is_unknown]), " of `.tasks`.")
  list(
    x = x,
    seed = as.integer(seed),
    kinds = RNGkind()[-1L],
    wanted = wanted,
    todo = if (is.null(tasks)) wanted else unique(as.integer(wanted)),
    progress = progress
  )
}

restore_tasks <- function(loop) {
  is_done <- loop$todo %in% unlist(field_of(loop$earlier, "indices"))
  if (any(is_done)) {
    total <- count_of(length(is_done), "task")
    message(sprintf("Restored %d of %s from '%s'.", sum(is_done), total, loop$folder))
  }
  loop$restored <- sum(is_done)
  loop$todo <- loop$todo[!is_done]
  loop
}

# Returns each rank's chunk of results, or raises the ranks' errors as one.
run_tasks <- function(loop, run_task, keeps_errors, comm) {
  todo <- length(loop$todo)
  dealer <- task_dealer(todo, comm)
  total <- sum(todo, loop$restored)
  report <- progress_reporter(loop$progress, total, todo, dealer$mark, is_root(comm))
  outcomes <- gather_list(work_through(loop, run_task, keeps_errors, dealer, report, comm), comm)
  .Call(C_tickets_close, comm)
  errors <- field_of(outcomes, "error")
  if (any(lengths(errors) > 0L)) {
    stop(pooled_error(errors))
  }
  if (is_root(comm)) {
    report(todo)
  }
  outcomes
}

# Runs tasks on this rank until none is left or one fails. Returns list(indices, values, error).
work_through <- function(loop, run_task, keeps_errors, dealer, report, comm) {
  suppressWarnings(set.seed(loop$seed, "L'Ecuyer-CMRG", loop$kinds[[1L]], loop$kinds[[2L]]))
  first_stream <- random_state()
  save <- task_saver(loop$folder)
  indices <- integer()
  values <- list()
  failures <- list()
  running <- NULL
  size <- comm_size(comm)
  name_task <- function(warning) {
    if (!is.null(running)) {
      warning(task_condition(warning, "Task %s: %s", running, loop$x))
      tryInvokeRestart("muffleWarning")
    }
  }
  work <- function() {
    while (!is.na(position <- dealer$draw())) {
      # Of the tasks drawn so far, each rank may still be running one.
      report(position - size)
      running <<- index <- loop$todo[[position]]
      set_random_state(task_stream(first_stream, index))
      values[length(values) + 1L] <<- list(run_task(index))
      running <<- NULL
      indices[[length(values)]] <<- index
      save(indices, values)
    }
  }
  # However this rank leaves the loop, the others stop, and what is finished is kept.
  on.exit(
    if (.Call(C_is_in_step)) {
      dealer$cancel()
      save(indices, values, now = TRUE)
    }
  )
  repeat {
    error <- attempt_alone(
      "spmd_lapply",
      comm,
      withCallingHandlers(work(), warning = name_task)
    )$error
    if (is.null(running) || !keeps_errors) {
      break
    }
    failures[[length(failures) + 1L]] <- task_condition(error, NULL, running, loop$x)
    running <- NULL
  }
  on.exit()
  if (!is.null(error) && .Call(C_is_in_step)) {
    dealer$cancel()
  }
  if (!is.null(running)) {
    error <- task_condition(error, "Task %s failed: %s", running, loop$x)
  }
  saved <- attempt_alone("spmd_lapply", comm, save(indices, values, now = TRUE))
  list(
    indices = c(indices, unlist(field_of(failures, "task"))),
    values = if (is.null(error)) c(values, failures),
    error = error %||% saved$error
  )
}

# Adds the task to a condition, and with a `template` also to its message.
task_condition <- function(condition, template, index, x) {
  name <- names(x)[index]
  if (!is.null(template)) {
    label <- paste0(index, if (is_string(name)) sprintf(" (\"%s\")", name))
    condition$message <- sprintf(template, label, conditionMessage(condition))
  }
  condition$task <- index
  condition
}
