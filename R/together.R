#' Share errors among ranks
#'
#' An error that one rank catches alone leaves the others a step ahead. These two functions turn
#' it into the same `tutti_rank_error` on every rank, so a script can recover and go on. That error
#' has the message, classes and call of the original, which is in its `parent` field.
#'
#' `together()` evaluates `expr` on every rank. An error on any rank reaches the others, also where
#' they are inside a collective of `comm` or of a part of it. Equal warnings are raised once, on
#' rank 0, with their ranks. Blocks may nest.
#'
#' `on_root()` evaluates `expr` on `root` alone. A collective in it that needs the waiting ranks is
#' an error at once; use [comm_self()] there.
#'
#' @param expr An expression.
#' @param root A rank.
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
  agree("together", comm)
  run_block(expr, comm)
}

# For ranks that are known to enter the block together.
run_block <- function(expr, comm) {
  warnings <- list()
  keep_warning <- function(warning) {
    if (getOption("warn") < 2L) {
      is_new <- !any(vapply(warnings, same_message, NA, warning))
      if (is_new) {
        warnings[[length(warnings) + 1L]] <<- portable_condition(warning)
      }
      tryInvokeRestart("muffleWarning")
    }
  }
  error <- NULL
  # On exit, so that return(), break and next close the block too.
  on.exit(close_together(error, warnings, comm))
  outcome <- tryCatch(
    withCallingHandlers(withVisible(expr), warning = keep_warning),
    error = function(caught) error <<- caught
  )
  if (isTRUE(outcome$visible)) outcome$value else invisible(outcome$value)
}

same_message <- function(a, b) identical(conditionMessage(a), conditionMessage(b))

close_together <- function(error, warnings, comm) {
  if (!.Call(C_is_in_step)) {
    return(if (!is.null(error)) stop(error))
  }
  if (is.null(error)) {
    ended <- .Call(C_together_end, length(warnings) > 0L, comm)
    if (is.list(ended)) {
      return(close_together(ended, warnings, comm))
    }
    if (!ended) {
      return()
    }
  } else {
    .Call(C_together_fail, comm)
    # A rank that was only stopped by another's failure is not at fault.
    error <- if (!isTRUE(error$is_consequence)) portable_condition(error)
  }
  reports <- gather_list(list(error = error, warnings = warnings), comm)
  if (is_root(comm)) {
    raise_warnings(field_of(reports, "warnings"))
  }
  raise_errors(field_of(reports, "error"))
}

raise_errors <- function(errors) {
  failed <- Filter(Negate(is.null), errors)
  if (length(failed) == 0L) {
    return()
  }
  is_pooled <- length(failed) == length(errors) &&
    inherits(failed[[1L]], "tutti_error") &&
    length(failed[[1L]]$ranks) > 0L &&
    all(vapply(failed, same_message, NA, failed[[1L]]))
  if (!is_pooled) {
    stop(pooled_error(errors))
  }
  error <- failed[[1L]]
  class(error) <- union("tutti_rank_error", class(error))
  stop(error)
}

raise_warnings <- function(by_rank) {
  ranks <- rep(seq_along(by_rank) - 1L, lengths(by_rank))
  warnings <- do.call(c, by_rank)
  messages <- vapply(warnings, conditionMessage, "")
  for (i in which(!duplicated(messages))) {
    from <- ranks[messages == messages[[i]]]
    classes <- setdiff(class(warnings[[i]]), c("rlang_warning", "warning", "condition"))
    warning(warningCondition(
      sprintf("On %s: %s", format_ranks(from), messages[[i]]),
      ranks = from,
      class = classes,
      call = conditionCall(warnings[[i]])
    ))
  }
}

#' @rdname together
#' @export
on_root <- function(expr, root = 0, comm = comm_world()) {
  outcome <- evaluate_on_root("on_root", withVisible(expr), root, comm)
  outcome <- bcast(outcome, root, comm)
  if (outcome$visible) outcome$value else invisible(outcome$value)
}

# The value of `expr` on the root and NULL elsewhere, or its error on every rank.
evaluate_on_root <- function(name, expr, root, comm) {
  force(root)
  agree(name, comm, list(root = as_rank(root, "root", comm)))
  outcome <- NULL
  on.exit(report_from_root(name, outcome, root, comm))
  outcome <- if (comm_rank(comm) == root) attempt_alone(name, comm, expr) else list()
  outcome$value
}

report_from_root <- function(name, outcome, root, comm) {
  if (is.null(outcome)) {
    outcome <- list(error = simpleError(sprintf("The expression jumped out of %s().", name)))
  }
  error <- if (.Call(C_is_in_step)) bcast(outcome$error, root, comm)
  if (!is.null(error)) stop_for_rank(error, root)
}

# Evaluates `expr` while the other ranks of `comm` are busy elsewhere, so that it must not call on
# them. Returns list(value = ) or list(error = , rank = ).
attempt_alone <- function(name, comm, expr) {
  .Call(C_enter_solo, name, comm)
  on.exit(.Call(C_leave_solo))
  tryCatch(
    list(value = expr),
    error = function(error) list(error = portable_condition(error), rank = comm_rank(comm))
  )
}

stop_for_rank <- function(error, rank, what = "Error") {
  stop(pooled_error(c(vector("list", rank), list(error)), what = what))
}
