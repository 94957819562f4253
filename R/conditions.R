# Every error of the package is made here.

new_error <- function(class, message, ranks, call = user_call(), ...) {
  structure(
    class = unique(c(class, "tutti_error", "error", "condition")),
    list(message = message, call = call, ranks = as.integer(ranks), ...)
  )
}

stop_tutti <- function(class, message, ranks = integer(), ...) {
  stop(new_error(class, message, ranks, ...))
}

stop_bad_argument <- function(message) stop_tutti("tutti_bad_argument", message)

stop_file_failure <- function(message) stop_tutti("tutti_rank_error", message)

# Base R reports why a file operation failed only in a warning.
or_stop <- function(operation) {
  withCallingHandlers(operation, warning = function(warning) {
    stop_file_failure(conditionMessage(warning))
  })
}

# Users never see this class: catch_damage() turns it into list(damage = message).
stop_damaged <- function(path, how = "damaged") {
  stop_tutti("tutti_damage", sprintf("The checkpoint file '%s' is %s.", path, how), call = NULL)
}

catch_damage <- function(expr) {
  tryCatch(expr, tutti_damage = function(damage) list(damage = conditionMessage(damage)))
}

# Stands for a failure of the user's own code, such as an interrupt or a jump. It is no
# `tutti_error`, as cause_among() would take that for the mere effect of another error.
user_code_error <- function(message) simpleError(message)

stop_user_code <- function(...) stop(user_code_error(paste0(...)))

as_bad_argument <- function(expr) {
  withCallingHandlers(expr, error = function(error) stop_bad_argument(conditionMessage(error)))
}

stop_too_deep <- function(most) {
  stop_bad_argument(sprintf("`x` is nested more than %d levels deep.", most))
}

check_nesting <- function(x) {
  tryCatch(serialize(x, NULL), stackOverflowError = function(error) {
    stop_bad_argument("`x` is nested too deeply for R's stack, as it would be for saveRDS().")
  })
}

check <- function(condition, ...) {
  if (is.na(condition) || !condition) stop_bad_argument(paste0(...))
}

check_dots_named <- function(dots) {
  check(sum(nzchar(names(dots))) == length(dots), "The arguments in `...` must be named.")
}

is_number <- function(x) is.numeric(x) && length(x) == 1L && !is.na(x)

is_count <- function(x) is_number(x) && is.finite(x) && x >= 0 && x == trunc(x)

is_flag <- function(x) isTRUE(x) || isFALSE(x)

is_string <- function(x) is.character(x) && length(x) == 1L && !is.na(x) && nzchar(x)

as_rank <- function(x, name, comm) .Call(C_as_rank, x, name, comm)

# The call to blame: the innermost call of an export that came from outside the package.
user_call <- function() {
  package <- topenv()
  exports <- mget(getNamespaceExports(package), package)
  parents <- sys.parents()
  is_ours <- function(frame) {
    frame > 0L && identical(topenv(environment(sys.function(frame)), NULL), package)
  }
  for (frame in rev(seq_along(parents))) {
    from_outside <- is_ours(frame) && !is_ours(parents[[frame]])
    if (from_outside && any(vapply(exports, identical, NA, sys.function(frame)))) {
      return(sys.call(frame))
    }
  }
  NULL
}

# `ranks` are absent from the call `name`. Each has `left` the job, or else only that call.
raise_absence <- function(name, ranks, left, reason) {
  # The reason may have been cut short inside a character.
  reason <- trimws(iconv(reason, "", "", sub = ""))
  causes <- c(
    if (any(left)) paste(format_ranks(ranks[left]), "left the job"),
    if (!all(left)) paste(format_ranks(ranks[!left]), "left the call")
  )
  stop_tutti(
    "tutti_rank_error",
    sprintf(
      "%s() cannot complete, as %s%s%s",
      name,
      paste(causes, collapse = " and "),
      if (nzchar(reason)) paste0(": ", reason) else ".",
      in_job(sort(ranks))
    ),
    sort(ranks),
    is_consequence = !any(left)
  )
}

error_of_rank <- function(error, rank) pooled_error(c(vector("list", rank), list(error)))

stop_for_rank <- function(error, rank) stop(error_of_rank(error, rank))

# One error for several ranks' errors, given as a list with NULL for the ranks that had none. It
# has the classes and fields of the first, so handlers for those still work.
pooled_error <- function(errors, class = "tutti_rank_error", what = "Error") {
  ranks <- which(!vapply(errors, is.null, NA)) - 1L
  errors <- errors[ranks + 1L]
  first <- errors[[1L]]
  lines <- format_groups(vapply(errors, conditionMessage, ""), ranks, paste(what, "on %s: %s"))
  error <- new_error(
    c(class, setdiff(class(first), c("simpleError", "error", "condition"))),
    paste(lines, collapse = "\n"),
    ranks,
    conditionCall(first) %||% user_call(),
    parent = first
  )
  fields <- setdiff(names(first), c(names(error), "is_consequence"))
  error[fields] <- unclass(first)[fields]
  error
}

# Makes a condition fit to send. Its call goes if it only shows how tutti evaluated the code, and
# loses its arguments if they are large, as do.call() puts whole data sets there.
portable_condition <- function(condition) {
  call <- condition$call
  if (!is.call(call) || deparse(call[[1L]])[[1L]] %in% c("withVisible", "doTryCatch", "eval")) {
    condition["call"] <- list(NULL)
  } else if (utils::object.size(call) > 1e4) {
    condition["call"] <- list(if (is.name(call[[1L]])) call[1L])
  }
  condition$trace <- NULL
  condition
}
