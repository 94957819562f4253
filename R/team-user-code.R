# How the user's code runs on a rank of a team.

prepare_workspace <- function() {
  clear_workspace()
  if (!"package:tutti" %in% search()) {
    attachNamespace("tutti")
  }
  refusal <- function(what, cure) {
    function(...) stop_user_code(what, " cannot run on a rank of a team. ", cure)
  }
  ending <- refusal("quit()", "To end the team, call stop_team() at the console.")
  browsing <- refusal(
    "browser()",
    "To debug the code, run it at the console, as a job of one rank."
  )
  closing <- function(...) {
    if (is_recording()) {
      end_page()
    }
    grDevices::dev.off(...)
  }
  attach_values(
    list(browser = browsing, quit = ending, q = ending, dev.off = closing),
    "tutti:team"
  )
  # In newer versions of R, this makes a browser() inside a package an error too.
  Sys.setenv(`_R_CHECK_BROWSER_NONINTERACTIVE_` = "true")
  record_plots()
}

# Also removes .Random.seed, or the ranks of a script that began with set.seed() would draw alike.
clear_workspace <- function() {
  rm(list = names(globalenv()), envir = globalenv())
}

# An interrupt that came too late for the last command is not meant for this one.
drop_interrupt <- function() {
  withCallingHandlers(
    allowInterrupts(.Call(C_post_allow_interrupt, FALSE)),
    interrupt = function(interrupt) invokeRestart("resume")
  )
}

# Evaluates `expr` with interrupts allowed, and sends what it has plotted.
as_user_code <- function(expr) {
  allowInterrupts({
    .Call(C_post_allow_interrupt, TRUE)
    expr
  })
  if (!is.null(plots$device)) {
    send_page()
  }
  expr
}

handle_condition <- function(condition) {
  # A forked child inherits these handlers, but cannot use the connections.
  if (.Call(C_is_forked) || is.null(server$kind)) {
    return()
  }
  is_warning <- inherits(condition, "warning")
  if (is_warning && is_about_fonts(condition)) {
    tryInvokeRestart("muffleWarning")
  }
  if (inherits(condition, "error")) {
    if (is.null(unwinding$error)) {
      server$traceback <- user_calls()
      set_unwinding(condition)
    }
  } else if (is_warning && getOption("warn") >= 2L) {
    return()
  } else if (inherits(condition, "immediateCondition")) {
    send_report("condition", portable_condition(condition))
  } else if ((is_warning || inherits(condition, "message")) && server$kind != "future") {
    # Not for a future, which records its conditions itself.
    plain <- structure(
      list(message = conditionMessage(condition), call = portable_condition(condition)$call),
      class = grep("^(rlang|cli)", class(condition), value = TRUE, invert = TRUE)
    )
    send_report("condition", plain)
  } else {
    # If stop() raised this, as testthat's skip() does, R jumps to the top level next. The text then
    # goes into that error.
    server$last_text <- condition$message
  }
  if (is_warning || inherits(condition, "message")) {
    tryInvokeRestart(if (is_warning) "muffleWarning" else "muffleMessage")
  }
}

# The calls on the stack that the user's code has made, and not tutti or R's handlers.
user_calls <- function() {
  parents <- sys.parents()
  functions <- lapply(seq_along(parents), sys.function)
  homes <- lapply(functions, function(f) topenv(environment(f) %||% baseenv()))
  is_ours <- vapply(homes, identical, NA, topenv())
  is_base <- vapply(homes, function(home) environmentName(home) == "base", NA)
  is_hidden <- logical(length(parents))
  for (frame in which(parents > 0L & parents < seq_along(parents))) {
    parent <- parents[[frame]]
    is_hidden[[frame]] <- is_ours[[parent]] || (is_hidden[[parent]] && is_base[[parent]])
  }
  texts <- vapply(sys.calls(), function(call) deparse(call, nlines = 1L), "")
  is_inside <- cumsum(vapply(functions, identical, NA, as_user_code)) > 0L
  is_handler <- cumsum(
    is_inside &
      (grepl("^\\.(handleSimpleError|signalSimpleWarning)", texts) |
        vapply(functions, identical, NA, handle_condition))
  )
  is_internal <- is_ours &
    !sub("^(tutti::)?([^(]*).*", "\\2", texts) %in% getNamespaceExports("tutti")
  texts[is_inside & is_handler == 0L & !is_hidden & !is_internal]
}
