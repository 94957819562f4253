# A team as the workers of future::plan(cluster). That package's own cluster backend can poll only
# sockets, and empties a worker's workspace, so tweak() swaps this one in when the workers are a
# team.

team_plan <- function() {
  # Before version 1.40, future calls this function. Later versions call the `factory`.
  plan <- function(..., workers = NULL, persistent = FALSE, envir = parent.frame()) {
    future <- future::MultiprocessFuture(..., envir = envir)
    class(future) <- c("TeamFuture", class(future))
    future$backend <- list2env(list(workers = workers, persistent = persistent))
    invisible(if (future$lazy) future else future::run(future))
  }
  structure(
    plan,
    class = c("tutti_plan", "multiprocess", "future", "function"),
    init = TRUE,
    factory = new_backend,
    tweakable = c("workers", "persistent")
  )
}

new_backend <- function(workers, persistent = FALSE, ..., envir) {
  link_of(workers, "workers")
  backend <- getExportedValue("future", "FutureBackend")(
    workers = workers,
    persistent = persistent,
    ...
  )
  backend$futureClasses <- c("TeamFuture", "MultiprocessFuture", "Future")
  structure(backend, class = c("TeamFutureBackend", class(backend)))
}

idle_ranks <- function(team) {
  ranks <- ranks_of(team)
  ranks[link_of(team, "workers")$unanswered[ranks + 1L] == 0L]
}

count_idle_ranks <- function(team) {
  take_arrived(link_of(team, "workers"))
  length(idle_ranks(team))
}

launch_future <- function(future, backend) {
  team <- backend$workers
  link <- link_of(team, "workers")
  send_settings(link)
  repeat {
    backend$running <- Filter(function(other) !other$request$is_done, backend$running)
    if (count_idle_ranks(team) > 0L) {
      break
    }
    lapply(backend$running, function(other) show_reports(other$request))
    listen(link)
  }
  task <- list(
    expr = future::getExpression(future, mc.cores = 1L, immediateConditions = TRUE),
    # From future 1.40 on, the expression holds the globals.
    globals = if (!inherits(backend, "FutureBackend")) lapply(future$globals, identity),
    persistent = isTRUE(backend$persistent)
  )
  future$request <- send_command(link, idle_ranks(team)[[1L]], "future", task)
  future$state <- "running"
  backend$running <- c(backend$running, future)
  invisible(future)
}

# Returns whether the future has its result.
collect_future <- function(future, waits) {
  request <- future$request
  if (is.null(future$result) && await_any(request$link, list(request), waits) > 0L) {
    result <- read_answer(request)
    request$answers <- NULL
    if (future$state == "running" && is.null(request$failed)) {
      future$state <- "finished"
    } else if (future$state == "running") {
      future$state <- "failed"
      result <- future::FutureError(conditionMessage(result$error), future = future)
    } else if (
      !is.null(request$failed) || inherits(result$conditions[[1L]]$condition, "interrupt")
    ) {
      interruption <- getExportedValue("future", "FutureInterruptError")
      result <- interruption("The future was canceled.", future = future)
    }
    future$result <- result
  }
  !is.null(future$result)
}

# Runs on a rank. Each future starts by itself, so a collective in one could pair with any other
# call, and is refused.
run_future <- function(task) {
  if (!task$persistent) {
    own <- set_workspace_aside()
    on.exit(restore_workspace(own))
  }
  list2env(as.list(task$globals), globalenv())
  work_alone("future", world, eval(task$expr, globalenv()))
}

set_workspace_aside <- function() {
  own <- new.env(parent = emptyenv())
  move_variables(globalenv(), own)
  own
}

restore_workspace <- function(own) {
  suspendInterrupts({
    clear_workspace()
    move_variables(own, globalenv())
  })
}

move_variables <- function(from, to) {
  for (name in names(from)) {
    if (bindingIsActive(name, from)) {
      makeActiveBinding(name, activeBindingFunction(name, from), to)
    } else {
      to[[name]] <- from[[name]]
    }
    if (bindingIsLocked(name, from)) {
      lockBinding(name, to)
    }
  }
  rm(list = names(from), envir = from)
}

# Not in NAMESPACE, as some of the generics are missing before future 1.40.
register_future_methods <- function(...) {
  plan_workers <- function(evaluator) formals(evaluator)$workers
  methods <- list(
    tweak.cluster = function(strategy, ..., penvir = parent.frame()) {
      if (!inherits(list(...)$workers, "tutti_team")) {
        return(NextMethod())
      }
      future::tweak(team_plan(), ..., penvir = penvir)
    },
    nbrOfWorkers.tutti_plan = function(evaluator) length(plan_workers(evaluator)),
    nbrOfWorkers.TeamFutureBackend = function(evaluator) length(evaluator$workers),
    nbrOfFreeWorkers.tutti_plan = function(evaluator, ...) {
      count_idle_ranks(plan_workers(evaluator))
    },
    nbrOfFreeWorkers.TeamFutureBackend = function(evaluator, ...) {
      count_idle_ranks(evaluator$workers)
    },
    launchFuture.TeamFutureBackend = function(backend, future, ...) launch_future(future, backend),
    listFutures.TeamFutureBackend = function(backend, ...) {
      start <- vapply(backend$running, function(future) future$start %||% NA_real_, 0)
      data.frame(start, resolved = vapply(backend$running, future::resolved, NA))
    },
    interruptFuture.TeamFutureBackend = function(backend, future, ...) {
      if (!future$request$is_done) {
        interrupt_request(future$request)
      }
      future
    },
    # A change of plan leaves the team and its futures running; only stop_team() ends them.
    stopWorkers.TeamFutureBackend = function(backend, ...) TRUE,
    run.TeamFuture = function(future, ...) {
      is_old <- !is.null(future$backend) && !inherits(future$backend, "FutureBackend")
      if (is_old && future$state == "created") {
        launch_future(future, future$backend)
      } else {
        NextMethod()
      }
    },
    resolved.TeamFuture = function(x, run = TRUE, ...) {
      if (x$state == "created") {
        if (run && future::nbrOfFreeWorkers() > 0L) {
          future::run(x)
        }
        return(FALSE)
      }
      collect_future(x, waits = FALSE) && NextMethod()
    },
    result.TeamFuture = function(future, ...) {
      if (future$state == "created") {
        future::run(future)
      }
      collect_future(future, waits = TRUE)
      if (inherits(future$result, "FutureError")) stop(future$result) else future$result
    }
  )
  namespace <- asNamespace("future")
  for (name in names(methods)) {
    generic <- sub("\\..*", "", name)
    if (exists(generic, namespace, inherits = FALSE)) {
      registerS3method(generic, sub(".*\\.", "", name), methods[[name]], namespace)
    }
  }
}
