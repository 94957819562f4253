# The console's side of a team: sending commands, and dealing with what comes back. Each command has
# a number, and each rank that it goes to answers it once.

new_link <- function(n) {
  link <- new.env(parent = emptyenv())
  link$console <- .Call(C_console_open, n)
  link$log <- tempfile("launcher")
  link$last_command <- 0
  link$last_abandoned <- 0
  link$unanswered <- integer(n)
  link$answers <- list()
  link$partial_lines <- list(stdout = vector("list", n), stderr = vector("list", n))
  reg.finalizer(link, close_link, onexit = TRUE)
  link
}

link_of <- function(team, name) {
  check(
    inherits(team, "tutti_team") && length(team) > 0L,
    "`",
    name,
    "` must be a team from start_team()."
  )
  team[[1L]]$link
}

is_open <- function(link) .Call(C_console_is_open, link$console)

require_open <- function(link) {
  if (!is_open(link)) stop_bad_argument("The team has stopped, or belongs to another process.")
}

# Idle ranks are asked to end. Closing the connection ends any that remain.
close_link <- function(link, patience = 5) {
  if (!is_open(link)) {
    return()
  }
  if (patience > 0 && all(link$unanswered == 0L)) {
    .Call(C_console_send, link$console, seq_along(link$unanswered) - 1L, list(type = "stop"))
    link$process$wait(1000 * patience)
  }
  .Call(C_console_close, link$console)
  for (signal in if (!is.null(link$process)) c(0L, tools::SIGTERM, tools::SIGKILL)) {
    if (link$process$is_alive()) {
      link$process$signal(signal)
    }
    link$process$wait(if (signal == 0L && is.null(link$map)) 0 else 3000)
  }
}

lose_team <- function(link, what) {
  close_link(link, patience = 0)
  said <- if (file.exists(link$log)) readLines(link$log, warn = FALSE)
  said <- utils::tail(said[!grepl("^[-=* ]*$", said, useBytes = TRUE)], 40L)
  cures <- launch_cures[vapply(
    names(launch_cures),
    function(cause) any(grepl(cause, said, useBytes = TRUE)),
    NA
  )]
  quoted <- if (length(said) > 0L) c("The launcher said:", paste(">", said))
  ranks <- unlist(regmatches(
    said,
    regexec("(?<=rank |task )[0-9]+", said, perl = TRUE, useBytes = TRUE)
  ))
  stop_tutti(
    if (is.null(link$map)) "tutti_mpi_error" else "tutti_rank_error",
    paste(c(what, quoted, cures), collapse = "\n"),
    unique(ranks)
  )
}

send_command <- function(link, ranks, command) {
  require_open(link)
  command$id <- link$last_command <- link$last_command + 1
  suspendInterrupts({
    .Call(C_console_send, link$console, ranks, command)
    link$unanswered[ranks + 1L] <- link$unanswered[ranks + 1L] + 1L
  })
}

# Deals with one thing from the team, if it comes within `seconds`.
listen <- function(link, seconds = 0.2) {
  delivery <- suspendInterrupts(take_delivery(link, seconds))
  if (if (is.null(delivery)) !link$process$is_alive() else delivery$kind == "lost") {
    lose_team(link, "The launcher or a rank has died, which ends the team; its data is lost.")
  } else if (is.null(delivery)) {
    # Acts on an interrupt now; R itself looks only every so many steps.
    Sys.sleep(0)
  } else if (delivery$kind != "object") {
    show_output(link, delivery$rank, delivery$kind, delivery$content)
  } else if (delivery$content$type == "answer") {
    for (stream in link$open_streams) {
      show_output(link, delivery$rank, stream, NULL)
    }
  } else {
    relay_condition(delivery$content$condition, delivery$rank)
  }
}

take_delivery <- function(link, seconds) {
  delivery <- .Call(C_console_receive, link$console, seconds)
  if (identical(delivery$kind, "object") && delivery$content$type == "answer") {
    link$unanswered[[delivery$rank + 1L]] <- link$unanswered[[delivery$rank + 1L]] - 1L
    if (delivery$content$id > link$last_abandoned) {
      link$answers[[length(link$answers) + 1L]] <- delivery
    }
  }
  delivery
}

label_lines <- function(text, rank) {
  lines <- strsplit(text, "\n", fixed = TRUE, useBytes = TRUE)[[1L]]
  Encoding(lines) <- Encoding(text)
  paste0("[", rank, "] ", lines, collapse = "\n")
}

# Shows whole lines only, so that ranks do not cut into each other's. NULL ends the last line.
show_output <- function(link, rank, stream, bytes) {
  held <- link$partial_lines[[stream]][[rank + 1L]]
  if (length(held) + length(bytes) == 0L) {
    return()
  }
  bytes <- c(held, bytes[bytes != 0L] %||% as.raw(10L))
  whole <- seq_along(bytes) <= max(0L, which(bytes == 10L))
  link$partial_lines[[stream]][rank + 1L] <- list(bytes[!whole])
  link$open_streams <- names(Filter(function(lines) any(lengths(lines) > 0L), link$partial_lines))
  if (any(whole)) {
    cat(
      label_lines(rawToChar(bytes[whole]), rank),
      "\n",
      sep = "",
      file = if (stream == "stdout") stdout() else stderr()
    )
  }
}

relay_condition <- function(condition, rank) {
  condition$rank <- rank
  if (inherits(condition, "warning")) {
    condition$message <- label_lines(condition$message, rank)
    warning(condition)
  } else {
    condition$message <- paste0(label_lines(condition$message, rank), "\n")
    message(condition)
  }
}

# Evaluates `waiting`. If anything cuts that short, the ranks are told to drop what they are doing.
or_abandon <- function(link, waiting) {
  on.exit(if (is_open(link)) abandon_commands(link))
  force(waiting)
  on.exit()
  waiting
}

abandon_commands <- function(link) {
  link$last_abandoned <- link$last_command
  link$answers <- list()
  busy <- function() which(link$unanswered > 0L) - 1L
  if (length(busy()) == 0L) {
    return()
  }
  .Call(C_console_interrupt, link$console, busy(), link$last_command)
  deadline <- clock() + 1.5
  while (length(busy()) > 0L && clock() < deadline) {
    suppressWarnings(suppressMessages(listen(link, 0.05)))
  }
  message(
    if (length(busy()) == 0L) {
      "Interrupted. The team has kept its data."
    } else {
      paste0(
        "Interrupted, but ",
        format_ranks(busy()),
        " did not stop, so the team is not back in step.\n",
        "The next call will wait for that. If it never comes, the data is lost: use stop_team()."
      )
    }
  )
}

# The first answer from any of `ranks`, as list(rank, content).
take_answer <- function(link, ranks) {
  seen <- 0L
  repeat {
    while (seen < length(link$answers)) {
      seen <- seen + 1L
      answer <- link$answers[[seen]]
      if (answer$rank %in% ranks) {
        link$answers[[seen]] <- NULL
        if (!answer$content$in_step) {
          lose_team(
            link,
            paste("The ranks are out of step, which ends the team:", answer$content$value$problem)
          )
        }
        if (!is.null(answer$content$unsent)) {
          stop_for_rank(answer$content$unsent, answer$rank)
        }
        return(answer)
      }
    }
    require_open(link)
    listen(link)
  }
}

# Sends one command to some ranks, and returns their answers. `for_root` is added for rank 0.
ask <- function(link, ranks, command, for_root = NULL) {
  # Answers that a cluster function left behind are not this command's.
  link$last_abandoned <- link$last_command
  link$answers <- list()
  or_abandon(link, {
    if (is.null(for_root)) {
      send_command(link, ranks, command)
    } else {
      send_command(link, 0L, c(command, for_root))
      send_command(link, ranks[-1L], command)
    }
    answers <- vector("list", length(ranks))
    for (i in seq_along(ranks)) {
      answer <- take_answer(link, ranks)
      answers[match(answer$rank, ranks)] <- list(answer$content$value)
    }
    answers
  })
}
