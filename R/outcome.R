# How the user's code has ended on one rank, held so that the ranks can tell each other before any
# of them acts on it. An outcome is a list with one of:
#
# - a `value`, and whether it is `visible`;
# - an `error`, and from the root perhaps the `warning` that a handler has caught there;
# - any other `jump`, which only its own rank can resume, and the `condition` if it `is_to_handler`.

hold_jump <- function(expr) .External2(C_hold_jump)

# `expr` gives an outcome itself, unless it is left.
attempt <- function(expr) {
  held <- hold_jump(tryCatch(expr, error = function(error) list(error = error)))
  held$value %||% held
}

deliver <- function(outcome) {
  if (!is.null(outcome$jump)) {
    .Call(C_resume_jump, outcome$jump)
  }
  if (!is.null(outcome$warning)) {
    withRestarts(signalCondition(outcome$warning), muffleWarning = function() NULL)
  }
  if (!is.null(outcome$error)) {
    stop(outcome$error)
  }
  if (outcome$visible) outcome$value else invisible(outcome$value)
}

# What an outcome that has no value means to the other ranks.
error_of <- function(outcome, name) {
  if (!is.null(outcome$error)) {
    return(portable_condition(outcome$error))
  }
  caught <- outcome$condition
  text <- if (inherits(caught, "condition")) conditionMessage(caught) else caught
  simpleError(paste(
    c(sprintf("The expression jumped out of %s()", name), trimws(text)),
    collapse = ": "
  ))
}

# Evaluates `expr` while the other ranks of `comm` are busy elsewhere, so that it must not call on
# them.
work_alone <- function(name, comm, expr) {
  .Call(C_enter_solo, name, comm)
  on.exit(.Call(C_leave_solo))
  expr
}

# The same, with list(value = ) or list(error = , rank = ) as the result.
attempt_alone <- function(name, comm, expr) {
  tryCatch(
    list(value = work_alone(name, comm, expr)),
    error = function(error) list(error = portable_condition(error), rank = comm_rank(comm))
  )
}

# The outcome of `expr` on the root, and NULL elsewhere.
attempt_on_root <- function(name, expr, root, comm) {
  force(root)
  agree(comm, list(root = as_rank(root, "root", comm)))
  if (comm_rank(comm) == root) {
    outcome <- attempt(withVisible(work_alone(name, comm, expr)))
    if (is.null(outcome$visible)) c(outcome, list(cause = error_of(outcome, name))) else outcome
  }
}

# Gives every rank the root's outcome.
share_outcome <- function(outcome, root, comm) {
  if (is.null(outcome$cause)) {
    shared <- bcast(outcome, root, comm)
  } else {
    caught <- if (inherits(outcome$condition, "warning")) portable_condition(outcome$condition)
    shared <- bcast(list(error = outcome$cause, warning = caught), root, comm)
  }
  if (!is.null(shared$error)) {
    shared$error <- error_of_rank(shared$error, root)
  }
  if (is.null(outcome$jump)) shared else outcome
}
