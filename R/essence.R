# What a value means, in a form that is identical in another run of the same script: without
# addresses, source references and byte code, and with a checksum in place of many numbers.

essence <- function(x) {
  # Environments may refer to each other, so each is described once and numbered.
  seen <- utils::hashtab("address")
  first_visit <- function(x, describe) {
    number <- utils::gethash(seen, x)
    if (is.null(number)) {
      utils::sethash(seen, x, utils::numhash(seen))
    }
    number %||% describe()
  }
  of_variables <- function(env, names) {
    names <- sort(names, method = "radix")
    values <- lapply(names, function(name) tryCatch(env[[name]], error = function(unset) NULL))
    list(names, lapply(values, of_value))
  }
  # The variables that code may use from the frames in which it was made.
  of_enclosed <- function(code, env, own = NULL) {
    names <- setdiff(all.names(code), own)
    enclosed <- list()
    while (is.environment(env) && !is_shared_environment(env)) {
      if ("..." %in% intersect(names, names(env))) {
        enclosed <- c(enclosed, list(of_value(eval(quote(list(...)), env))))
      }
      enclosed <- c(enclosed, list(of_variables(env, setdiff(intersect(names, names(env)), "..."))))
      names <- setdiff(names, names(env))
      env <- parent.env(env)
    }
    Filter(function(found) length(found) > 0L && length(found[[1L]]) > 0L, enclosed)
  }
  of_value <- function(x) {
    kept <- attributes(x)
    kept <- kept[!names(kept) %in% c(".Environment", ".internal.selfref", "srcref")]
    kept[if (inherits(x, "data.table")) "index"] <- NULL
    content <- switch(
      typeof(x),
      closure = first_visit(x, function() {
        list(code_of(x), of_enclosed(body(x), environment(x), names(formals(x))))
      }),
      environment = if (is_shared_environment(x)) {
        environmentName(x)
      } else {
        first_visit(x, function() of_variables(as.environment(x), names(as.environment(x))))
      },
      language = list(code_of(x), of_enclosed(x, attr(x, ".Environment"))),
      list = ,
      pairlist = ,
      expression = lapply(`attributes<-`(as.list(unclass(x)), NULL), of_value),
      character = `attributes<-`(x, NULL),
      symbol = ,
      builtin = ,
      special = deparse(x),
      if (is.atomic(x) && !is.null(x)) .Call(C_checksum, x)
    )
    order <- order(as.character(names(kept)), method = "radix")
    list(typeof(x), content, if (length(kept) > 0L) lapply(kept[order], of_value))
  }
  of_value(x)
}

# One that R's serialization only names.
is_shared_environment <- function(env) {
  identical(env, emptyenv()) || identical(topenv(env, NULL), env)
}

code_of <- function(x) deparse(x, control = c("keepInteger", "keepNA", "niceNames", "hexNumeric"))
