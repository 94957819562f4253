# A rank's end of its connections; see team-link.R.

server <- new.env(parent = emptyenv())

is_serving <- function() !is.null(server$keys)

# The ranks exit with this status if some are on another host, but the console listens only on
# loopback.
other_hosts_status <- 75L

invited_url <- function(invitation) {
  if (identical(invitation$host, Sys.info()[["nodename"]])) invitation$near else invitation$far
}

# `manager` is the manager's rank on the MPI line, or NULL for a console.
connect_rank <- function(invitation, manager = NULL) {
  url <- invited_url(invitation)
  tls <- if (startsWith(url, "tls")) {
    nanonext::tls_config(client = c(gsub(",", "\n", invitation$certificate, fixed = TRUE), ""))
  }
  dial <- function(socket) {
    nanonext::dial(socket, url, tls, autostart = FALSE, fail = "error")
    dialer <- attr(socket, "dialer")[[1L]]
    nanonext::`opt<-`(dialer, "tcp-keepalive", TRUE)
    outcome <- suppressWarnings(stats::start(dialer, async = FALSE))
    if (outcome != 0L) {
      stop_tutti(
        "tutti_mpi_error",
        sprintf(
          "Rank %d cannot reach the console at %s: %s.",
          comm_rank(),
          url,
          nanonext::nng_error(outcome)
        )
      )
    }
    socket
  }
  server$keys <- keys_of(invitation$secret)
  server$rank <- comm_rank()
  server$others <- seq_len(comm_size() - 1L)
  server$manager <- manager
  server$last_command <- 0
  server$descriptor <- -1L
  side <- dial(new_socket("req", raw = TRUE))
  if (is.null(manager)) {
    server$socket <- dial(new_socket("req"))
    nanonext::`opt<-`(server$socket, "req:resend-time", 0L)
    server$descriptor <- nanonext::opt(server$socket, "recv-fd")
    end_with_console(server$socket)
    ask_for_chunk()
  }
  if (!is.null(invitation$slots) && is.null(tls)) {
    server$slots <- .Call(C_slots_open, invitation$slots, invitation$bell, comm_size(), server$rank)
  }
  keep_for_ever(tls)
  open_side_line(side)
}

# Kills this rank when its console goes, as nothing else would: the launcher may be gone too.
end_with_console <- function(socket) {
  signal <- nanonext::cv()
  keep_for_ever(signal)
  nanonext::pipe_notify(socket, signal, remove = TRUE, flag = tools::SIGKILL)
  reg.finalizer(server, outlive_console, onexit = TRUE)
}

outlive_console <- function(server) nanonext::pipe_notify(server$socket, NULL, remove = TRUE)

# The local socket goes in tempdir(), which is private. Its path is relative, as the whole path may
# be too long for a socket.
open_side_line <- function(side) {
  directory <- setwd(tempdir())
  on.exit(setwd(directory))
  name <- nanonext::random(16L)
  local <- new_socket("rep", listen = paste0("ipc://", name), raw = TRUE)
  keep_for_ever(nanonext::device_aio(local, side))
  .Call(C_post_open, name, server$keys$rank, server$keys$console)
}

pack_message <- function(kind, content, write, after = 0) {
  fields <- list(server$keys$rank, kind, server$rank, server$last_command, after)
  .Call(C_pack_chunks, content, fields, write)
}

send_to_console <- function(chunk) {
  if (is.null(server$manager)) {
    nanonext::send(server$socket, chunk, "raw", block = TRUE)
  } else {
    .Call(C_mpi_line_send, server$manager, chunk)
  }
}

ask_for_chunk <- function() send_to_console(pack_message("ready", NULL, NULL))

send_report <- function(kind, content) {
  write <- function(chunk) .Call(C_post_report, chunk)
  suspendInterrupts(write(pack_message(kind, content, write)))
}

# Waits for the console's next chunk, and keeps its envelope in `server`. Chunks on different lines
# can overtake each other, so this takes only one whose command follows the command `after`.
receive_chunk <- function(after) {
  server$line <- .Call(C_team_wait, server$slots, TRUE, server$descriptor, after, Inf)
  chunk <- read_line(server$line, server$slots, server$socket, after)
  server$envelope <- if (length(chunk) == 0L) {
    list(kind = "dismiss", has_more = FALSE)
  } else {
    .Call(C_envelope, chunk, server$keys$console)
  }
  if (is.null(server$envelope)) {
    # The peer lacks the console's key.
    tools::pskill(Sys.getpid(), tools::SIGKILL)
  }
  if (server$envelope$has_more && server$line == "socket") {
    ask_for_chunk()
  }
  chunk
}

receive_rest <- function() receive_chunk(server$envelope$after)

receive_message <- function(chunk) .Call(C_unpack_chunks, chunk, receive_rest)

# What an answer needs. The ranks take the greatest of their needs.
needs_nothing <- 0L
needs_bundle <- 1L
needs_own_message <- 2L

# If the ranks `may_bundle`, and all have small answers and no reports, rank 0 sends all the answers
# in one message.
send_answer <- function(kind, content, may_bundle) {
  agree_on <- function(need) {
    may_bundle <<- FALSE
    allreduce(need, "max")
  }
  # A command from the socket must be answered there, as that answer asks for the next command.
  slots <- if (server$line == "slot") server$slots
  write <- function(chunk) {
    slots <<- NULL
    if (may_bundle) {
      agree_on(needs_own_message)
    }
    send_to_console(chunk)
  }
  reports <- .Call(C_post_end)
  last <- pack_message(kind, content, write, reports)
  need <- if (kind != "answer" || reports > 0 || length(last) > 16384L) {
    needs_own_message
  } else if (is.null(content)) {
    needs_nothing
  } else {
    needs_bundle
  }
  need <- if (may_bundle) agree_on(need) else needs_own_message
  if (need != needs_own_message) {
    answers <- if (need == needs_bundle) gather_to(content, 0L, "list")
    last <- if (server$rank == 0L) pack_message("bundle", answers, write)
  }
  if (!is.null(last) && !.Call(C_slots_put, slots, server$rank, last)) {
    send_to_console(last)
  }
}
