# What a team's ranks run. Interrupts are allowed only inside the user's code, so that one can never
# cut the exchange of a command and its answer in half.

serve_console <- function() {
  variables <- Sys.getenv()
  variables <- variables[startsWith(names(variables), "TUTTI_TEAM_")]
  Sys.unsetenv(names(variables))
  invitation <- `names<-`(as.list(variables), tolower(sub("TUTTI_TEAM_", "", names(variables))))
  .Call(C_team_join)
  check(!is.null(invitation$secret), "The launcher did not pass TUTTI_TEAM_SECRET on to this rank.")
  check(
    comm_size() == invitation$size,
    sprintf("The launcher started %d ranks, not %s.", comm_size(), invitation$size)
  )
  if (global_any(is.null(invited_url(invitation)))) {
    finalize()
    quit("no", other_hosts_status)
  }
  connect_rank(invitation)
  serve()
}

serve_manager <- function(invitation) {
  # At top level, so that no handler of the script can send this rank on to the script's next lines.
  .Call(C_at_top_level, function() {
    while (sink.number() > 0L) {
      sink()
    }
    sink(type = "message")
    connect_rank(invitation, manager = comm_size())
    serve()
  })
  quit("no", 1L, runLast = FALSE)
}

serve <- function() {
  prepare_workspace()
  while (!isTRUE(server$is_dismissed)) {
    .Call(C_at_top_level, serve_until_error)
  }
  .Call(C_finalize)
  quit("no", 0L, runLast = FALSE)
}

# One set of handlers serves all commands, as making them would take a third of a short call's time.
serve_until_error <- function() {
  suspendInterrupts(tryCatch(
    # In this order, the interrupt handler is still in force while handle_condition() runs.
    withCallingHandlers(
      serve_commands(),
      condition = handle_condition,
      interrupt = function(interrupt) stop_user_code("Interrupted.")
    ),
    error = function(error) {
      server$error <- cause_among(unwinding$error, error)
      if (is.null(server$kind) && inherits(error, "tutti_mpi_error")) {
        message(conditionMessage(error))
        quit("no", 1L, runLast = FALSE)
      }
    }
  ))
}

serve_commands <- function() {
  set_unwinding(NULL)
  if (!is.null(server$kind)) {
    recover_command()
  }
  while (is.null(server$is_dismissed)) {
    serve_command()
  }
}

# `server$kind` is set from a command's arrival until its answer, to show that an answer is due.
serve_command <- function() {
  chunk <- receive_chunk(server$last_command)
  kind <- server$envelope$kind
  if (kind == "stop" || kind == "dismiss") {
    if (kind == "stop") {
      outlive_console(server)
    } else {
      .Call(C_mpi_line_leave)
    }
    return(server$is_dismissed <- TRUE)
  }
  server$last_command <- server$envelope$command
  if (.Call(C_post_begin, server$last_command)) {
    drop_interrupt()
  }
  if (kind == "wake and eval") {
    kind <- "eval"
    fields <- list(server$keys$console, kind, 0L, server$last_command, 0)
    .Call(C_mpi_line_send, server$others, .Call(C_pack_chunks, NULL, fields, NULL))
  }
  server$kind <- kind
  switch(
    kind,
    eval = {
      server$first_chunk <- chunk
      serve_eval()
    },
    settings = {
      server$new_settings <- receive_message(chunk)
      answer("answer", NULL)
    },
    {
      # First, as unpacking the message may load packages from the console's libraries.
      if (!is.null(server$new_settings)) {
        adopt_settings()
      }
      task <- receive_message(chunk)
      answer("answer", as_user_code(if (kind == "call") run_call(task) else run_future(task)))
    }
  )
}

# Collectives in a rank's nth call of a batch pair only with those in the others' nth. foreach
# returns an error as a value; it is kept, to tell ranks that wait for this one what went wrong.
run_call <- function(call) {
  server$call_error <- NULL
  .Call(C_set_turn, call$turn)
  value <- do.call(call$fun, call$args, quote = TRUE, envir = globalenv())
  if (is.object(value) && inherits(value, "error")) {
    server$call_error <- value
  }
  value
}

answer <- function(kind, content) {
  force(content)
  # An error while unpacking leaves the command's last chunks unread.
  while (server$envelope$has_more) {
    receive_rest()
  }
  send_answer(kind, content, server$kind == "eval" && .Call(C_is_in_step))
  server$kind <- server$traceback <- server$last_text <- NULL
  if (!is.null(unwinding$error)) {
    # The code has gone on after an error, through a restart.
    set_unwinding(NULL)
  }
}

answer_failure <- function(error) {
  answer(
    "failure",
    list(
      error = portable_condition(error),
      traceback = server$traceback,
      in_step = .Call(C_is_in_step)
    )
  )
}

# Answers the command that an error or a jump has cut short.
recover_command <- function() {
  error <- server$error %||%
    user_code_error(paste(c("The code jumped to the top level.", server$last_text), collapse = " "))
  server$error <- NULL
  if (!is.null(server$first_chunk) && .Call(C_is_in_step)) {
    server$traceback <- NULL
    # The opening barrier met a collective of an earlier cluster call, which has now failed too. The
    # command has not begun, so it can start again.
    return(serve_eval())
  }
  server$first_chunk <- NULL
  if (identical(server$failed_command, server$last_command)) {
    # Even the error could not be sent.
    error <- user_code_error(substr(conditionMessage(error), 1L, 1000L))
  }
  server$failed_command <- server$last_command
  server$call_error <- if (server$kind == "call") error
  answer_failure(error)
}

# A rank that leaves this frame by an error gives the others one, wherever they wait for it.
serve_eval <- function() {
  .Call(C_set_turn, 0L)
  unwinding$error <- server$call_error
  content <- collective("team_eval", world, function(comm) {
    .Call(C_barrier, comm)
    unwinding$error <- server$call_error <- NULL
    chunk <- server$first_chunk
    server$first_chunk <- NULL
    if (!is.null(server$new_settings)) {
      adopt_settings()
    }
    command <- spread_command(if (server$rank == 0L) receive_message(chunk), comm)
    result <- as_user_code(withVisible(eval(command$expr, globalenv())))
    if (result$visible && (is.null(command$wanted) || server$rank %in% command$wanted)) result[1L]
  })
  answer("answer", content)
}

# Broadcasts the command from rank 0, and assigns its variables and shards on every rank.
spread_command <- function(command, comm) {
  scatter <- command$scatter
  if (!is.null(scatter)) {
    command$scatter <- names(scatter)
  }
  command <- bcast(command, comm = comm)
  global <- globalenv()
  for (name in names(command$variables)) {
    global[[name]] <- command$variables[[name]]
  }
  for (name in command$scatter) {
    global[[name]] <- scatter_from(scatter[[name]], comm = comm)
  }
  list(expr = command$expr, wanted = command$wanted)
}
