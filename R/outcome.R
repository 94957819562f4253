# An outcome says how the user's code ended on one rank. The ranks compare their outcomes before any
# of them acts on its own. It is one of these lists:
#
# - list(value, visible): the code returned.
# - list(error, warning): it failed. `warning` is set if a handler on the root caught that warning.
# - list(jump, is_to_handler, condition): it left in another way, which only this rank can resume.
#   `condition` is set if the jump is to a handler.

# Returns the value of `expr`, or a jump outcome if R jumps out of it.
hold_jump <- function(expr) .External2(C_hold_jump)

as_outcome <- function(error) list(error = error)

attempt <- function(expr) hold_jump(tryCatch(expr, error = as_outcome))

# For C, which holds jumps itself.
attempt_visibly <- function(expr) tryCatch(withVisible(expr), error = as_outcome)

# Ends as the code did: returns its value, raises its error or resumes its jump.
act_on <- function(outcome) {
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

# The error that the other ranks get for an error or a jump in the call `name`.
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

# Evaluates `expr` on this rank alone. A collective in it that needs other ranks of `comm` is an
# error, as they are busy elsewhere.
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

# The outcome that the root sends the other ranks after an error or a jump.
failure_of <- function(outcome, name) {
  caught <- if (inherits(outcome$condition, "warning")) portable_condition(outcome$condition)
  list(error = error_of(outcome, name), warning = caught)
}

# Every rank raises the root's `failure`, but a root that jumped resumes its `own` outcome.
deliver_failure <- function(failure, own, root) {
  failure$error <- error_of_rank(failure$error, root)
  act_on(if (is.null(own$jump)) failure else own)
}
