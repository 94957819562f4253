# What a team's ranks run. Interrupts are allowed only inside the user's code, so that one can never
# cut the exchange of a command and its answer in half.

serve_team <- function() {
  secret <- Sys.getenv("TUTTI_TEAM_SECRET")
  address <- Sys.getenv("TUTTI_TEAM_ADDRESS")
  Sys.unsetenv("TUTTI_TEAM_SECRET")
  if (address == Sys.info()[["nodename"]]) {
    address <- "127.0.0.1"
  }
  if (!"package:tutti" %in% search()) {
    attachNamespace("tutti")
  }
  .Call(C_team_join, address, Sys.getenv("TUTTI_TEAM_PORT"), secret)
  suspendInterrupts(
    repeat {
      command <- .Call(C_team_receive)
      if (command$type == "stop") {
        break
      }
      value <- switch(
        command$type,
        hello = topology(),
        eval = serve_eval(command),
        call = serve_call(command$call, command$id)
      )
      tryCatch(
        send_answer(command$id, value),
        error = function(error) send_answer(command$id, NULL, portable_condition(error))
      )
      command <- value <- NULL
    }
  )
  finalize()
}

# `unsent` is the error that kept a value from being sent.
send_answer <- function(id, value, unsent = NULL) {
  in_step <- .Call(C_is_in_step)
  .Call(
    C_team_send,
    list(type = "answer", id = id, value = value, unsent = unsent, in_step = in_step)
  )
}

serve_eval <- function(command) {
  traceback <- NULL
  tryCatch(
    {
      outcome <- deliver(collective("team_eval", world, function(comm) {
        run_block(comm = comm, {
          if (command$has_data) {
            receive_data(command$variables, command$scatter, comm)
          }
          as_user_code(withVisible(eval(command$expr, globalenv())), command$id, function(calls) {
            traceback <<- calls
          })
        })
      }))
      if (outcome$visible && comm_rank() %in% (command$wanted %||% comm_rank())) outcome["value"]
    },
    error = function(error) {
      list(error = if (is_root()) error, problem = conditionMessage(error), traceback = traceback)
    }
  )
}

receive_data <- function(variables, scatter, comm) {
  shared <- bcast(list(variables = variables, scattered = names(scatter)), comm = comm)
  list2env(shared$variables, globalenv())
  global <- globalenv()
  for (name in shared$scattered) {
    global[[name]] <- scatter_from(scatter[[name]], comm = comm)
  }
}

# The answer has the form that the parallel package expects.
serve_call <- function(call, id) {
  success <- TRUE
  value <- tryCatch(
    as_user_code(do.call(call$fun, call$args, quote = TRUE, envir = globalenv()), id),
    error = function(error) {
      success <<- FALSE
      structure(conditionMessage(error), class = c("snow-try-error", "try-error"))
    }
  )
  list(
    type = "VALUE",
    value = value,
    success = success,
    tag = call$tag,
    problem = if (!success) value
  )
}

as_user_code <- function(expr, id, keep_traceback = identity) {
  depth <- sys.nframe()
  # An interrupt that came too late for the last command is not meant for this one.
  withCallingHandlers(
    allowInterrupts(.Call(C_team_set_command, 0)),
    interrupt = function(interrupt) invokeRestart("resume")
  )
  # The outer handler is still in force while one of the inner ones runs.
  withCallingHandlers(
    withCallingHandlers(
      allowInterrupts({
        .Call(C_team_set_command, id)
        expr
      }),
      message = function(message) forward_condition(message, "muffleMessage"),
      warning = function(warning) {
        if (getOption("warn") < 2L) forward_condition(warning, "muffleWarning")
      },
      error = function(error) keep_traceback(user_calls(sys.calls()[-seq_len(depth)]))
    ),
    interrupt = function(interrupt) stop("Interrupted.", call. = FALSE)
  )
}

forward_condition <- function(condition, restart) {
  plain <- structure(
    list(message = conditionMessage(condition), call = portable_condition(condition)$call),
    class = grep("^(rlang|cli)", class(condition), value = TRUE, invert = TRUE)
  )
  # A forked child shares these handlers, but must not use MPI.
  if (.Call(C_is_forked)) {
    return()
  }
  suspendInterrupts(.Call(C_team_send, list(type = "condition", condition = plain)))
  tryInvokeRestart(restart)
}

# The calls between the evaluator's and the error handler's.
user_calls <- function(calls) {
  texts <- vapply(calls, function(call) deparse(call, nlines = 1L), "")
  first <- match(TRUE, startsWith(texts, "eval(command$expr"), nomatch = 0L) + 2L
  last <- match(
    TRUE,
    grepl("^(\\.handleSimpleError|stop_tutti|\\(function \\(error\\))", texts),
    nomatch = length(texts)
  ) -
    1L
  texts[seq_along(texts) >= first & seq_along(texts) <= last]
}
