# A team that is made of a launched job's own ranks.

managed <- new.env(parent = emptyenv())

has_ranks_to_manage <- function() {
  !is.null(managed$link) || (.Call(C_launched_size) != 1L && comm_size() > 1L)
}

# Returns on rank 0 alone.
manage_job <- function(address, timeout) {
  check(
    !is_serving() && !.Call(C_is_in_call),
    "start_team() takes over the job's ranks, so it cannot run inside another call of tutti."
  )
  link <- managed$link
  if (!is.null(link)) {
    check(!is_open(link), "The job's other ranks are a team already. Call stop_team() on it first.")
    # A copy, so that the stopped team stays stopped.
    link <- managed$link <- list2env(as.list(link), parent = emptyenv())
    link$owner <- Sys.getpid()
    link$batch <- NULL
    reg.finalizer(link, close_link, onexit = TRUE)
    return(link)
  }
  invitation <- collective("start_team", world, function(comm) {
    barrier(comm)
    hosts <- topology()$host
    on_root(comm = comm, {
      link <<- new_link(length(hosts) - 1L, is_manager = TRUE)
      invite(link, address, any(hosts != hosts[[1L]]))
    })
  })
  labels <- Sys.getenv("TUTTI_NODES")
  if (nzchar(labels)) {
    Sys.setenv(TUTTI_NODES = if (is_root()) "" else sub("^[^,]*,", "", labels))
  }
  .Call(C_team_form)
  if (is.null(link)) {
    serve_manager(invitation)
  }
  managed$link <- link
  admit_ranks(link, timeout)
  link
}

# Stops a manager's team. Its ranks cannot end before the job does, so they are only emptied.
rest_team <- function(link) {
  if (is_open(link)) {
    tell_of_unawaited(link)
    cancel_all(link)
    send_eval(link, list(expr = as.call(list(clear_workspace))))
    link$owner <- 0L
  }
}
