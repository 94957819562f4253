# What a task of spmd_lapply() sees around it, which is what lapply() would show it.

column_names <- function(x) if (is.list(x) && length(x) > 0L) names(.subset2(x, 1L))

# Evaluates the `...` of a frame, and returns them. One that is not meant to be evaluated where it
# was written stays a promise, and is returned as a formula.
evaluate_dots <- function(frame, caller, columns) {
  force(columns)
  dots <- as.list(eval(quote(substitute(list(...))), frame))[-1L]
  for (i in seq_along(dots)) {
    dot <- as.name(paste0("..", i))
    if (!eval(call("missing", dot), frame)) {
      dots[i] <- evaluate_dot(.Call(C_evaluate_in, dot, frame), dots[[i]], caller, columns)
    }
  }
  dots
}

evaluate_dot <- function(value, expr, caller, columns) {
  if (!is.language(expr)) {
    return(list(value))
  }
  names <- names_in(expr)
  variables <- intersect(names, all.vars(expr))
  # This also forces them, as they may be promises of collectives.
  is_data <- vapply(variables, is_data_in, NA, caller)
  unevaluated <- list(structure(call("~", expr), class = "formula", .Environment = caller))
  if (any(variables %in% columns) && !any(names %in% getNamespaceExports(topenv()))) {
    unevaluated
  } else if (all(is_data)) {
    list(value)
  } else {
    tryCatch(list(value), error = function(error) {
      if (inherits(error, "tutti_error")) stop(error) else unevaluated
    })
  }
}

# Whether a name has a value that is no function. A missing argument has none.
is_data_in <- function(name, env) {
  is_missing <- identical(.subset2(env, name), substitute())
  !is_missing && !startsWith(name, "..") && exists(name, env) && !is.function(get(name, env))
}

# Calls `loop` with a function that runs one task. The task's parent frame has lapply()'s variables
# and enclosure, and is itself called from `caller`.
as_lapply <- function(x, f, dots_frame, caller, loop) {
  enter <- function() {
    frame <- parent.frame()
    frame$X <- x
    frame$FUN <- f
    frame[["..."]] <- dots_frame[["..."]]
    loop(function(index) {
      frame$i <- index
      .Call(C_evaluate_in, quote(forceAndCall(1L, FUN, X[[i]], ...)), frame)
    })
  }
  stand_in <- as.function(c(formals(lapply), as.call(list(enter))), .BaseNamespaceEnv)
  do.call(stand_in, list(), envir = caller)
}
