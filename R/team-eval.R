#' Evaluate code on every rank of a team
#'
#' `team_eval()` evaluates `.expr` in each rank's global environment, so what it assigns stays for
#' later calls. `spmd_eval()` does so on a team that lasts for this one call, which suits tests.
#'
#' Output, messages and warnings come back as they happen, labelled by rank. An error on any rank
#' stops all of them, as in [together()], and comes back as one `tutti_rank_error`; its `tracebacks`
#' field has the calls of each rank at fault. The team lives on with its data.
#'
#' Values travel as in [bcast()], so lists may nest 1,000 levels deep.
#'
#' An interrupt stops the ranks in the same way. If a rank is in compiled code that does not check
#' for interrupts, a message says so, and the next call waits for it.
#'
#' @param .team A team from [start_team()].
#' @param .n A whole number of ranks.
#' @param .expr An expression.
#' @param ... Named values, assigned on every rank first. For `spmd_eval()`, also `.scatter` and
#'   `.ranks`.
#' @param .scatter `NULL` or a named list. Each rank is assigned its rows of each element, as by
#'   [scatter_from()].
#' @param .ranks `NULL` or a vector of the ranks whose values to return.
#' @return A list with each rank's value, or `NULL` where that is invisible. The list is itself
#'   invisible if all are.
#' @examples
#' # Open MPI refuses to run as root unless it is told to.
#' may_launch <- Sys.info()[["user"]] != "root" || nzchar(Sys.getenv("OMPI_ALLOW_RUN_AS_ROOT"))
#' if (may_launch && nzchar(Sys.which("mpiexec")) && requireNamespace("processx")) {
#'   team <- start_team(2)
#'   team_eval(team, n <- nrow(cars), .scatter = list(cars = mtcars))
#'   print(team_eval(team, global_mean(cars[[column]]), column = "mpg", .ranks = 0))
#'   stop_team(team)
#'
#'   print(spmd_eval(2, allreduce(comm_rank())))
#' }
#' @export
team_eval <- function(.team, .expr, ..., .scatter = NULL, .ranks = NULL) {
  link <- link_of(.team, ".team")
  ranks <- seq_along(link$unanswered) - 1L
  data <- list(variables = list(...), scatter = .scatter)
  check(!missing(.expr), "`.expr` is missing.")
  check(is_named_list(data$variables), "Every argument in `...` must have a name.")
  check(is.null(.scatter) || is_named_list(.scatter), "`.scatter` must be a named list.")
  check(
    is.null(.ranks) || (is.numeric(.ranks) && all(.ranks %in% ranks)),
    "`.ranks` must be ranks from 0 to ",
    max(ranks),
    "."
  )
  has_data <- length(data$variables) + length(.scatter) > 0L
  command <- list(type = "eval", expr = substitute(.expr), wanted = .ranks, has_data = has_data)
  answers <- ask(link, ranks, command, if (has_data) data)
  if (!is.null(answers[[1L]]$error)) {
    stop(team_error(answers))
  }
  answers <- answers[(.ranks %||% ranks) + 1L]
  values <- field_of(answers, "value")
  if (any(lengths(answers) > 0L)) values else invisible(values)
}

is_named_list <- function(x) {
  is.list(x) && (length(x) == 0L || (!is.null(names(x)) && all(nzchar(names(x)))))
}

team_error <- function(answers) {
  error <- answers[[1L]]$error
  error$tracebacks <- `names<-`(field_of(answers, "traceback")[error$ranks + 1L], error$ranks)
  calls <- Find(length, error$tracebacks)
  if (length(calls) > 1L) {
    error$message <- paste0(
      error$message,
      "\nCalls: ",
      paste(sub("\\(.*", "", utils::tail(calls, 8L)), collapse = " -> ")
    )
  }
  if (is.null(error$call)) {
    error["call"] <- list(user_call())
  }
  error
}

#' @rdname team_eval
#' @export
spmd_eval <- function(.n, .expr, ...) {
  team <- start_team(.n)
  on.exit(stop_team(team))
  eval(substitute(team_eval(team, expr, ...), list(expr = substitute(.expr))))
}
