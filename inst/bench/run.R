# Compares tutti with its peers, and prints how many times faster it is.
#
#   Rscript inst/bench/run.R SUITE [PATTERN [ROUNDS]]
#
# SUITE is a file in suites/, and PATTERN selects its cases. Each contender runs in a job of its
# own; the jobs take turns for ROUNDS rounds, and a time is the best of those. The
# best, as a virtual machine's cores move between near and far from each other from job to job.

arguments <- commandArgs(trailingOnly = TRUE)
here <- dirname(gsub(
  "~+~",
  " ",
  sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)),
  fixed = TRUE
))
source(file.path(here, "contenders.R"))
source(file.path(here, "suite.R"))
source(file.path(here, "report.R"))

suite_name <- if (length(arguments) >= 1) arguments[[1]] else "vectors"
pattern <- if (length(arguments) >= 2) arguments[[2]] else "."
rounds <- if (length(arguments) >= 3) as.integer(arguments[[3]]) else 3L
suite <- load_suite(suite_name, pattern, here)
folder <- tempfile("bench")
dir.create(folder)

build_reference <- function() {
  flags <- system2(file.path(R.home("bin"), "R"), c("CMD", "config", "--cppflags"), stdout = TRUE)
  built <- system2(
    Sys.getenv("MPICC", "mpicc"),
    c(
      "-O2",
      "-shared",
      "-fPIC",
      flags,
      "-I",
      shQuote(system.file("include", package = "tutti")),
      shQuote(file.path(here, "reference.c")),
      "-o",
      shQuote(file.path(folder, "reference.so"))
    )
  )
  stopifnot(built == 0)
}

run_job <- function(contender) {
  unlink(Sys.glob(file.path(folder, "rank-*.rds")))
  Sys.setenv(BENCH_RANKS = suite$ranks)
  launcher <- if (is.null(suite$launcher)) {
    c("mpiexec", "--oversubscribe", "-n", suite$ranks)
  } else {
    suite$launcher
  }
  status <- system2(
    "timeout",
    shQuote(c(
      "900",
      launcher,
      contenders[[contender]]$flags,
      file.path(R.home("bin"), "Rscript"),
      file.path(here, "worker.R"),
      contender,
      suite_name,
      pattern,
      folder
    ))
  )
  if (status != 0) {
    stop("The job of ", contender, " failed.")
  }
  summarise_ranks(lapply(Sys.glob(file.path(folder, "rank-*.rds")), readRDS), contender)
}

has_forms <- function(contender) {
  any(vapply(suite$cases, function(case) contender$forms %in% names(case$forms), NA))
}

entrants <- setdiff(
  names(Filter(has_forms, contenders)),
  c(suite$skip, if (is.null(suite$launcher)) "han")
)
if (nzchar(Sys.getenv("BENCH_ONLY"))) {
  entrants <- strsplit(Sys.getenv("BENCH_ONLY"), ",")[[1]]
}
build_reference()
times <- do.call(rbind, lapply(rep(entrants, rounds), run_job))
table <- compare(
  aggregate(cbind(seconds, sent) ~ case + contender + form, times, min, na.action = na.pass),
  suite
)
print_table(table)
if (nzchar(Sys.getenv("BENCH_CSV"))) {
  write.csv(table, Sys.getenv("BENCH_CSV"), row.names = FALSE)
}
