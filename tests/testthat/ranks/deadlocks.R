# Ranks that can only wait for each other.

deadlocks <- function(code, pattern) {
  barrier()
  seconds <- system.time(fails(code, "tutti_mismatch", pattern), gcFirst = FALSE)[["elapsed"]]
  same(seconds < 5 * as.numeric(Sys.getenv("TUTTI_TEST_SLOWDOWN", "1")), TRUE, seconds)
  same(allgather(me, comm = other), ranks)
  same(await(allreduce_async(1L)), size)
  same(sendrecv(me, (me + 1) %% size, (me - 1) %% size), (me - 1L) %% size)
}

other <- comm_split(0)

case("sendrecv() against a collective", {
  deadlocks(
    if (me == 0) sendrecv(numeric(1e5), 1) else allreduce(1),
    "rank 0 waits in sendrecv\\(\\) for rank 1\n.* in allreduce\\(\\) for rank 0$"
  )
  deadlocks(if (me == last) sendrecv(NULL, NA, 0) else on_root(1), "on_root.*sendrecv")
  deadlocks(together(if (me == 0) sendrecv(NULL, NA, 1)), "sendrecv.*together")
})

case("a request against a blocking call", {
  deadlocks(
    if (me == 0) await(allreduce_async(1)) else allreduce(numeric(1e5)),
    "rank 0 waits in allreduce_async.* in allreduce\\("
  )
  part <- comm_split(0)
  request <- on(0, bcast_async(comm = part))
  deadlocks(comm_free(part), "comm_free")
})

case("two communicators", {
  deadlocks(if (me %% 2 == 0) barrier() else bcast(1, comm = other), "barrier.*bcast")
  deadlocks(barrier(if (me == 0) other else comm_world()), "barrier\\(\\) of another communicator")
  deadlocks(together(if (me == 0) barrier(other)), "barrier.*together")
})

case("a ring of receivers", {
  deadlocks(sendrecv(NULL, NA, (me + 1) %% size), "rank 0 waits in sendrecv\\(\\) for rank 1")
})

case("a deadlock is found while another rank computes", least_ranks = 3, {
  flag <- new_folder()
  while (me == last && !file.exists(flag)) {
    Sys.sleep(0.01)
  }
  error <- tryCatch(if (me == 0) sendrecv(NULL, NA, 1) else barrier(), error = identity)
  file.create(flag)
  same(class(error)[[1]], "tutti_mismatch")
  same(allgather(me), ranks)
})

case("a chain of waits behind a slow rank is no deadlock", {
  if (me == 0) {
    Sys.sleep(2.5)
  }
  request <- allreduce_async(1L)
  if (me == 1) {
    same(await(request), size)
  }
  from <- if (me > 0) me - 1L else NA
  same(sendrecv(NULL, NA, from), if (me > 0) from)
  if (me < last) {
    sendrecv(me, me + 1, NA)
  }
  same(allreduce(1L, comm = other), size)
})
