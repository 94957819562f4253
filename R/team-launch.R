#' Start ranks that the console drives
#'
#' A team is a job whose ranks stay up, with their data, between calls of [team_eval()]. This R
#' process is the team's console. It is not a rank and never starts MPI. The ranks get its library
#' paths and working directory, and have tutti attached. Unless a variable such as `OMP_NUM_THREADS`
#' is set, the cores are shared out among the ranks' BLAS threads.
#'
#' A team is also a cluster for the parallel package, and so for doParallel. It ends with
#' `stop_team()`, or with this process, however that ends.
#'
#' Rank 0 connects to the console over TCP, and each proves a secret to the other before anything is
#' unserialized. The secret travels in the launcher's environment. The connection is not encrypted.
#'
#' Teams need the processx package.
#'
#' @param n A whole number of ranks. Without `hosts` or a scheduler's allocation, it may exceed the
#'   cores.
#' @param ... Must be empty, so that the arguments after it are named.
#' @param hosts `NULL` or a character vector of hosts, each with its slots as in `"node1:8"`.
#' @param launcher A string: the `mpiexec` of tutti's MPI library, or `srun`. The default is `srun`
#'   inside a Slurm allocation, and otherwise `TUTTI_MPIEXEC` or else `mpiexec`.
#' @param args A character vector of further arguments for the launcher.
#' @param address A string: the name or address by which rank 0's host reaches this one.
#' @param timeout A number: how many seconds to wait for the ranks to start.
#' @param team A team.
#' @return `start_team()` returns a team, which prints as its map of nodes. `stop_team()` returns
#'   `NULL`, invisibly, and is harmless twice.
#' @examples
#' # Open MPI refuses to run as root unless it is told to.
#' may_launch <- Sys.info()[["user"]] != "root" || nzchar(Sys.getenv("OMPI_ALLOW_RUN_AS_ROOT"))
#' if (may_launch && nzchar(Sys.which("mpiexec")) && requireNamespace("processx")) {
#'   team <- start_team(2)
#'   print(team)
#'   print(parallel::parSapply(team, 1:3, sqrt))
#'   stop_team(team)
#' }
#' @export
start_team <- function(
  n,
  ...,
  hosts = NULL,
  launcher = NULL,
  args = character(),
  address = Sys.info()[["nodename"]],
  timeout = 120
) {
  check(is_count(n) && n >= 1 && n < 2^24, "`n` must be a whole number of ranks, 1 or more.")
  check(...length() == 0L, "`...` must be empty. Name the other arguments in full.")
  check(
    is.null(hosts) || (is.character(hosts) && !anyNA(hosts)),
    "`hosts` must be a character vector."
  )
  check(is.character(args) && !anyNA(args), "`args` must be a character vector.")
  check(is_string(address), "`address` must be a string.")
  check(is_number(timeout) && timeout > 0, "`timeout` must be a positive number of seconds.")
  launcher <- launcher %||% if (in_slurm()) "srun" else Sys.getenv("TUTTI_MPIEXEC", "mpiexec")
  check(
    is_string(launcher) && nzchar(Sys.which(launcher)),
    "Cannot find the launcher ",
    format_value(launcher),
    ". Load or install MPI, or pass `launcher`."
  )

  link <- new_link(n)
  on.exit(close_link(link, patience = 0))
  secret <- paste(random_bytes(32L), collapse = "")
  # processx draws the name that it tracks a process by.
  link$process <- keeping_generator(processx::process$new(
    Sys.which(launcher),
    c(
      launcher_args(launcher, n, hosts),
      args,
      rank_command(n, hosts, address, attr(link$console, "port"))
    ),
    env = launcher_env(secret, hosts),
    stdout = link$log,
    stderr = "2>&1",
    cleanup = FALSE
  ))
  admit_team(link, secret, timeout)
  link$map <- ask(link, 0L, list(type = "hello"))[[1L]]
  if (nrow(link$map) != n) {
    lose_team(link, sprintf("The launcher started %d ranks, not %d.", nrow(link$map), n))
  }
  on.exit()
  nodes <- lapply(link$map$rank, function(rank) {
    structure(
      list(link = link, rank = rank, host = link$map$host[[rank + 1L]]),
      class = "tutti_node"
    )
  })
  structure(nodes, class = c("tutti_team", "cluster"))
}

in_slurm <- function() nzchar(Sys.getenv("SLURM_JOB_ID"))

is_open_mpi <- function() startsWith(.Call(C_library_version), "Open MPI")

random_bytes <- function(count) {
  source <- file("/dev/urandom", "rb", raw = TRUE)
  on.exit(close(source))
  readBin(source, "raw", count)
}

launcher_args <- function(launcher, n, hosts) {
  host_list <- function(flag, hosts) if (length(hosts) > 0L) c(flag, paste(hosts, collapse = ","))
  c(
    "-n",
    as.integer(n),
    if (basename(launcher) == "srun") {
      protocol <- if (is_open_mpi()) "--mpi=pmix" else "--mpi=pmi2"
      c(
        protocol,
        "--kill-on-bad-exit",
        "--overlap",
        "--export=ALL",
        host_list("--nodelist", sub(":.*", "", hosts))
      )
    } else if (is_open_mpi()) {
      c("--bind-to", "none", "-x", "TUTTI_TEAM_SECRET", host_list("--host", hosts))
    } else {
      host_list("-hosts", hosts)
    }
  )
}

launcher_env <- function(secret, hosts) {
  env <- unclass(Sys.getenv())
  # What a launcher gave an ancestor of this process would confuse the new one.
  given <- "^(PMIX?_(?!MCA)|OMPI_(?!MCA|ALLOW)|OMPI_MCA_(orte_|ess|pmix|initial)|HYDI_|MPI_LOCAL)"
  if (any(c("PMIX_RANK", "PMI_RANK") %in% names(env))) {
    env <- env[!grepl(given, names(env), perl = TRUE)]
  }
  allocations <- c("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "PE_HOSTFILE")
  if (is.null(hosts) && !any(allocations %in% names(env))) {
    spare <- c(
      OMPI_MCA_rmaps_base_oversubscribe = "1",
      PRTE_MCA_rmaps_default_mapping_policy = ":oversubscribe"
    )
    env <- c(env, spare[!names(spare) %in% names(env)])
  }
  env[["TUTTI_TEAM_SECRET"]] <- secret
  env
}

# Launchers pass variables on to other hosts in different ways, so `env` sets all but the secret.
rank_command <- function(n, hosts, address, port) {
  settings <- c(
    blas_thread_variables,
    "TUTTI_STALL",
    "TUTTI_TIMEOUT",
    "TUTTI_NODES",
    "TUTTI_SHARED_MEMORY"
  )
  env <- Sys.getenv(settings)
  if (!any(nzchar(env[blas_thread_variables]))) {
    env[blas_thread_variables] <- threads_per_rank(n, hosts)
  }
  env <- c(
    env[nzchar(env)],
    R_LIBS = paste(.libPaths(), collapse = ":"),
    R_TESTS = "",
    TUTTI_TEAM_ADDRESS = address,
    TUTTI_TEAM_PORT = port
  )
  c(
    "env",
    paste0(names(env), "=", env),
    file.path(R.home("bin"), "Rscript"),
    "-e",
    "tutti:::serve_team()"
  )
}

# Other hosts are taken to have as many cores as this one.
threads_per_rank <- function(n, hosts) {
  if (in_slurm()) {
    return(Sys.getenv("SLURM_CPUS_PER_TASK", "1"))
  }
  cores <- length(parallel::mcaffinity())
  max(1L, (cores * max(1L, length(unique(sub(":.*", "", hosts))))) %/% as.integer(n))
}

admit_team <- function(link, secret, timeout) {
  deadline <- clock() + timeout
  while (!.Call(C_console_admit, link$console, secret, 0.05)) {
    if (!link$process$is_alive()) {
      lose_team(link, "The team did not start.")
    }
    if (clock() > deadline) {
      lose_team(link, sprintf("The team did not start within %g s; see `timeout`.", timeout))
    }
  }
}

# What to do about what launchers say.
launch_cures <- c(
  "run as root" = paste(
    "To run as root, set the environment variables OMPI_ALLOW_RUN_AS_ROOT=1 and",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1."
  ),
  "not enough slots|More processors requested" = paste(
    "Ask for fewer ranks, or for more slots:",
    "in the allocation, or in `hosts`, as \"node1:8\"."
  ),
  "cannot reach the console" = "Pass as `address` a name of this host that rank 0's host can reach."
)

#' @rdname start_team
#' @export
stop_team <- function(team) {
  close_link(link_of(team, "team"))
  invisible()
}

#' @export
print.tutti_team <- function(x, ...) {
  link <- link_of(x, "x")
  cat(if (is_open(link)) "A team of " else "A stopped team of ")
  print(link$map[unlist(field_of(x, "rank")) + 1L, ])
  invisible(x)
}
