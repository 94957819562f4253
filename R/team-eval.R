#' Evaluate code on every rank of a team
#'
#' `team_eval()` evaluates `.expr` in each rank's global environment, so what it assigns stays for
#' later calls. `spmd_eval()` does so on a team that lasts for this one call, which suits tests.
#'
#' The ranks follow the console's library paths, working directory, locale and time zone. They load
#' a package from its source whenever `pkgload::load_all()` has done so at the console. An
#' expression in a package, or in its tests, sees that package's functions and imports. Other
#' variables, attached packages and [options()] do not reach the ranks: send variables in `...`, and
#' call [library()] and `options()` on the ranks.
#'
#' Output, messages, warnings and progress bars come back as they happen, labelled by rank. A plot
#' is drawn on the console's device. An error on any rank stops all of them, as in [together()], and
#' comes back as one `tutti_rank_error`; its `tracebacks` field has the calls of each rank at fault.
#' The team lives on with its data. [browser()], [quit()] and [finalize()] are such errors; a crash
#' or `base::quit()` ends the team.
#'
#' An interrupt stops the ranks in the same way, also in [await()]. If a rank is in compiled code
#' that does not check for interrupts, a message says so, and the next call waits for it.
#'
#' @param .team A team from [start_team()], whose ranks evaluate `.expr`.
#' @param .n A whole number: how many ranks to start.
#' @param .expr An expression for the ranks to evaluate.
#' @param ... Values to assign on every rank first: named, or variables, which go under their own
#'   names. They travel as in [bcast()]. For `spmd_eval()`, also `.scatter`, `.ranks` and `.quoted`.
#' @param .scatter `NULL` or a named list. Each rank is assigned its rows of each element, as by
#'   [scatter_from()].
#' @param .ranks A numeric vector of the ranks whose values to return, or `NULL` for all.
#' @param .quoted A stored expression, as from [quote()] or [parse()], in place of `.expr`.
#' @param .wait A logical: whether to wait for the values. `FALSE` returns at once, while the ranks
#'   work through their commands in order. What they print, signal and plot shows in [await()] or
#'   [is_ready()]. Stopping the team stops them, with a message.
#' @return A list with each rank's value, or `NULL` where that is invisible. The list is itself
#'   invisible if all are. With `.wait = FALSE`, a request, of which [await()] gives that list.
#' @examples
#' # Open MPI refuses to run as root unless it is told to.
#' may_launch <- Sys.info()[["user"]] != "root" || nzchar(Sys.getenv("OMPI_ALLOW_RUN_AS_ROOT"))
#' if (may_launch && mpi_info()$library != "none" && nzchar(Sys.which("mpiexec"))) {
#'   team <- start_team(2)
#'   team_eval(team, n <- nrow(cars), .scatter = list(cars = mtcars))
#'   column <- "mpg"
#'   print(team_eval(team, global_mean(cars[[column]]), column, .ranks = 0))
#'   request <- team_eval(team, allreduce(n), .wait = FALSE)
#'   print(await(request))
#'   stop_team(team)
#'
#'   print(spmd_eval(2, allreduce(comm_rank())))
#' }
#' @export
team_eval <- function(
  .team,
  .expr,
  ...,
  .scatter = NULL,
  .ranks = NULL,
  .quoted,
  .wait = TRUE
) {
  link <- link_of_whole(.team, ".team")
  command <- if (!missing(.quoted)) {
    check(
      is.language(.quoted),
      "`.quoted` must be an expression, as from quote() or parse()."
    )
    # The first unnamed argument is then a variable like the others.
    first <- if (!missing(.expr)) name_variables(list(.expr), list(substitute(.expr)))
    list(expr = .quoted, variables = first)
  } else {
    if (missing(.expr)) {
      stop_bad_argument("`.expr` is missing.")
    }
    list(expr = substitute(.expr))
  }
  if (...length() > 0L) {
    command$variables <- c(command$variables, name_variables(list(...), substitute(...())))
  }
  if (!is.null(.scatter)) {
    check(is_named_list(.scatter), "`.scatter` must be a named list.")
    command$scatter <- as.list(.scatter)
  }
  if (length(command) > 1L) {
    check_names(c(names(command$variables), names(command$scatter)))
  }
  if (!is.null(.ranks)) {
    check(
      is.numeric(.ranks) && all(.ranks %in% link$ranks),
      "`.ranks` must be ranks from 0 to ",
      link$size - 1L,
      "."
    )
    command$wanted <- .ranks
  }
  if (!missing(.wait)) {
    check(is_flag(.wait), "`.wait` must be TRUE or FALSE.")
  }
  evaluate_on(link, command, parent.frame(), .wait)
}

is_named_list <- function(x) {
  is.list(x) && (length(x) == 0L || (!is.null(names(x)) && all(nzchar(names(x)))))
}

# Also catches a shortened option, such as `.rank`, which R would put in `...`.
check_names <- function(names) {
  if (anyDuplicated(names) > 0L) {
    stop_bad_argument(sprintf("The variable `%s` is given twice.", names[[anyDuplicated(names)]]))
  }
  for (name in names[startsWith(as.character(names), ".")]) {
    meant <- Find(function(own) startsWith(own, name), c(".scatter", ".ranks", ".quoted", ".wait"))
    check(is.null(meant) || nchar(name) < 3L, "Write `", meant, "` in full, and not `", name, "`.")
  }
}

name_variables <- function(values, expressions) {
  names <- names(values) %||% character(length(values))
  for (i in which(!nzchar(names))) {
    check(
      is.name(expressions[[i]]),
      "An argument in `...` must have a name or be a variable, but one is `",
      deparse(expressions[[i]], nlines = 1L),
      "`."
    )
    names[[i]] <- as.character(expressions[[i]])
  }
  `names<-`(values, names)
}

evaluate_on <- function(link, command, caller = globalenv(), waits = TRUE) {
  send_settings(link, caller)
  request <- NULL
  on.exit(abandon(link, c(request)))
  request <- send_eval(link, command)
  request$wanted <- command$wanted
  request$caller <- caller
  if (waits) {
    await_any(link, list(request))
  } else {
    link$unawaited <- c(Filter(has_news, link$unawaited), request)
  }
  on.exit()
  if (waits) {
    values_of(request)
  } else {
    structure(list2env(list(own = request)), class = "tutti_request")
  }
}

values_of <- function(request) {
  request$is_read <- TRUE
  if (!is.null(request$failed)) {
    stop(team_error(request))
  }
  wanted <- (if (is.null(request$wanted)) request$ranks else request$wanted) + 1L
  answers <- if (is.null(request$is_bundled)) {
    lapply(request$answers[wanted], unpack_message)
  } else {
    unpack_message(request$answers[[1L]])[wanted]
  }
  if (is.null(answers)) {
    return(invisible(vector("list", length(wanted))))
  }
  values <- lapply(answers, .subset2, "value")
  if (any(lengths(answers) > 0L)) values else invisible(values)
}

# Whether the user has yet to learn that a request is unfinished or has failed.
has_news <- function(request) {
  is.null(request$is_read) &&
    is.null(request$is_dropped) &&
    (!request$is_done || !is.null(request$failed))
}

# Runs when the team ends. A warning would not show at R's exit, and could be turned into an error
# that cuts the ending short, so this gives a message.
tell_of_unawaited <- function(link) {
  take_arrived(link)
  for (request in Filter(has_news, link$unawaited)) {
    message(
      "The team ends with a request that was never awaited",
      if (request$is_done) {
        paste0(", and has failed:\n", team_error(request)$message)
      } else {
        ", and is unfinished."
      }
    )
  }
  link$unawaited <- NULL
}

request_of <- function(handle) {
  check(inherits(handle, "tutti_request"), "`request` must be a request, or a list of them.")
  handle[["own"]]
}

await_team <- function(handle) {
  request <- request_of(handle)
  is_interrupted <- FALSE
  on.exit(if (is_interrupted) abandon(request$link, list(request)))
  withCallingHandlers(
    await_any(request$link, list(request)),
    interrupt = function(interrupt) is_interrupted <<- TRUE
  )
  values_of(request)
}

team_is_ready <- function(handle) {
  request <- request_of(handle)
  await_any(request$link, list(request), waits = FALSE) > 0L
}

team_error <- function(request) {
  ranks <- sort(request$failed) - 1L
  failures <- vector("list", length(request$ranks))
  failures[ranks + 1L] <- lapply(ranks + 1L, read_answer, request = request)
  error <- common_error(field_of(failures, "error"))
  # testthat would take it for an expectation of the console's own.
  class(error) <- grep("^expectation", class(error), value = TRUE, invert = TRUE)
  error$tracebacks <- `names<-`(field_of(failures, "traceback")[error$ranks + 1L], error$ranks)
  calls <- Find(length, error$tracebacks)
  error$message <- paste(
    c(
      error$message,
      if (length(calls) > 1L) {
        paste("Calls:", paste(sub("(.)\\(.*", "\\1", utils::tail(calls, 8L)), collapse = " -> "))
      },
      how_to_send(error$parent, request$caller)
    ),
    collapse = "\n"
  )
  if (is.null(error$call)) {
    error["call"] <- list(user_call())
  }
  error
}

# A hint, if the error is that a rank lacks something that the console has.
how_to_send <- function(error, caller) {
  text <- if (inherits(error, "condition")) conditionMessage(error)[[1L]] else ""
  name <- sub("^[^'\"]*['\"](.*)['\"][^'\"]*$", "\\1", text, useBytes = TRUE)
  Encoding(name) <- Encoding(text)
  templates <- c("object '%s' not found", "could not find function \"%s\"")
  is_missing <- text %in%
    gettextf(templates, name, domain = "R") ||
    startsWith(text, sprintf("object '%s' of mode", name))
  if (!is_missing || !exists(name, caller)) {
    return(NULL)
  }
  while (!exists(name, caller, inherits = FALSE)) {
    caller <- parent.env(caller)
  }
  if (startsWith(environmentName(caller), "package:")) {
    package <- sub("package:", "", environmentName(caller), fixed = TRUE)
    sprintf(
      "The console has it from %1$s. Attach that with team_eval(team, library(%1$s)).",
      package
    )
  } else {
    sprintf("The console has it. Send it as an argument: team_eval(team, <code>, %s).", name)
  }
}

#' @rdname team_eval
#' @export
spmd_eval <- function(.n, .expr, ...) {
  check(!".wait" %in% ...names(), "spmd_eval() always waits, as its team ends with it.")
  team <- start_team(.n)
  on.exit(stop_team(team))
  # Calls team_eval() from the caller's environment, so that the ranks see the caller's package and
  # the variables in `...` keep their names.
  call <- substitute(tutti::team_eval(.team, expr, ...), list(expr = substitute(.expr)))
  as.function(c(formals(function(.team, ...) NULL), call), parent.frame())(team, ...)
}
