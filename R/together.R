#' Make one rank's error every rank's
#'
#' An error that one rank catches alone, outside any call of tutti, leaves the others a step ahead.
#' These two functions turn it into the same `tutti_rank_error` on every rank, so a script can
#' recover and go on. That error has the message, classes and call of the original, which is in its
#' `parent` field.
#'
#' `together()` evaluates `expr` on every rank. An error on any rank reaches the others, also where
#' they wait for it in another call. Equal warnings are raised once, on rank 0, with their ranks.
#' Calls of `together()` may nest. A `return()`, `break` or `next` in `expr` ends it on that rank. A
#' collective that [on.exit()] makes after an error works only if all ranks are cleaning up.
#'
#' `on_root()` evaluates `expr` on `root` alone. A collective in it that needs the waiting ranks is
#' an error at once; use [comm_self()] there. A `return()`, `break` or `next` in it would take the
#' root alone elsewhere, so it is an error on the other ranks.
#'
#' If [tryCatch()] catches a warning of either function on the one rank that raises it, the other
#' ranks signal that warning too, so that the same handler runs on all. Where nothing catches it,
#' and after any other condition that ends `expr`, they get an error with its text.
#'
#' @param expr An expression: the code to run, in the caller's environment.
#' @param root A whole number, from 0: the rank that evaluates `expr`.
#' @inheritParams comm_world
#' @return `together()` returns this rank's value of `expr`. `on_root()` returns the root's value,
#'   on every rank.
#' @examples
#' settings <- on_root(list(started = Sys.time()))
#'
#' for (input in list(1, "two", 3)) {
#'   total <- tryCatch(together(allreduce(log(input))), tutti_rank_error = function(error) NA)
#'   print_root(total)
#' }
#' @export
together <- function(expr, comm = comm_world()) {
  code <- substitute(expr)
  outcome <- collective("together", comm, function(comm) {
    barrier(comm)
    run_together(expr, comm, code)
  })
  act_on(outcome)
}

# Evaluates `expr`, whose unevaluated form is `code`, and returns the outcome that the ranks agree
# on. All ranks must have met before it. It makes the closing round of the frame of `comm`.
run_together <- function(expr, comm, code) {
  warnings <- NULL
  keep_warning <- function(warning) {
    if (getOption("warn") < 2L) {
      warnings <<- add_warning(warnings, warning)
      tryInvokeRestart("muffleWarning")
    }
  }
  first_error <- NULL
  outer_error <- unwinding$error
  keep_error <- function(error) {
    first_error <<- first_error %||% error
    set_unwinding(first_error)
  }
  outcome <- attempt(collective("block", comm, function(comm) {
    on.exit(if (!is.null(first_error)) set_unwinding(outer_error))
    outcome <- hold_jump(
      withCallingHandlers(withVisible(expr), warning = keep_warning, error = keep_error)
    )
    if (is.null(outcome$jump)) {
      return(outcome)
    }
    # return(), break and next only end `expr` early; any other jump is a failure. R does not tell
    # those three from a jump to a restart, so the code is searched for them.
    if (outcome$is_to_handler || !any(c("return", "break", "next") %in% all.names(code))) {
      .Call(C_resume_jump, outcome$jump)
    }
    list(jump = outcome$jump, visible = FALSE)
  }))
  if (!.Call(C_is_in_step)) {
    return(outcome)
  }
  outcome$error <- cause_among(first_error, outcome$error)
  has_failed <- is.null(outcome$visible)
  if (!.Call(C_conclude, comm, has_failed || !is.null(warnings))) {
    return(outcome)
  }
  error <- if (has_failed) error_of(outcome, "together")
  reports <- gather_list(list(error = error, warnings = list_warnings(warnings)), comm)
  if (any(lengths(field_of(reports, "warnings")) > 0L)) {
    on_root(raise_warnings(field_of(reports, "warnings")), comm = comm)
  }
  error <- common_error(field_of(reports, "error"))
  if (is.null(error) || (has_failed && !is.null(outcome$jump))) outcome else list(error = error)
}

# Holds the error that is leaving the user's code, while its on.exit() and `finally` code runs.
unwinding <- new.env(parent = emptyenv())

set_unwinding <- function(error) {
  unwinding$error <- error
  .Call(C_set_cleanup, !is.null(error))
}

# The error to report. After the user's own error, a collective in cleanup code may fail too, and
# that must not hide the first.
cause_among <- function(first, last) {
  is_hidden <- inherits(last, "tutti_error") && !is.null(first) && !inherits(first, "tutti_error")
  if (is_hidden) first else last
}

# Keeps the first warning of each text. A hash table has no order, so each entry has its position.
add_warning <- function(warnings, warning) {
  warnings <- warnings %||% utils::hashtab()
  if (is.null(utils::gethash(warnings, conditionMessage(warning)))) {
    kept <- list(utils::numhash(warnings) + 1L, portable_condition(warning))
    utils::sethash(warnings, conditionMessage(warning), kept)
  }
  warnings
}

list_warnings <- function(warnings) {
  listed <- list()
  if (!is.null(warnings)) {
    length(listed) <- utils::numhash(warnings)
    utils::maphash(warnings, function(text, kept) listed[[kept[[1L]]]] <<- kept[[2L]])
  }
  listed
}

# The one error that all ranks raise, given each rank's own or NULL.
common_error <- function(errors) {
  # A rank that was only stopped by another's failure is not at fault.
  is_consequence <- vapply(errors, function(error) isTRUE(error$is_consequence), NA)
  if (any(lengths(errors) > 0L & !is_consequence)) {
    errors[is_consequence] <- list(NULL)
  }
  failed <- Filter(Negate(is.null), errors)
  if (length(failed) == 0L) {
    return(NULL)
  }
  error <- failed[[1L]]
  # An error from a collective already names the ranks at fault.
  is_pooled <- inherits(error, "tutti_error") &&
    length(error$ranks) > 0L &&
    (length(failed) == length(errors) || isTRUE(error$is_consequence)) &&
    length(unique(lapply(failed, conditionMessage))) == 1L
  if (is_pooled) `class<-`(error, union("tutti_rank_error", class(error))) else pooled_error(errors)
}

raise_warnings <- function(by_rank) {
  ranks <- rep(seq_along(by_rank) - 1L, lengths(by_rank))
  warnings <- do.call(c, by_rank)
  messages <- vapply(warnings, conditionMessage, "")
  for (equal in split(seq_along(messages), match(messages, messages))) {
    first <- warnings[[equal[[1L]]]]
    warning(warningCondition(
      sprintf("On %s: %s", format_ranks(ranks[equal]), conditionMessage(first)),
      ranks = ranks[equal],
      class = setdiff(class(first), c("rlang_warning", "warning", "condition")),
      call = conditionCall(first)
    ))
  }
}

#' @rdname together
#' @export
on_root <- function(expr, root = 0, comm = comm_world()) {
  .External2(C_on_root, if (missing(comm)) world else comm, "on_root", FALSE)
}
