# One rank of one contender's job. It sleeps on its pipe until run.R gives it a turn, and answers
# with a file of numbers. Arguments: contender, suite, pattern of cells, the run's folder.

arguments <- commandArgs(trailingOnly = TRUE)
for (file in c("cell.R", "contenders.R")) {
  source(system.file("bench", file, package = "tutti"))
}
dyn.load(file.path(arguments[[4]], "reference.so"), local = FALSE)
contender <- contenders[[arguments[[1]]]]
job <- contender$start()
rank <- job$rank
size <- as.integer(Sys.getenv("BENCH_RANKS"))
# As in a job that has computed for a while, R has filled its heap once. startup.R times a new one.
for (i in 1:300) {
  garbage <- numeric(2^15)
}
cells <- load_cells(arguments[[2]], arguments[[3]])
eval(expand_verbs(object_helpers, contender$verbs), globalenv())

change <- getNativeSymbolInfo("reference_change")$address
clock <- getNativeSymbolInfo("reference_clock")$address

# Where a form calls this, only `code` is timed, from a common start.
talk <- function(code) {
  job$barrier()
  started <- .Call(clock)
  force(code)
  talking <<- talking + .Call(clock) - started
  code
}

# A rank's shard of 1:n, the larger shards first.
shard_of <- function(n, of = rank) {
  of * (n %/% size) + min(of, n %% size) + seq_len(n %/% size + (of < n %% size))
}

is_c_loop <- function(form) is.call(form) && identical(form[[1]], quote(c_loop))

# A function that repeats a form, and changes the input before each call.
loop_of <- function(form, env) {
  loop <- bquote(
    for (i in seq_len(times)) {
      .Call(.(change), x)
      y <- .(form)
    }
  )
  code <- compiler::compile(if (is_c_loop(form)) form else loop, env)
  function(times) {
    env$times <- times
    eval(code, env)
  }
}

prepare <- function(cell) {
  env <- list2env(list(n = cell$n, x = NULL, times = 1L), parent = globalenv())
  set.seed(rank)
  eval(expand_verbs(cell$setup, contender$verbs), env)
  gc()
  forms <- lapply(cell$forms[[contender$forms]], expand_verbs, contender$verbs)
  idle <- if (is_c_loop(forms[[1]])) quote(c_loop("nothing", "barrier", x, x, times)) else cell$idle
  list(env = env, forms = forms, loops = lapply(forms, loop_of, env), idle = loop_of(idle, env))
}

result_of <- function(form, cell, env) {
  if (is.null(cell$before_check)) {
    return(eval(form, env))
  }
  env <- new.env(parent = env)
  set.seed(rank)
  eval(cell$before_check, env)
  eval(form, env) %||% env$x
}

`%||%` <- function(x, y) if (is.null(x)) y else x

# Equal for equal results, but for rounding.
fingerprint <- function(result) {
  of_leaf <- function(leaf) {
    leaf <- if (isS4(leaf)) c(attr(leaf, "Data"), attr(leaf, "x")) else unclass(leaf)
    leaf <- if (is.atomic(leaf)) leaf
    some <- leaf[seq(1, length(leaf), length.out = min(length(leaf), 1000))]
    some <- if (is.character(some)) nchar(some) else Mod(as.complex(some))
    length(leaf) + sum(is.na(some)) + sum(some * seq_along(some) %% 7, na.rm = TRUE)
  }
  sum(as.double(rapply(list(result), of_leaf)))
}

bytes_sent_by_host <- function() {
  line <- grep("eth0:", readLines("/proc/net/dev"), value = TRUE)
  as.double(strsplit(trimws(line), "[: ]+")[[1]][[10]])
}

# The seconds that changing the input takes, those in talk(), the host's bytes sent, and the start
# and end of each of some loops.
time_loops <- function(loop, idle, count, times) {
  sent <- if (nzchar(Sys.getenv("BENCH_HOSTS"))) bytes_sent_by_host else function() 0
  # What allocates must meet its share of garbage collections.
  few <- if (is.null(cells[[current]]$idle)) max(times %/% 12, 1) else times
  changing <- median(replicate(3, {
    started <- .Call(clock)
    idle(few)
    (.Call(clock) - started) * times / few
  }))
  talking <<- 0
  job$barrier()
  before <- sent()
  spans <- replicate(count, {
    job$barrier()
    started <- .Call(clock)
    loop(times)
    c(started, .Call(clock))
  })
  job$barrier()
  c(changing, talking, sent() - before, spans)
}

# What the forms print goes nowhere.
console <- file("/dev/stdout", "w", raw = TRUE)
sink("/dev/null")
talking <- 0
current <- 0
pipe <- file.path(arguments[[4]], paste(arguments[[1]], rank))
turns <- fifo(pipe, "r", blocking = TRUE)
while (length(line <- readLines(turns, 1)) == 1 && nzchar(line)) {
  turn <- scan(text = line, what = list(cell = 0, form = 0, count = 0, times = 0), quiet = TRUE)
  if (turn$cell != current) {
    ready <- NULL
    ready <- prepare(cells[[current <- turn$cell]])
  }
  answer <- if (turn$count == 0) {
    fingerprint(result_of(ready$forms[[turn$form]], cells[[current]], ready$env))
  } else {
    time_loops(ready$loops[[turn$form]], ready$idle, turn$count, turn$times)
  }
  saveRDS(answer, paste(pipe, "answer"), compress = FALSE)
  writeLines("done", console)
  flush(console)
}
close(turns)
job$stop()
