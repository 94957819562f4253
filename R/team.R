#' Start ranks that the console drives
#'
#' A team is a job whose ranks stay up, with their data, between calls of [team_eval()]. This R
#' process is the team's console, and not one of its ranks. The ranks begin with an empty workspace
#' and tutti attached. They end with `stop_team()`, or with this process, however that ends.
#'
#' A team is also a cluster for the parallel, snow, doParallel and doSNOW packages, and for
#' `future::plan(future::cluster, workers = team)`; see `vignette("console")`. `team[1:2]` is a
#' cluster of some of its ranks, which `team_eval()` and `stop_team()` refuse.
#'
#' @section In a launched job:
#' Under `mpiexec` or `srun` with several ranks, `start_team()` with no `n` starts no process. All
#' ranks must call it. It returns on rank 0 alone, the manager, which goes on as a job of one rank.
#' The others are its team: they drop their variables and seeds, number themselves from 0 in a
#' [comm_world()] of their own, and serve until the manager ends. The job's status is the manager's.
#' Communicators made earlier are freed. After `stop_team()`, `start_team()` gives the same ranks
#' again, emptied. `hosts`, `launcher` and `args` have no effect there.
#'
#' @section The connection:
#' Each rank connects to the console, which listens on the loopback interface. For ranks on other
#' hosts it also listens on all interfaces, with TLS and a certificate made for this R session.
#' Messages travel in chunks, each of which opens with a secret from the launcher's environment. A
#' chunk that does not, or is over 512 KiB, is dropped unread. What goes from rank to rank, and the
#' commands and values of a manager, travel by MPI and are as private as that is.
#'
#' @param n `NULL` or a whole number: how many ranks to start. Without `hosts` or a scheduler's
#'   allocation, that may exceed the cores. `NULL` means the other ranks of a launched job;
#'   elsewhere, one for each slot of `hosts`, each task of the allocation, or else each core. Unless
#'   a variable such as `OMP_NUM_THREADS` is set, the cores are divided among the new ranks' BLAS
#'   threads.
#' @param ... Must be empty, so that the arguments after it are named.
#' @param hosts `NULL` or a character vector of the hosts to start ranks on, each with its slots as
#'   in `"node1:8"`.
#' @param launcher A string: the `mpiexec` of tutti's MPI library, or `srun`. The default is `srun`
#'   inside a Slurm allocation, and otherwise `TUTTI_MPIEXEC` or else `mpiexec`.
#' @param args A character vector of further arguments for the launcher.
#' @param address A string: the name or address by which the ranks reach this host. With any but the
#'   default, the ranks on this host use it too.
#' @param timeout A number: how many seconds to wait for the ranks to start.
#' @param team A team from `start_team()`: the one to end.
#' @return `start_team()` returns a team, which prints as its map of nodes. `stop_team()` returns
#'   `NULL`, invisibly, and is harmless twice.
#' @examples
#' # Open MPI refuses to run as root unless it is told to.
#' may_launch <- Sys.info()[["user"]] != "root" || nzchar(Sys.getenv("OMPI_ALLOW_RUN_AS_ROOT"))
#' if (may_launch && mpi_info()$library != "none" && nzchar(Sys.which("mpiexec"))) {
#'   team <- start_team(2)
#'   print(team)
#'   print(parallel::parSapply(team, 1:3, sqrt))
#'   stop_team(team)
#' }
#' @export
start_team <- function(
  n = NULL,
  ...,
  hosts = NULL,
  launcher = NULL,
  args = character(),
  address = Sys.info()[["nodename"]],
  timeout = 120
) {
  check(
    is.null(n) || (is_count(n) && n >= 1 && n < 2^24),
    "`n` must be a whole number of ranks, 1 or more."
  )
  check(...length() == 0L, "`...` must be empty. Name the other arguments in full.")
  check(
    is.null(hosts) || (is.character(hosts) && !anyNA(hosts)),
    "`hosts` must be a character vector."
  )
  check(is.character(args) && !anyNA(args), "`args` must be a character vector.")
  check(is_string(address), "`address` must be a string.")
  check(is_number(timeout) && timeout > 0, "`timeout` must be a positive number of seconds.")
  .Call(C_check_library)
  check(!.Call(C_is_forked), "A forked process cannot start a team; its parent must.")
  link <- if (is.null(n) && has_ranks_to_manage()) {
    manage_job(address, timeout)
  } else {
    launch_team(n %||% count_slots(hosts), hosts, launcher, args, address, timeout)
  }
  on.exit(close_link(link))
  link$map <- evaluate_on(link, list(expr = quote(tutti::topology()), wanted = 0L))[[1L]]
  on.exit()
  nodes <- lapply(link$ranks, function(rank) {
    structure(
      list(link = link, rank = rank, host = link$map$host[[rank + 1L]]),
      class = "tutti_node"
    )
  })
  link$team <- structure(nodes, class = c("tutti_team", "cluster"))
  link$team
}

link_of <- function(team, name) {
  link <- if (inherits(team, "tutti_team") && length(team) > 0L) .subset2(team, c(1L, 1L))
  if (!is.environment(link)) {
    stop_bad_argument(paste0("`", name, "` must be a team from start_team()."))
  }
  link
}

ranks_of <- function(team) as.integer(unlist(lapply(unclass(team), .subset2, "rank")))

# For the calls that act on every rank, and so refuse a subset such as team[1:2].
link_of_whole <- function(team, name) {
  link <- link_of(team, name)
  if (!identical(team, link$team) && !identical(ranks_of(team), link$ranks)) {
    stop_bad_argument(paste0(
      "`",
      name,
      "` must be the whole team, in order, and not ",
      format_ranks(ranks_of(team)),
      " of it. To run code on some ranks, test comm_rank(), or use parallel::clusterEvalQ()."
    ))
  }
  link
}

#' @rdname start_team
#' @export
stop_team <- function(team) {
  link <- link_of_whole(team, "team")
  if (link$is_manager) {
    rest_team(link)
  } else {
    close_link(link)
  }
  invisible()
}

#' @export
print.tutti_team <- function(x, ...) {
  link <- link_of(x, "x")
  has_died <- isTRUE(link$has_died) || (is_open(link) && has_lost_rank(link))
  cat(if (is_open(link) && !has_died) "A team of " else "A stopped team of ")
  print(link$map[ranks_of(x) + 1L, ])
  if (has_died) {
    cat("A rank has died, which ends the team; its data is lost.\n")
  }
  invisible(x)
}

#' @export
print.tutti_node <- function(x, ...) {
  cat("<rank ", x$rank, " of a team, on ", x$host, ">\n", sep = "")
  invisible(x)
}
