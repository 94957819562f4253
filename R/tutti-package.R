#' Node-aware collectives on MPI
#'
#' Every process of a job, called a rank, runs the same script. A collective is a call that all
#' ranks make, in the same order. Start the job with `mpiexec -n 4 Rscript script.R` or `srun`;
#' under plain `Rscript` it has one rank, and MPI never starts. There is nothing to initialize or
#' finalize.
#'
#' @section Rules:
#' * The result is what base R gives on the pooled data: the same values up to rounding, and the
#'   same type, `NA`s and attributes. Where `NA` meets `NaN`, `NA` wins.
#' * Ranks count from 0. Joined results are in rank order, however ranks are placed on nodes.
#' * Every rank gets the same bits, and a rerun on the same layout gets them again.
#' * Every collective waits for all ranks, and every rank evaluates every argument.
#' * No call changes a value that other code can see. A rank's own environment, closure or
#'   data.table comes back as a copy, as the other ranks' do, so a change by reference acts alike on
#'   all ranks. Once data.table is loaded, so does any vector. What holds an external pointer, such
#'   as a connection, stays the original, as it works nowhere else.
#' * `NULL` from a rank means "I have nothing". It is left out of a reduction or a join.
#' * Ranks must agree on the function, its options and the shape of the data. Types, levels,
#'   units and classes may differ; see [tutti-classes].
#' * Lengths are 64-bit. Lists may nest as deeply as for `saveRDS()`, but only 100 levels in a
#'   reduction.
#'
#' @section Errors:
#' Errors inherit from `tutti_error`, carry the user's call, and list the ranks of `comm` at fault
#' in their `ranks` field. After any caught error but a time-out, the communicator still works. An
#' uncaught error on any rank ends the whole job with a non-zero status.
#'
#' A call begins once `comm` is evaluated, before its other arguments. However a rank then leaves
#' it, by an error, another caught condition, a restart or a time limit, the ranks that still need
#' it get an error from that same call, and the next call works. They also get one from any call in
#' its arguments that the rank has skipped. To protect the code between calls too, use [together()].
#'
#' | Class | Cause |
#' |---|---|
#' | `tutti_mismatch` | The ranks disagree, or wait for each other. The message says how. |
#' | `tutti_bad_argument` | An argument is invalid on at least one rank. |
#' | `tutti_rank_error` | A rank has left the job or call, or its code, memory or files failed. |
#' | `tutti_timeout` | A wait has lasted longer than `tutti.timeout`. The job cannot go on. |
#' | `tutti_mpi_error` | MPI has failed, or this process cannot use it. |
#'
#' @section Settings:
#' | Option | Environment variable | Default | Meaning |
#' |---|---|---|---|
#' | `tutti.stall` | `TUTTI_STALL` | 60 | Seconds of waiting before a message names who is missing |
#' | `tutti.timeout` | `TUTTI_TIMEOUT` | `Inf` | Seconds of waiting before a `tutti_timeout` |
#' | | `TUTTI_NODES` | unset | A node label per rank, as `0,1,0,1`; it can only divide real nodes |
#' | | `TUTTI_SHARED_MEMORY` | `true` | `false` selects the plain path; see [mpi_info()] |
#' | | `TUTTI_ALONE` | `false` | `true`, set before loading, forces a job of one rank |
#'
#' The first call checks all of these. The two limits can be changed later, and an option overrides
#' its variable. [start_team()] also reads `TUTTI_MPIEXEC`.
#'
#' @useDynLib tutti, .registration = TRUE, .fixes = "C_"
"_PACKAGE"

world <- NULL
alone <- NULL

note_data_table <- function(...) .Call(C_note_data_table)

load_hooks <- function() {
  list(Rmpi = warn_of_late_rmpi, data.table = note_data_table, future = register_future_methods)
}

.onLoad <- function(libname, pkgname) {
  .Call(C_on_load, topenv())
  world <<- .Call(C_builtin_comm, TRUE)
  alone <<- .Call(C_builtin_comm, FALSE)
  for (package in names(load_hooks())) {
    setHook(packageEvent(package, "onLoad"), load_hooks()[[package]])
  }
  for (package in Filter(isNamespaceLoaded, c("data.table", "future"))) {
    load_hooks()[[package]]()
  }
}

.onUnload <- function(libpath) {
  for (package in names(load_hooks())) {
    event <- packageEvent(package, "onLoad")
    is_other <- function(hook) !identical(hook, load_hooks()[[package]])
    setHook(event, Filter(is_other, getHook(event)), "replace")
  }
}

`%||%` <- function(x, y) if (is.null(x)) y else x
