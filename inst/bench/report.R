# From times to a table of ratios.

# The median seconds per call of each function, over rounds in which they take turns.
take_turns <- function(times, functions, rounds = 5) {
  one_round <- function() {
    vapply(functions, FUN.VALUE = 0, function(f) {
      started <- Sys.time()
      for (i in seq_len(times)) {
        f()
      }
      as.double(Sys.time() - started, units = "secs") / times
    })
  }
  apply(rbind(replicate(rounds, one_round())), 1, median)
}

# `peers` are named seconds.
result_row <- function(case, n, tutti, peers, target = 2) {
  ratio <- min(peers) / tutti
  data.frame(
    case,
    n,
    tutti_us = 1e6 * tutti,
    peer_us = 1e6 * min(peers),
    peer = names(which.min(peers)),
    ratio,
    target,
    verdict = if (ratio >= target) "met" else "SHORT"
  )
}

# Of one cell's rows from several jobs, that with the median ratio.
median_row <- function(...) {
  rows <- rbind(...)
  rows[order(rows$ratio)[[(nrow(rows) + 1) %/% 2]], ]
}

# The least that all hosts must send, and that the busiest link must carry one way, for each byte
# of a rank's.
least_traffic <- function(call, host_of) {
  hosts <- length(unique(host_of))
  others <- length(host_of) - table(host_of)
  switch(
    call,
    allreduce = c(total = 2 * (hosts - 1), link = 2 * (hosts - 1) / hosts),
    allgather = c(total = sum(others), link = max(others)),
    gather_to = c(total = others[[host_of[1]]], link = others[[host_of[1]]]),
    c(total = hosts - 1, link = 1)
  )
}

cell_row <- function(cell, entries, host_of) {
  field <- function(name) sapply(entries, `[[`, name)
  seconds <- vapply(entries, function(entry) median(entry$seconds), 0)
  of_side <- split(setNames(seconds, field("contender")), field("side"))
  stopifnot("No peer gives tutti's result." = length(of_side$peer) > 0)
  row <- result_row(cell$name, cell$n, of_side$tutti[[1]], of_side$peer, cell$target)
  if (length(host_of) == 0 || is.null(cell$bytes)) {
    return(row)
  }
  least <- cell$bytes * least_traffic(cell$name, host_of)
  cbind(
    row,
    link_us = 1e6 * least[["link"]] / (1e9 / 8),
    bytes_over_least = if (cell$bytes >= 2^20) sum(entries[[1]]$sent) / least[["total"]] else NA
  )
}

# Prints the table, worst first, and writes it to BENCH_CSV if that is set.
publish <- function(table) {
  table <- table[order(table$verdict != "SHORT", table$ratio), ]
  measured <- !names(table) %in% "n" & vapply(table, is.double, NA)
  table[measured] <- lapply(table[measured], signif, 3)
  if (nzchar(Sys.getenv("BENCH_CSV"))) {
    write.csv(table, Sys.getenv("BENCH_CSV"), row.names = FALSE)
  }
  before <- options(width = 160, scipen = 9)
  on.exit(options(before))
  print(format(table, drop0trailing = TRUE), row.names = FALSE, right = FALSE)
}
