#' A model frame of the pooled rows
#'
#' Gives this rank's rows of [model.frame()] on the pooled data, with its terms, so that
#' [model.matrix()] gives rows of the pooled matrix. Factor levels, `poly()`, `splines::ns()`,
#' `scale()`, `cut(x, 3)` and `I(x - mean(x))` all mean what they do there. Text becomes a factor
#' with the pooled levels.
#'
#' A column, and arithmetic on plain columns such as `log(x)` or `I(a * b)`, stay on their rank. For
#' any other term, rank 0 gathers the columns that it names, and evaluates it.
#'
#' A variable of the formula's environment counts as a column if it has a value for each row on
#' every rank. Any other must be the same on all ranks.
#'
#' @param formula A formula or a [terms] object.
#' @param data A data frame or a list of columns; `NULL` for no rows.
#' @param ... Named arguments for [model.frame()], such as `subset`, `weights`, `offset`,
#'   `na.action`, `drop.unused.levels` and `xlev`. Numbers in `subset` count pooled rows, and must
#'   increase.
#' @inheritParams comm_world
#' @return A data frame with a `terms` attribute. Its rows have their names or numbers in the pooled
#'   data.
#' @examples
#' mine <- mtcars[local_indices(nrow(mtcars)), ]
#' frame <- global_model_frame(mpg ~ poly(wt, 2) + factor(cyl), mine)
#' x <- model.matrix(terms(frame), frame)
#' sums <- allreduce(list(xtx = crossprod(x), xty = crossprod(x, model.response(frame))))
#' solve(sums$xtx, sums$xty)
#' @export
global_model_frame <- function(formula, data, ..., comm = comm_world()) {
  code <- as.list(substitute(list(...)))[-1L]
  caller <- parent.frame()
  collective("global_model_frame", comm, function(comm) {
    evaluate(formula, data)
    # Settings are evaluated here, and the other arguments in the data.
    is_setting <- names(code) %in% c("na.action", "drop.unused.levels", "xlev")
    settings <- lapply(which(is_setting), function(i) ...elt(i))
    names(settings) <- names(code)[is_setting]
    data <- agree(
      comm,
      list(formula = noquote(deparse1(formula)), `...` = noquote(deparse1(code))),
      {
        check_dots_named(code)
        formula <- stats::as.formula(formula, caller)
        as_model_data(data)
      }
    )
    shard <- as_shard(data, comm)
    check(!is.null(shard$x), "`data` is NULL on every rank.")
    pool_model_frame(formula, shard, code[!is_setting], settings, comm)
  })
}

as_model_data <- function(data) {
  check(is.null(data) || is.list(data), "`data` must be a data frame or a list of columns.")
  if (length(data) > 0L || is.data.frame(data)) {
    names <- if (has_row_names(data)) .row_names_info(data, 0L)
    frame <- if (length(data) > 0L) frame_of(lapply(data, identity)) else data
    `attr<-`(frame, "row.names", names %||% .set_row_names(nrow(frame)))
  }
}

pool_model_frame <- function(formula, shard, extras, settings, comm) {
  terms <- agree(comm, value = stats::terms(formula, data = shard$x))
  calls <- attr(terms, "predvars") %||% attr(terms, "variables")
  code <- c(as.list(calls)[-1L], extras)
  scope <- scope_of(code, shard, environment(terms), comm)
  is_subset <- seq_along(code) %in% (length(calls) - 1L + which(names(extras) == "subset"))
  found <- Map(evaluate_term, code, is_subset, list(scope), list(shard), list(comm))
  values <- lapply(field_of(found, "value"), function(value) call("quote", value))
  is_variable <- seq_along(code) < length(calls)
  frame <- together(
    comm = comm,
    do.call(
      stats::model.frame,
      c(
        list(
          `attr<-`(terms, "predvars", as.call(c(quote(list), unname(values[is_variable])))),
          quote(rows)
        ),
        values[!is_variable],
        settings[names(settings) != "drop.unused.levels"]
      ),
      envir = list2env(list(rows = shard$x))
    )
  )
  terms <- attr(frame, "terms")
  if (is.null(attr(formula, "predvars"))) {
    calls[-1L] <- field_of(found, "call")[is_variable]
  }
  drops <- isTRUE(settings$drop.unused.levels) && length(settings$xlev) == 0L
  for (i in seq_along(frame)) {
    if (
      (is.character(frame[[i]]) && is_variable[[i]] && is.null(dim(frame[[i]]))) ||
        (drops && is.factor(frame[[i]]))
    ) {
      frame[[i]] <- with_used_levels(frame[[i]], comm)
    }
  }
  `attr<-`(frame, "terms", `attr<-`(terms, "predvars", calls))
}

with_used_levels <- function(x, comm) {
  if (is.character(x)) {
    return(global_factor(x, comm))
  }
  is_used <- allreduce(tabulate(x, nlevels(x)) > 0L, "any", comm = comm)
  if (all(is_used)) x else factor(x, levels(x)[is_used], exclude = NULL)
}

variables_in <- function(code) {
  if (is.language(code)) codetools::findGlobals(as.function(list(code)), merge = FALSE)$variables
}

# Where terms are evaluated: the `columns` that they name, from the data or from outside it, and the
# enclosing `env`. A `doubtful` column has the same values on all ranks, so it may be a constant.
scope_of <- function(code, shard, env, comm) {
  names <- unique(unlist(lapply(code, variables_in)))
  scope <- list(columns = as.list(shard$x)[intersect(names, names(shard$x))], env = env)
  for (name in setdiff(names, names(scope$columns))) {
    value <- get0(name, env)
    value <- if (is.function(value) || is.environment(value)) NULL else value
    is_same <- length(unique(allgather(fingerprint(value, "locals"), comm = comm))) == 1L
    rows <- if (is.list(value) && !is.object(value)) vapply(value, NROW, 0) else NROW(value)
    if (
      allreduce(length(rows) > 0L && all(rows == nrow(shard$x)), "all", comm = comm) &&
        comm_size(comm) > 1L &&
        !(is_same && is.null(value))
    ) {
      scope$columns[name] <- list(
        as_shard(if (is.list(value) && !is.object(value)) frame_of(value) else value, comm)$x
      )
      scope$doubtful <- c(scope$doubtful, name[is_same])
    } else if (!is_same) {
      stop_tutti(
        "tutti_mismatch",
        sprintf(
          "The ranks disagree on `%s`, which does not have a value for each row either.",
          name
        ),
        seq_len(comm_size(comm)) - 1L
      )
    }
  }
  scope
}

# Functions of base R and stats whose value for a row depends on that row alone.
# fmt: skip
row_functions <- c(
  "(", "+", "-", "*", "/", "^", "%%", "%/%", "<", "<=", ">", ">=", "==", "!=", "!", "&", "|", "I",
  "offset", "abs", "sign", "sqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos",
  "tan", "floor", "ceiling", "round", "is.na", "as.numeric", "as.double", "as.integer", "pmin",
  "pmax", "cbind"
)

is_by_row <- function(code, scope) {
  if (is.call(code)) {
    name <- if (is.name(code[[1L]])) as.character(code[[1L]]) else ""
    is_known <- name %in%
      row_functions &&
      identical(get0(name, scope$env, "function"), get(name, asNamespace("stats")))
    # cbind() would make a row of a constant on a rank that has none.
    is_known <- is_known && (name != "cbind" || all(lengths(lapply(code[-1L], all.vars)) > 0L))
    return(is_known && all(vapply(as.list(code)[-1L], is_by_row, NA, scope)))
  }
  if (!is.name(code)) {
    return(is.atomic(code) && length(code) == 1L)
  }
  column <- scope$columns[[as.character(code)]]
  !is.null(column) && is.atomic(column) && !is.object(column) && !is.character(column)
}

# This rank's rows of a term's `value`, and the `call` that gives it for new data.
evaluate_term <- function(code, is_subset, scope, shard, comm) {
  columns <- scope$columns[intersect(variables_in(code), names(scope$columns))]
  doubtful <- intersect(names(columns), scope$doubtful)
  is_local <- length(columns) > 0L &&
    length(doubtful) == 0L &&
    (is.name(code) || is_by_row(code, scope))
  if (is_local) {
    value <- together(eval(code, columns, scope$env), comm)
    if (!is_subset || is.logical(value)) {
      return(list(value = value, call = code))
    }
  }
  pooled <- lapply(columns, gather_to, comm = comm)
  value <- NULL
  found <- on_root(comm = comm, {
    read <- function(columns) {
      pooled_term(eval(code, columns, scope$env), code, is_subset, sum(shard$counts))
    }
    value <- if (length(doubtful) == 0L) read(pooled) else either_reading(read, pooled, doubtful)
    list(
      call = if (is.call(code)) stats::makepredictcall(value, code) else code,
      kept = other_attributes(value),
      is_null = is.null(value)
    )
  })
  if (found$is_null) {
    return(list(value = NULL, call = code))
  }
  own <- scatter_counts(unclass(value), shard$counts, comm)
  list(value = `attributes<-`(own, c(attributes(own), found$kept)), call = found$call)
}

# The value with the doubtful variables as columns or as constants, whichever makes sense.
either_reading <- function(read, columns, doubtful) {
  quietly <- function(columns) {
    tryCatch(list(read(columns)), error = function(error) NULL, warning = function(warning) NULL)
  }
  values <- c(quietly(columns), quietly(columns[!names(columns) %in% doubtful]))
  check(
    all_identical(values),
    "`",
    doubtful[[1L]],
    "` could be a column or a constant. ",
    "If it is a column, put it in `data`; if not, write its value in the formula."
  )
  if (length(values) > 0L) values[[1L]] else read(columns)
}

pooled_term <- function(value, code, is_subset, rows) {
  check(!is_subset || !is.character(value), "`subset` must be logical or numbers, not row names.")
  if (is_subset && !is.null(value) && !(is.logical(value) && length(value) == rows)) {
    kept <- seq_len(rows)[value]
    check(
      !anyNA(kept) && !is.unsorted(kept, strictly = TRUE),
      "`subset` must keep the rows in order, each once."
    )
    value <- replace(logical(rows), kept, TRUE)
  }
  check(is.null(value) || is.atomic(value), "`", deparse1(code), "` must be a vector or a matrix.")
  check(
    is.null(value) || NROW(value) == rows,
    "`",
    deparse1(code),
    "` has ",
    count_of(NROW(value), "value"),
    ", but the pooled data have ",
    count_of(rows, "row"),
    "."
  )
  value
}
