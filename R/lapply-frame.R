# What a task of spmd_lapply() sees around it, which is what lapply() would show it.

# Evaluates the `...` of a frame, and returns them. One that is not meant to be evaluated where it
# was written stays a promise, and is returned as its expression.
evaluate_dots <- function(frame, caller) {
  dots <- as.list(eval(quote(substitute(list(...))), frame))[-1L]
  for (i in seq_along(dots)) {
    value <- function() list(.Call(C_evaluate_in, as.name(paste0("..", i)), frame))
    if (is.name(dots[[i]]) && !nzchar(dots[[i]])) {
      next
    }
    dots[i] <- if (all(vapply(all.vars(dots[[i]]), exists, NA, envir = caller))) {
      value()
    } else {
      tryCatch(value(), error = function(error) {
        if (inherits(error, "tutti_error")) stop(error) else dots[i]
      })
    }
  }
  dots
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
