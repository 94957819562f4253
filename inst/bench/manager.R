# A manager and two workers in a launched job: a team, snow's MPI cluster and doMPI. Rmpi collects
# garbage after every send, so snow is also timed with a send that does not.
#
#   Rscript inst/bench/manager.R

source(system.file("bench", "report.R", package = "tutti"))

square <- function(i) i^2
frame <- data.frame(a = runif(300007), b = sample(300007), s = sample(month.name, 300007, TRUE))

start_snow <- function(collects) {
  if (!collects) {
    utils::assignInNamespace("mpi.send.Robj", ns = "Rmpi", function(obj, dest, tag, comm) {
      Rmpi::mpi.send(serialize(obj, NULL, xdr = FALSE), 4, dest, tag, comm)
    })
  }
  if (Rmpi::mpi.comm.rank(0) > 0) {
    sink(nullfile())
    snow::workLoop(snow::makeMPImaster(0))
    Rmpi::mpi.quit()
  }
  snow::makeMPIcluster()
}

cluster_calls <- function(cl) {
  list(
    empty = function() snow::clusterEvalQ(cl, NULL),
    send = function() snow::clusterExport(cl, "frame"),
    chunked = function() snow::parLapply(cl, 1:1e4, square),
    singly = function() snow::clusterApplyLB(cl, 1:1e4, square)
  )
}

contenders <- list(
  tutti = function() {
    team <- tutti::start_team()
    calls <- cluster_calls(team)
    calls$empty <- function() tutti::team_eval(team, NULL)
    calls$send <- function() tutti::team_eval(team, NULL, frame)
    calls
  },
  snow = function() {
    cl <- start_snow(collects = TRUE)
    c(cluster_calls(cl)[1:3], stop = function() snow::stopCluster(cl))
  },
  doMPI = function() {
    cl <- doMPI::startMPIcluster()
    doMPI::registerDoMPI(cl)
    loop <- function(n) foreach::foreach(i = seq_len(n), .options.mpi = list(chunkSize = n / 2))
    list(
      empty = function() foreach::`%dopar%`(loop(2), NULL),
      chunked = function() foreach::`%dopar%`(loop(1e4), i^2),
      stop = function() doMPI::closeCluster(cl)
    )
  },
  `snow without gc()` = function() {
    cl <- start_snow(collects = FALSE)
    c(cluster_calls(cl), stop = function() snow::stopCluster(cl))
  }
)

time_in_job <- function(name, file) {
  calls <- contenders[[name]]()
  timed <- calls[names(calls) != "stop"]
  times <- ifelse(names(timed) == "empty" & !name %in% c("snow", "doMPI"), 300, 1)
  saveRDS(unlist(Map(function(call, times) take_turns(times, list(call)), timed, times)), file)
  if (name != "tutti") {
    calls$stop()
    Rmpi::mpi.quit()
  }
}

compare_jobs <- function() {
  script <- system.file("bench", "manager.R", package = "tutti")
  seconds <- sapply(names(contenders), simplify = FALSE, function(name) {
    file <- tempfile()
    options <- "--oversubscribe --bind-to none --mca mpi_yield_when_idle 1 -n 3"
    system2("timeout", c(300, "mpiexec", options, "Rscript", shQuote(c(script, name, file))))
    readRDS(file)
  })
  row <- function(case, n, call, peers, target) {
    of <- function(names) na.omit(vapply(seconds[names], `[`, 0, call))
    result_row(paste("manager:", case), n, of("tutti")[[1]], of(peers), target)
  }
  rows <- lapply(list(c("snow", "doMPI"), "snow without gc()"), function(peers) {
    rbind(
      row("empty call", 0, "empty", peers, 1),
      row("send a data frame", nrow(frame), "send", peers, 2),
      row("short tasks in two chunks", 1e4, "chunked", peers, 2),
      if (length(peers) == 1) row("short tasks one by one", 1e4, "singly", peers, 2)
    )
  })
  publish(do.call(rbind, rows))
}

arguments <- commandArgs(trailingOnly = TRUE)
if (length(arguments) > 0) {
  time_in_job(arguments[[1]], arguments[[2]])
} else {
  compare_jobs()
}
