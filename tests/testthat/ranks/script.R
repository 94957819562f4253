case("print_ranks() and cat_ranks() print whole blocks in order", {
  printed <- utils::capture.output({
    print_ranks(me)
    cat_ranks(if (me == last) "one\ntwo")
    cat_root(allreduce(1), "\n", sep = "")
  })
  blocks <- c(
    rbind(sprintf("[rank %d]", ranks), paste("[1]", ranks)),
    sprintf("[rank %d]", last),
    "one",
    "two",
    size
  )
  same(printed, if (me == 0) blocks else character())
})

case("a trace finds the slowest rank", needs = "jsonlite", {
  file <- file.path(dirname(new_folder()), "trace \"1\".json")
  trace <- with_trace(
    file = file,
    for (i in 1:2) {
      if (me == last) {
        Sys.sleep(0.3)
      }
      allreduce(numeric(1e5))
    }
  )
  same(
    list(trace$rank, unique(trace$call), unique(trace$bytes)),
    list(rep(ranks, each = 2), "allreduce", 8e5)
  )
  same(summary(trace)$slowest, last)
  same(abs(summary(trace)$waiting - last / size) < 0.3, TRUE)
  events <- jsonlite::read_json(file, simplifyVector = TRUE)$traceEvents
  same(events$pid[events$ph == "X"], trace$rank)
  grDevices::pdf(NULL)
  same(plot(trace), trace)
  same(nrow(plot(with_trace(NULL, file))), 0L)
  grDevices::dev.off()
})

case("pbdMPI's arguments for printing are errors that name the cure", {
  fails(cat_root("a", quiet = TRUE), "tutti_bad_argument", "`quiet`.*Drop it")
  fails(print_root(1, all.rank = TRUE), "tutti_bad_argument", "print_ranks")
  fails(cat_ranks("a", all.rank = TRUE), "tutti_bad_argument", "pbdMPI")
  fails(print_ranks(1, rank.print = 1), "tutti_bad_argument", "pbdMPI")
})
