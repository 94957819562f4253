# Calls a task of spmd_lapply() as lapply() would, with the same arguments and parent frame.

column_names <- function(x) if (is.list(x) && length(x) > 0L) names(.subset2(x, 1L))

# Forces the `...` in `dots_env`, and returns their values for the loop's fingerprint. An argument
# that is meant for the data, as in subset(), stays a promise, and a formula stands for it.
evaluate_dots <- function(dots_env, caller, columns) {
  # It comes from a collective, which every rank must make.
  force(columns)
  dots <- as.list(eval(quote(substitute(list(...))), dots_env))[-1L]
  for (i in seq_along(dots)) {
    dot <- as.name(paste0("..", i))
    if (!eval(call("missing", dot), dots_env)) {
      dots[i] <- evaluate_dot(.Call(C_evaluate_in, dot, dots_env), dots[[i]], caller, columns)
    }
  }
  dots
}

# `value` is a promise of the argument's value, and `expr` is its code. Returns a list of one.
evaluate_dot <- function(value, expr, caller, columns) {
  if (!is.language(expr)) {
    return(list(value))
  }
  names <- names_in(expr)
  variables <- intersect(names, all.vars(expr))
  # This also forces the variables. One may be the promise of a collective, which no task may make.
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

# Calls `work` with a function that runs one task. Tasks may look at parent.frame(), so they are
# called from a stand-in for lapply(), which has its variables and is called from `caller`.
as_lapply <- function(x, f, dots_env, caller, work) {
  enter <- function() {
    env <- parent.frame()
    env$X <- x
    env$FUN <- f
    env[["..."]] <- dots_env[["..."]]
    work(function(index) {
      env$i <- index
      .Call(C_evaluate_in, quote(forceAndCall(1L, FUN, X[[i]], ...)), env)
    })
  }
  stand_in <- as.function(c(formals(lapply), as.call(list(enter))), .BaseNamespaceEnv)
  do.call(stand_in, list(), envir = caller)
}
