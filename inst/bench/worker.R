# Times one contender on one suite, as one rank of a job. Started by run.R.
# Arguments: contender, suite, pattern of cases, output folder.

arguments <- commandArgs(trailingOnly = TRUE)
contender <- arguments[[1]]
output <- arguments[[4]]
here <- dirname(gsub(
  "~+~",
  " ",
  sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)),
  fixed = TRUE
))
source(file.path(here, "contenders.R"))
source(file.path(here, "suite.R"))

dyn.load(file.path(output, "reference.so"), local = FALSE)
job <- contenders[[contender]]$start()
rank <- job$rank
size <- as.integer(Sys.getenv("BENCH_RANKS"))

# Seconds per call, with the garbage collections that the calls cause. The count of calls is fixed
# beforehand, as the ranks could not agree on one without using the package under test.
time_in_a_loop <- function(form, env, times) {
  loop <- if (identical(form[[1]], quote(c_loop))) {
    form
  } else {
    bquote(
      for (i in seq_len(times)) {
        y <- .(form)
      }
    )
  }
  code <- compiler::compile(loop, env)
  run <- function(times) {
    env$times <- times
    eval(code, env)
  }
  # Long enough for the heap to reach its working size, as first use of memory is slow.
  run(max(min(times, 10), times %/% 2))
  job$barrier()
  started <- Sys.time()
  run(times)
  job$barrier()
  c(seconds = as.double(Sys.time() - started, units = "secs") / times, sent = NA)
}

bytes_sent_by_host <- function() {
  as.double(strsplit(trimws(grep("eth0:", readLines("/proc/net/dev"), value = TRUE)), "[: ]+")[[
    1
  ]][[10]])
}

# On a limited link, calls in a loop would overlap, so each stands between barriers.
time_one_by_one <- function(form, env, times) {
  run <- eval(call("function", as.pairlist(alist(times = 1)), form), env)
  run()
  job$barrier()
  before <- bytes_sent_by_host()
  spans <- vapply(
    seq_len(times),
    function(i) {
      job$barrier()
      started <- as.double(Sys.time())
      run()
      c(started, as.double(Sys.time()))
    },
    c(0, 0)
  )
  job$barrier()
  list(starts = spans[1, ], ends = spans[2, ], sent = (bytes_sent_by_host() - before) / times)
}

results <- list()
suite <- load_suite(arguments[[2]], arguments[[3]], here)
for (case in suite$cases) {
  forms <- case$forms[[contenders[[contender]]$forms]]
  for (name in names(forms)) {
    env <- list2env(case$parameters, parent = globalenv())
    set.seed(rank)
    eval(case$setup, env)
    invisible(gc())
    time <- if (isTRUE(suite$one_by_one)) time_one_by_one else time_in_a_loop
    times <- max(case$times %/% if (grepl("default|object", name) && case$times > 100) 8 else 1, 3)
    results[[length(results) + 1]] <- c(
      list(case = case$name, form = name, host = Sys.info()[["nodename"]]),
      time(forms[[name]], env, times)
    )
  }
}
saveRDS(results, file.path(output, paste0("rank-", rank, ".rds")))
job$stop()
