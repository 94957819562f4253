# Eight ranks on several hosts, joined by 1 Gbit/s links. Needs root, and a checkout for its
# tools/hosts. BENCH_PLACEMENT gives the host of each rank.

placement <- Sys.getenv("BENCH_PLACEMENT", "0,0,0,0,1,1,1,1")
host_of <- strsplit(placement, ",")[[1]]
hosts <- length(unique(host_of))
link_bytes_per_second <- 1e9 / 8

# The least that all hosts must send, and that the busiest link must carry one way.
least_bytes <- function(call, bytes) {
  others <- length(host_of) - table(host_of)
  bytes *
    switch(
      call,
      allreduce = c(total = 2 * (hosts - 1), link = 2 * (hosts - 1) / hosts),
      reduce_to = ,
      bcast = c(total = hosts - 1, link = 1),
      allgather = c(total = sum(others), link = max(others)),
      gather_to = c(total = others[[host_of[1]]], link = others[[host_of[1]]])
    )
}

# pbdMPI has two-stage forms of two calls, and flat ones of the rest.
pbd_forms <- list(
  allreduce = quote(pbdMPI:::api.allreduce.integer(x)),
  reduce_to = quote(spmd.reduce.integer(x, integer(n))),
  allgather = quote(pbdMPI:::api.allgather.integer(x)),
  gather_to = quote(spmd.gather.integer(x, integer(size * n))),
  bcast = quote(spmd.bcast.integer(if (rank == 0L) x else integer(n)))
)

cases <- for_each(
  function(call, n) {
    case(
      paste(call, n),
      n = n,
      call = call,
      ours = as.name(call),
      theirs = pbd_forms[[call]],
      target = 1,
      times = if (n <= 4096) {
        41
      } else if (n <= 65536) {
        11
      } else {
        7
      },
      against = c("C", "han", "pbdMPI"),
      setup = {
        x <- sample.int(1000L, n, TRUE)
        result <- integer(size * n)
        # Grows R's heap to its working size, as the C loop's buffers already are.
        for (i in 1:40) {
          garbage <- integer(2^19)
        }
      },
      forms = list(
        tutti = c(tutti = .(ours)(x)),
        C = c(loop = c_loop(call, x, result, 1)),
        pbdMPI = c(typed = .(theirs))
      )
    )
  },
  call = names(pbd_forms),
  n = as.integer(c(1, 4096, 65536, 2^18, 2^20))
)

judge_on_link <- function(row, case, tutti) {
  bytes <- 4 * case$parameters$n
  least <- least_bytes(case$parameters$call, bytes)
  link_us <- 1e6 * least[["link"]] / link_bytes_per_second
  is_large <- bytes >= 2^20
  row$target <- if (row$peer_us > 2.5 * link_us) 2 else 1
  row$over_link <- if (is_large) row$tutti_us / link_us else NA
  row$over_least_bytes <- if (is_large) tutti$sent / least[["total"]] else NA
  met <- row$ratio >= row$target &&
    (!is_large || (row$over_link <= 1.25 && row$over_least_bytes <= 1.05))
  cbind(row, verdict = if (isTRUE(met)) "met" else "SHORT")
}

list(
  ranks = length(host_of),
  launcher = c("tools/hosts", "--rate", "1gbit", placement),
  one_by_one = TRUE,
  judge = judge_on_link,
  cases = cases
)
