#' Exchange communicators with other MPI code
#'
#' A handle is the integer that MPI's Fortran interface uses for a communicator. pbdMPI gives one
#' with `comm.c2f()`, Rmpi with `mpi.comm.c2f()`, and C code turns it into an `MPI_Comm` with
#' `MPI_Comm_f2c()`.
#'
#' `comm_handle()` names a communicator of the same ranks on which tutti sends nothing. It belongs
#' to `comm`: do not free it. It needs a running MPI, which a job of one rank has only if another
#' package has started it. For [comm_within()] or [comm_between()] of any communicator but the
#' world, the first call is a collective.
#'
#' `comm_from_handle()` is a collective of the ranks of `handle`. It works on a duplicate, which
#' lasts until [comm_free()] or the end of the job. The job must have started: if only some ranks
#' call it, first make any call on all of them.
#'
#' @param handle An integer: the handle of the MPI communicator to adopt.
#' @param comm A communicator: the ranks to give a handle for.
#' @return `comm_handle()` returns an integer, and `comm_from_handle()` a communicator.
#' @examples
#' # MPI runs under a launcher, and not under plain Rscript.
#' if (mpi_info()$started) {
#'   twin <- comm_from_handle(comm_handle())
#'   allreduce(1, comm = twin)
#' }
#' @export
comm_handle <- function(comm = comm_world()) .Call(C_comm_handle, comm)

#' @rdname comm_handle
#' @export
comm_from_handle <- function(handle) {
  check(
    is_number(handle) && is_count(abs(handle)) && abs(handle) < 2^31,
    "`handle` must be a single integer."
  )
  .Call(C_comm_from_handle, handle)
}

# Describes a call of the C interface, so that a mismatch is worded as for a call from R.
describe_c_call <- function(name, numbers, problem) {
  options <- as.list(`names<-`(
    numbers,
    c("count", "type", if (name == "tutti_allgatherv") "counts" else "tutti_op", "root")
  ))
  problem <- if (nzchar(problem)) new_error("tutti_bad_argument", problem, integer(), NULL)
  describe_call(name, options, problem)
}

# An error's status and message. The classes are in the order of the statuses in tutti.h.
status_for_c <- function(error) {
  classes <- c("tutti_mismatch", "tutti_bad_argument", "tutti_rank_error", "tutti_timeout")
  list(match(class(error)[[1L]], classes, nomatch = 5L), conditionMessage(error))
}

# Rmpi sets itself up only when it starts MPI, and crashes on first use otherwise.
warn_of_late_rmpi <- function(...) {
  if (.Call(C_owns_mpi)) {
    warning(
      "Rmpi works only if it starts MPI itself. Load it before the first call of tutti.",
      call. = FALSE,
      immediate. = TRUE
    )
  }
}
