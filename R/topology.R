#' Where the ranks are
#'
#' Nodes are numbered from 0, in the order of their lowest ranks. This is not a collective.
#'
#' @inheritParams comm_world
#' @return A data frame with a row per rank and the columns `rank`, `node`, `local_rank` and
#'   `host`. It prints as a map of the nodes.
#' @examples
#' topology()
#' @export
topology <- function(comm = comm_world()) {
  structure(list2DF(.Call(C_topology, comm)), class = c("tutti_topology", "data.frame"))
}

#' @export
print.tutti_topology <- function(x, ...) {
  if (!all(c("rank", "node", "host") %in% names(x))) {
    return(NextMethod())
  }
  ranks <- vapply(split(x$rank, x$node), format_ranks, "")
  hosts <- x$host[match(names(ranks), x$node)]
  writeLines(c(format_layout(x), sprintf("  node %s (%s): %s", names(ranks), hosts, ranks)))
  invisible(x)
}

format_layout <- function(topology) {
  paste(count_of(nrow(topology), "rank"), "on", count_of(length(unique(topology$node)), "node"))
}

#' How the job runs
#'
#' Collectives take one of two paths. The tuned path uses shared memory inside each node. Where
#' that cannot be had on some node, or `TUTTI_SHARED_MEMORY` is `false`, all ranks take the plain
#' path, which gives the same results through MPI's messages alone. Most of the shared memory is
#' claimed by the first large call, so the path can change then. This is not a collective.
#'
#' @inheritParams comm_world
#' @return A list that prints as a short report:
#' * `library`: the MPI library; `started`: whether it is running.
#' * `launcher`: what started the job.
#' * `ranks`, `nodes`, `layout`: counts, and the [topology()].
#' * `path`: `"tuned"` or `"plain"`; `reason`: why.
#' * `host_ranks`, `host_cores`: the job's ranks on this host, and the cores that they may use.
#' * `blas_threads`: the threads that each rank's BLAS will use, judged by the library's name and
#'   the environment.
#' * `messages_sent`, `bytes_sent`: what this rank has sent through MPI, without its notices.
#' * `notices_sent`: its notices, the messages with which ranks find out whom they wait for.
#' @examples
#' mpi_info()
#' @export
mpi_info <- function(comm = comm_world()) {
  facts <- .Call(C_job_facts, comm)
  layout <- topology(comm)
  info <- list(
    ranks = nrow(layout),
    nodes = max(layout$node) + 1L,
    layout = layout,
    path = if (is.null(facts$why_plain)) "tuned" else "plain",
    reason = facts$why_plain %||% "every node has shared memory",
    blas_threads = blas_threads(facts$own_cores)
  )
  structure(c(facts[!names(facts) %in% c("why_plain", "own_cores")], info), class = "tutti_info")
}

blas_thread_variables <- c(
  "OPENBLAS_NUM_THREADS",
  "MKL_NUM_THREADS",
  "BLIS_NUM_THREADS",
  "OMP_NUM_THREADS"
)

blas_threads <- function(cores) {
  if (!grepl("openblas|mkl|blis|flexiblas|accelerate", extSoftVersion()[["BLAS"]], TRUE)) {
    return(1L)
  }
  set <- strtoi(Sys.getenv(blas_thread_variables), 10L)
  c(set[!is.na(set)], cores)[[1L]]
}

#' @export
print.tutti_info <- function(x, ...) {
  crowded <- x$blas_threads > 1L && x$host_ranks * x$blas_threads > x$host_cores
  writeLines(c(
    paste0("MPI:      ", x$library, if (!x$started) " (not started)"),
    paste0("Launcher: ", x$launcher),
    paste0("Layout:   ", format_layout(x$layout)),
    paste0("Path:     ", x$path, ", as ", x$reason),
    paste0(
      "Cores:    ",
      x$host_cores,
      " on this host, for ",
      count_of(x$host_ranks, "rank"),
      " with ",
      count_of(x$blas_threads, "BLAS thread"),
      " each",
      if (crowded) "; set OMP_NUM_THREADS lower"
    )
  ))
  invisible(x)
}
