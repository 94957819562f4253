# A checksum of a value and of all that it refers to, which is the same in another run of the
# script. Of the variables that its functions and formulas name, `follows` says which count:
# "locals", or all "variables", global ones too.
fingerprint <- function(x, follows) {
  # Values may refer to each other, so each environment and each variable is taken once.
  visits <- list(environments = utils::hashtab("address"), variables = utils::hashtab())
  pending <- list(x)
  checksums <- character()
  while (length(pending) > 0L) {
    found <- .Call(C_fingerprint, pending)
    checksums <- c(checksums, found$checksum)
    pending <- lapply(found$references, contents_of, follows, visits)
  }
  .Call(C_fingerprint, checksums)$checksum
}

contents_of <- function(x, follows, visits) {
  if (is.primitive(x)) {
    deparse(x)
  } else if (is.function(x)) {
    code <- list(formals(x), body(x))
    own <- c(names(formals(x)), codetools::findFuncLocals(formals(x), body(x)))
    list(code, named_variables(setdiff(names_in(code), own), environment(x), follows, visits))
  } else if (is.language(x)) {
    named_variables(names_in(as.list(unclass(x))), environment(x), follows, visits)
  } else if (is_named_environment(x)) {
    environmentName(x)
  } else {
    utils::gethash(visits$environments, x) %||% environment_contents(x, visits)
  }
}

# The names of the variables and functions in some code.
names_in <- function(code) {
  setdiff(vapply(.Call(C_fingerprint, code)$symbols, as.character, ""), "")
}

environment_contents <- function(env, visits) {
  utils::sethash(visits$environments, env, utils::numhash(visits$environments))
  names <- ls(env, all.names = TRUE, sorted = FALSE)
  names <- names[order(`Encoding<-`(names, "bytes"), method = "radix")]
  values <- `names<-`(lapply(names, variable_value, env), names)
  # A reference class puts a method into an object when it is first called.
  Filter(function(value) !inherits(value, "refMethodDef"), values)
}

named_variables <- function(names, env, follows, visits) {
  variables <- list()
  while (is.environment(env) && is_followed(env, follows)) {
    here <- names[vapply(names, exists, NA, envir = env, inherits = FALSE)]
    for (name in here) {
      if (is.null(utils::gethash(visits$variables, list(env, name)))) {
        utils::sethash(visits$variables, list(env, name), TRUE)
        variables[name] <- list(variable_value(name, env))
      }
    }
    names <- setdiff(names, here)
    env <- parent.env(env)
  }
  variables
}

is_followed <- function(env, follows) {
  if (identical(env, globalenv())) follows != "locals" else !is_named_environment(env)
}

# Whether serialization writes only the environment's name, as it does for a namespace.
is_named_environment <- function(env) {
  identical(env, emptyenv()) || identical(topenv(env, NULL), env)
}

variable_value <- function(name, env) {
  if (bindingIsActive(name, env)) {
    return(activeBindingFunction(name, env))
  }
  expr <- if (name == "...") quote(list(...)) else as.name(name)
  # An argument may be missing, or not meant to be evaluated.
  tryCatch(eval(expr, env), error = function(error) NULL)
}
