# A link is the console's end of its connections to a team. Each rank has two lines: a main line,
# which its R reads while it is idle, and a side line, which a thread reads at any time. On both,
# the rank asks and the console replies. So one socket serves all ranks, and a peer without the
# secret is never sent anything.
#
# A manager uses MPI in place of the main lines. On the console's host, a short message takes a slot
# of shared memory in place of its main line.

# nanonext aborts a forked child that collects one of its objects, so none is ever dropped.
sockets <- new.env(parent = emptyenv())

keep_for_ever <- function(...) sockets$kept <- list(sockets$kept, ...)

new_socket <- function(protocol, ...) {
  socket <- nanonext::socket(protocol, ...)
  keep_for_ever(socket)
  nanonext::`opt<-`(socket, "recv-size-max", .Call(C_chunk_sizes)[["most"]] + 64L)
  socket
}

new_link <- function(n, is_manager = FALSE) {
  link <- new.env(parent = emptyenv())
  link$owner <- Sys.getpid()
  link$is_manager <- is_manager
  link$size <- as.integer(n)
  link$ranks <- seq_len(n) - 1L
  link$socket <- new_socket("rep")
  link$descriptor <- nanonext::opt(link$socket, "recv-fd")
  link$secret <- nanonext::random(32L)
  link$keys <- keys_of(link$secret)
  # These three have an element for each main line, and then for each side line: the context to
  # reply on, whether the rank awaits a reply, and the chunks so far of an unfinished message.
  link$contexts <- lapply(seq_len(2L * n), function(line) nanonext::context(link$socket))
  link$has_asked <- logical(2L * n)
  link$chunks <- vector("list", 2L * n)
  # Receives the next chunk. If that asks for a reply, it swaps with the context of its line.
  link$spare <- nanonext::context(link$socket)
  keep_for_ever(link$contexts, link$spare)
  link$requests <- utils::hashtab()
  link$last_command <- link$last_eval <- 0
  link$last_commands <- numeric(n)
  link$unanswered <- integer(n)
  link$screen <- new_screen()
  link
}

# Each side proves itself with its own half of the secret.
keys_of <- function(secret) {
  list(rank = charToRaw(substr(secret, 1L, 32L)), console = charToRaw(substr(secret, 33L, 64L)))
}

# Listens, and returns all that a rank needs to connect, as strings.
invite <- function(link, address, has_other_hosts) {
  host <- Sys.info()[["nodename"]]
  invitation <- list(secret = link$secret)
  if (address == host) {
    invitation$host <- host
    if (!link$is_manager && tolower(Sys.getenv("TUTTI_SHARED_MEMORY")) != "false") {
      link$slots_name <- invitation$slots <- nanonext::random(8L)
      invitation$bell <- tempfile("bell")
      link$slots <- .Call(C_slots_open, link$slots_name, invitation$bell, link$size, link$size)
    }
    invitation$near <- listen_at(link, c("tcp://127.0.0.1:0", "tcp://[::1]:0"))
  }
  if (address != host || has_other_hosts) {
    address <- gsub("[][]", "", address)
    certificate <- certificate_for(address)
    tls <- nanonext::tls_config(server = certificate$server)
    keep_for_ever(tls)
    # The IPv6 listener serves IPv4 too.
    url <- listen_at(link, c("tls+tcp://[::]:0", "tls+tcp://0.0.0.0:0"), tls)
    check(
      !grepl(":", address, fixed = TRUE) || grepl("[", url, fixed = TRUE),
      "`address` is of IPv6, which this host or its build of nanonext lacks. ",
      "See vignette(\"console\")."
    )
    port <- sub(".*:", "", url)
    invitation$far <- paste0("tls+tcp://", sub("(.*:.*)", "[\\1]", address), ":", port)
    invitation$certificate <- gsub("\n", ",", certificate$client[[1L]], fixed = TRUE)
  }
  # Last, so that at R's exit it runs before nanonext closes the socket.
  reg.finalizer(link, close_link, onexit = TRUE)
  invitation
}

# Listens at the first URL that works, as a host may lack IPv4 or IPv6. Returns it with its port.
listen_at <- function(link, urls, tls = NULL) {
  for (url in urls) {
    outcome <- nanonext::listen(link$socket, url, tls, fail = "none")
    if (outcome == 0L) {
      return(attr(rev(attr(link$socket, "listener"))[[1L]], "url"))
    }
  }
  stop_tutti("tutti_mpi_error", paste("Cannot listen for the ranks:", nanonext::nng_error(outcome)))
}

# Certificates are kept, as making a key takes seconds.
certificate_for <- function(address) {
  if (is.null(sockets$certificates[[address]])) {
    sockets$certificates[[address]] <- nanonext::write_cert(address, "99991231235959")
  }
  sockets$certificates[[address]]
}

admit_ranks <- function(link, timeout) {
  on.exit(unlink_slots(link))
  deadline <- clock() + timeout
  lines <- seq_along(link$has_asked) > if (link$is_manager) link$size else 0L
  while (!all(link$has_asked[lines])) {
    listen(link, 0.05)
    if (clock() > deadline) {
      lose_team(link, sprintf("The team did not start within %g s; see `timeout`.", timeout))
    }
  }
  link$is_admitted <- TRUE
}

unlink_slots <- function(link) if (!is.null(link$slots)) .Call(C_slots_unlink, link$slots_name)

is_open <- function(link) link$owner == Sys.getpid()

require_open <- function(link) {
  if (!is_open(link)) stop_bad_argument("The team has stopped, or belongs to another process.")
}

# Also counts the connections, as a launcher outlives a dead rank by a second or two.
has_lost_rank <- function(link) {
  !is.null(link$process) &&
    (!link$process$is_alive() ||
      (isTRUE(link$is_admitted) && nanonext::stat(link$socket, "pipes") < 2L * link$size))
}

# Files the next chunk, if one comes within `seconds`. No code of the user's runs here.
listen <- function(link, seconds = 0.5) {
  line <- .Call(C_team_wait, link$slots, link$is_manager, link$descriptor, 0, seconds)
  if (!is.null(line)) {
    suspendInterrupts(take_chunk(link, line))
  } else if (has_lost_rank(link)) {
    report_death(link)
  }
  !is.null(line)
}

take_arrived <- function(link) {
  deadline <- clock() + 0.1
  while (is_open(link) && listen(link, 0) && clock() < deadline) {
    next
  }
}

take_chunk <- function(link, line) {
  chunk <- read_line(line, link$slots, link$spare)
  envelope <- .Call(C_envelope, chunk, link$keys$rank)
  if (is.null(envelope)) {
    return()
  }
  kind <- envelope$kind
  index <- envelope$rank + 1L
  is_side <- switch(kind, answer = , failure = , bundle = , ready = FALSE, TRUE)
  own_line <- if (is_side) link$size + index else index
  asks_for_reply <- if (is_side) kind == "side ready" else !envelope$has_more
  if (line == "socket" && asks_for_reply) {
    context <- link$spare
    link$spare <- link$contexts[[own_line]]
    link$contexts[[own_line]] <- context
    link$has_asked[[own_line]] <- TRUE
  }
  switch(
    kind,
    ready = ,
    `side ready` = NULL,
    waiting = note_wait(link, envelope),
    stdout = ,
    stderr = file_report(link, envelope, chunk, 1L),
    if (envelope$has_more) {
      link$chunks[[own_line]][[length(link$chunks[[own_line]]) + 1L]] <- chunk
    } else {
      chunks <- c(link$chunks[[own_line]], list(chunk))
      link$chunks[own_line] <- list(NULL)
      file_message(link, envelope, chunks)
    }
  )
}

read_line <- function(line, slots, socket, after) {
  switch(
    line,
    slot = .Call(C_slots_take, slots),
    mpi = .Call(C_mpi_line_take),
    socket = nanonext::recv(socket, "raw", block = FALSE),
    side = .Call(C_post_take, after)
  )
}

unpack_message <- function(chunks) {
  taken <- 1L
  .Call(C_unpack_chunks, chunks[[1L]], function() chunks[[taken <<- taken + 1L]])
}

# Sends nothing if `content` cannot be packed. The caller must suspend interrupts.
send_message <- function(link, rank, kind, command, content = NULL, by_side = TRUE) {
  slots <- if (!by_side) link$slots
  write <- function(chunk) {
    # A last chunk in a slot could overtake this one.
    slots <<- NULL
    send_chunk(link, rank, chunk, by_side)
  }
  fields <- list(link$keys$console, kind, rank, command, link$last_commands[[rank + 1L]])
  last <- .Call(C_pack_chunks, content, fields, write)
  if (!.Call(C_slots_put, slots, rank, last)) write(last)
}

send_chunk <- function(link, rank, chunk, by_side) {
  if (!by_side && link$is_manager) {
    return(.Call(C_mpi_line_send, rank, chunk))
  }
  line <- rank + 1L + if (by_side) link$size else 0L
  if (!link$has_asked[[line]]) {
    await_asking(link, line)
  }
  link$has_asked[[line]] <- FALSE
  nanonext::send(link$contexts[[line]], chunk, "raw", block = TRUE)
}

# Half a message cannot be taken back. So an interrupt is held until the rank seems frozen, and then
# ends the team.
await_asking <- function(link, line) {
  on.exit(close_link(link, patience = 0))
  deadline <- clock() + 30
  while (!link$has_asked[[line]]) {
    if (clock() < deadline) listen(link) else allowInterrupts(listen(link))
  }
  on.exit()
}

# Asks idle ranks to end, and waits `patience` seconds for them. Closing the socket ends any that
# remain. A manager only cancels its requests: C dismisses its ranks when the job ends.
close_link <- function(link, patience = 5) {
  if (!is_open(link)) {
    return()
  }
  is_whole <- patience > 0 && isTRUE(link$is_admitted) && !has_lost_rank(link)
  if (is_whole) {
    tell_of_unawaited(link)
  }
  if (is_whole && link$is_manager) {
    return(cancel_all(link))
  }
  if (is_whole && all(link$unanswered == 0L)) {
    suspendInterrupts(
      for (rank in link$ranks) {
        send_message(link, rank, "stop", 0)
      }
    )
    link$process$wait(1000 * patience)
  }
  link$owner <- 0L
  nanonext::reap(link$socket)
  unlink_slots(link)
  end_launcher(link)
}
