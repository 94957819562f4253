# What the console has asked of its ranks. Each command has a number, and a request that collects an
# answer from each rank it went to, and their reports: output, conditions and plots.

new_request <- function(link, ranks) {
  request <- new.env(parent = emptyenv(), hash = FALSE)
  request$link <- link
  request$command <- link$last_command <- link$last_command + 1
  request$ranks <- ranks
  request$missing <- length(ranks)
  request$answers <- vector("list", length(ranks))
  request$reports_due <- numeric(length(ranks))
  request$is_done <- FALSE
  indices <- ranks + 1L
  link$last_commands[indices] <- request$command
  link$unanswered[indices] <- link$unanswered[indices] + 1L
  utils::sethash(link$requests, request$command, request)
  request
}

# A command for one rank.
send_command <- function(link, rank, kind, content) {
  suspendInterrupts({
    is_busy <- link$unanswered[[rank + 1L]] > 0L
    send_message(link, rank, kind, link$last_command + 1, content, by_side = is_busy)
    new_request(link, rank)
  })
}

# A command for all ranks. Only rank 0 gets its content, and broadcasts that. If all are idle, rank
# 0 also wakes the others; otherwise the console tells each.
send_eval <- function(link, content) {
  suspendInterrupts({
    command <- link$last_command + 1
    if (all(link$unanswered == 0L)) {
      send_message(link, 0L, "wake and eval", command, content, by_side = FALSE)
    } else {
      send_message(link, 0L, "eval", command, content)
      for (rank in link$ranks[-1L]) {
        send_message(link, rank, "eval", command)
      }
    }
    link$last_eval <- command
    new_request(link, link$ranks)
  })
}

file_message <- function(link, envelope, chunks) {
  switch(
    envelope$kind,
    answer = ,
    failure = file_answer(link, envelope, chunks),
    bundle = file_bundle(link, envelope, chunks),
    file_report(link, envelope, chunks, length(chunks))
  )
}

file_answer <- function(link, envelope, chunks) {
  request <- utils::gethash(link$requests, envelope$command)
  index <- envelope$rank + 1L
  link$unanswered[[index]] <- link$unanswered[[index]] - 1L
  position <- if (length(request$ranks) == 1L) 1L else index
  request$answers[[position]] <- chunks
  request$missing <- request$missing - 1L
  if (envelope$kind == "failure") {
    request$failed <- c(request$failed, position)
  }
  expect_reports(link, request, position, envelope$after)
}

file_bundle <- function(link, envelope, chunks) {
  request <- utils::gethash(link$requests, envelope$command)
  link$unanswered <- link$unanswered - 1L
  request$answers[] <- list(chunks)
  request$is_bundled <- TRUE
  request$missing <- 0L
  expect_reports(link, request, 1L, 0)
}

file_report <- function(link, envelope, content, count) {
  report <- list(kind = envelope$kind, rank = envelope$rank, content = content)
  request <- utils::gethash(link$requests, envelope$command)
  if (is.null(request)) {
    # From a child process that has outlived its command.
    return(if (is.raw(content)) show_report(link, report))
  }
  if (is.null(request$is_dropped)) {
    request$reports[[length(request$reports) + 1L]] <- report
  }
  position <- if (length(request$ranks) == 1L) 1L else envelope$rank + 1L
  expect_reports(link, request, position, -count)
}

# An answer may overtake its reports, so it says how many chunks they have. Each report takes its
# own `count` off again.
expect_reports <- function(link, request, position, count) {
  if (count != 0) {
    request$reports_due[[position]] <- request$reports_due[[position]] + count
  }
  if (request$missing == 0L && all(request$reports_due <= 0)) {
    request$is_done <- TRUE
    utils::remhash(link$requests, request$command)
  }
}

note_wait <- function(link, envelope) {
  request <- utils::gethash(link$requests, envelope$command)
  if (!is.null(request)) {
    request$is_waiting <- TRUE
  }
}

# Reports are kept until the user waits for their request, so that the right handlers get them. A
# handler may jump out at any report, and the rest then stay for later.
show_reports <- function(request) {
  reports <- request$reports
  request$reports <- NULL
  shown <- 0L
  on.exit(
    if (shown < length(reports)) {
      request$reports <- c(reports[-seq_len(shown)], request$reports)
    }
  )
  for (report in reports) {
    shown <- shown + 1L
    show_report(request$link, report)
  }
}

# Returns the position of a request that is done. If none is, it `waits` for one, or returns 0.
await_any <- function(link, requests, waits = TRUE) {
  if (!waits) {
    take_arrived(link)
  }
  repeat {
    position <- 0L
    for (request in requests) {
      position <- position + 1L
      while (!is.null(request$reports)) {
        show_reports(request)
      }
      if (request$is_done) {
        if (length(link$screen$lines) > 0L) {
          end_lines(link$screen, request$ranks)
        }
        return(position)
      }
      if (waits && !is.null(request$is_waiting)) {
        release_if_stranded(link, request)
      }
    }
    require_open(link)
    has_lines <- show_stale_lines(link$screen)
    if (!waits) {
      return(0L)
    }
    listen(link, if (has_lines) 0.05 else 0.5)
  }
}

# A cluster call may wait in a collective for an idle rank, which gets no call while the console
# waits too. An empty command for all ranks breaks that deadlock: if the collective needs the idle
# rank, it meets that command and fails as a mismatch.
release_if_stranded <- function(link, request) {
  if (request$command > link$last_eval && request$missing > 0L && any(link$unanswered == 0L)) {
    send_eval(link, list())
  }
}

# A rank's value, or if it failed, list(error, traceback, in_step).
read_answer <- function(request, position = 1L) {
  answer <- unpack_message(request$answers[[position]])
  if (position %in% request$failed && !answer$in_step) {
    lose_team(
      request$link,
      paste("The ranks are out of step, which ends the team:", conditionMessage(answer$error))
    )
  }
  answer
}

unanswered_ranks <- function(request) request$ranks[lengths(request$answers) == 0L]

# Interrupts the ranks that have yet to answer the request. They still answer it.
interrupt_request <- function(request) {
  suspendInterrupts(
    for (rank in unanswered_ranks(request)) {
      send_message(request$link, rank, "cancel", request$command)
    }
  )
}

# Returns the ranks that have not stopped after a moment.
cancel_requests <- function(link, requests) {
  for (request in requests) {
    request$is_dropped <- TRUE
    request$reports <- NULL
    interrupt_request(request)
  }
  busy <- function() unlist(lapply(requests, unanswered_ranks))
  deadline <- clock() + 1.5
  while (length(busy()) > 0L && clock() < deadline) {
    listen(link, 0.05)
    for (request in Filter(function(own) !is.null(own$is_waiting), requests)) {
      release_if_stranded(link, request)
    }
  }
  end_lines(link$screen, link$ranks)
  unique(busy())
}

cancel_all <- function(link) {
  requests <- list()
  utils::maphash(link$requests, function(command, request) requests <<- c(requests, request))
  cancel_requests(link, requests)
}

# Cancels requests after an interrupt or another jump has ended the console's wait for them.
abandon <- function(link, requests) {
  requests <- Filter(function(request) request$missing > 0L, requests)
  if (!is_open(link) || length(requests) == 0L) {
    return()
  }
  busy <- cancel_requests(link, requests)
  message(
    if (length(busy) == 0L) {
      "Interrupted. The team has kept its data."
    } else {
      paste0(
        "Interrupted, but ",
        format_ranks(busy),
        " did not stop, so the team is not back in step.\n",
        "The next call will wait for that. If it never comes, the data is lost: use stop_team()."
      )
    }
  )
}
