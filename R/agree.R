# R's half of agreement. C detects that ranks differ, and these functions find out how. All ranks
# run them on the same facts, so all raise the same error.

# Runs a collective that is written in R, in its frame. `steps` is a function of a communicator. It
# evaluates the export's arguments, and passes that communicator to each collective that it calls.
# Those then match only the same steps on other ranks, and their errors name the export.
collective <- function(name, comm, steps) .External2(C_collective, comm, name)

# Forces an export's arguments, in order. It comes before agree(), so that an error in the user's
# code stays that error, and is not reported as a bad argument.
evaluate <- function(...) invisible(list(...))

# A step at which the ranks must pass equal `options`. An error in evaluating `options` or `value`
# is raised on every rank.
agree <- function(comm, options = NULL, value = NULL) .External2(C_agree, comm)

gather_list <- function(x, comm) allgather(x, "list", comm)

# Each of the numbers `x` if all ranks have it, and otherwise NA. A rank may have NULL.
common_values <- function(x, comm) {
  extremes <- allreduce(if (!is.null(x)) list(high = x, low = -x), "max", comm = comm)
  replace(extremes$high, extremes$high != -extremes$low, NA)
}

take_steps <- function(steps, comm) steps(comm)

# Evaluates `expr` on one rank, so that no rank's locale or time zone can give another result. All
# ranks get its error, and its value unless that is for a `root`.
on_first <- function(expr, comm, root = NULL) {
  is_worker <- comm_rank(comm) == (root %||% 0L)
  outcome <- if (is_worker) attempt_alone("A method", comm, expr)
  announced <- bcast(if (is.null(root) || !is.null(outcome$error)) outcome, root %||% 0L, comm)
  if (inherits(announced$error, "tutti_error")) {
    stop(replace(announced$error, "call", list(user_call())))
  }
  value_of_fold(announced %||% outcome)
}

describe_refusal <- function(name, options, problem) {
  describe_call(name, options, portable_problem(problem %||% unwinding$error))
}

portable_problem <- function(problem) {
  if (!is.null(problem)) {
    class <- if (inherits(problem, "tutti_error")) class(problem)[[1L]] else "tutti_rank_error"
    new_error(class, conditionMessage(problem), integer(), NULL)
  }
}

describe_call <- function(name, options, problem) {
  list(name = name, options = Map(describe_option, names(options), options), problem = problem)
}

raise_for_calls <- function(calls) {
  name <- calls[[1L]]$name
  ranks <- seq_along(calls) - 1L
  names <- lapply(calls, function(call) noquote(paste0(call$name, "()")))
  problems <- lapply(calls, `[[`, "problem")
  if (any(lengths(problems) > 0L)) {
    stop(pooled_error(problems, class(Find(Negate(is.null), problems))[[1L]], "Problem"))
  }
  is_done <- is_serving() & field_of(calls, "name") == "team_eval"
  if (any(is_done) && !all(is_done)) {
    made <- calls[!is_done][[1L]]$name
    text <- sprintf(
      "%s() waited for %s, whose code ended without it.",
      made,
      format_ranks(ranks[is_done])
    )
    stop_tutti("tutti_mismatch", text, ranks[is_done])
  }
  require_equal(names, ranks, "which function to call")
  for (option in unique(unlist(lapply(calls, function(call) names(call$options))))) {
    values <- lapply(calls, function(call) call$options[[option]])
    require_equal(values, ranks, sprintf("`%s` in %s()", option, name))
  }
  stop_tutti("tutti_mismatch", sprintf("The ranks are out of step in %s().", name), ranks)
}

describe_option <- function(name, value) {
  if (inherits(value, "noquote")) {
    value
  } else if (name == "op") {
    describe_op(value)
  } else {
    if (is.numeric(value)) as.double(value) else as.vector(value)
  }
}

describe_op <- function(op) {
  .Call(C_op_name, op) %||% noquote(paste(trimws(deparse(op)), collapse = " "))
}

# What makes two ranks' functions the same: their code, but not the data that they enclose.
function_identity <- function(f) if (is.primitive(f)) deparse(f) else list(names(formals(f)), f)

all_identical <- function(values) {
  length(values) < 2L || all(vapply(values[-1L], identical, NA, values[[1L]]))
}

# `ranks` has the rank, or the ranks, of each value.
require_equal <- function(values, ranks, what, hint = NULL) {
  if (!all_identical(values)) stop_mismatch(values, ranks, what, hint)
}

stop_mismatch <- function(values, ranks, what, hint = NULL) {
  values <- rep(values, lengths(ranks))[order(unlist(ranks))]
  ranks <- sort(unlist(ranks))
  distinct <- list()
  group <- integer(length(values))
  for (i in seq_along(values)) {
    group[[i]] <- Position(function(seen) identical(seen, values[[i]]), distinct, nomatch = 0L)
    if (group[[i]] == 0L) {
      distinct <- c(distinct, values[i])
      group[[i]] <- length(distinct)
    }
  }
  texts <- vapply(distinct, format_value, "", first_difference(distinct))[group]
  sizes <- tabulate(group)
  has_majority <- sum(sizes == max(sizes)) == 1L
  at_fault <- if (has_majority) ranks[group != which.max(sizes)] else ranks
  lines <- c(
    sprintf("The ranks disagree on %s:", what),
    format_groups(texts, ranks, "  %s: %s"),
    hint
  )
  stop_tutti("tutti_mismatch", paste0(paste(lines, collapse = "\n"), in_job(at_fault)), at_fault)
}

# Where to start showing long vectors so that their difference is in view.
first_difference <- function(values) {
  places <- if (all(vapply(values, is.atomic, NA))) seq_len(min(lengths(values))) else integer()
  equal <- Reduce(`&`, lapply(values, function(x) x[places] == values[[1L]][places]))
  at <- match(FALSE, c(equal %in% TRUE, FALSE))
  if (at <= 6L) 1L else at - 1L
}

field_of <- function(outlines, name) lapply(outlines, `[[`, name)
