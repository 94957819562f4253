# How the user's code has ended on one rank, held so that the ranks can tell each other before any
# of them acts on it. An outcome is a list with one of:
#
# - a `value`, and whether it is `visible`;
# - an `error`, and from the root perhaps the `warning` that a handler has caught there;
# - any other `jump`, which only its own rank can resume, and the `condition` if it `is_to_handler`.

# `expr` gives an outcome itself, unless it is left.
hold_jump <- function(expr) .External2(C_hold_jump)

as_outcome <- function(error) list(error = error)

attempt <- function(expr) hold_jump(tryCatch(expr, error = as_outcome))

# For C, which holds jumps itself.
attempt_visibly <- function(expr) tryCatch(withVisible(expr), error = as_outcome)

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
  text <- text %||% "a restart, return(), break or next has left it on that rank alone"
  user_code_error(paste(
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

# What the root tells the others of an outcome that has no value.
failure_of <- function(outcome, name) {
  caught <- if (inherits(outcome$condition, "warning")) portable_condition(outcome$condition)
  list(error = error_of(outcome, name), warning = caught)
}

deliver_failure <- function(failure, own, root) {
  failure$error <- error_of_rank(failure$error, root)
  deliver(if (is.null(own$jump)) failure else own)
}
