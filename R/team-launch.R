# Starts the ranks of a console's team, and ends them.

launch_team <- function(n, hosts, launcher, args, address, timeout) {
  launcher <- launcher %||% if (in_slurm()) "srun" else Sys.getenv("TUTTI_MPIEXEC", "mpiexec")
  check(
    is_string(launcher) && nzchar(Sys.which(launcher)),
    "Cannot find the launcher ",
    format_value(launcher),
    ". Load or install MPI, or pass `launcher`."
  )
  launch <- function(has_other_hosts) {
    link <- new_link(n)
    on.exit(close_link(link, patience = 0))
    invitation <- invite(link, address, has_other_hosts)
    link$log <- tempfile("launcher")
    # processx draws random numbers, to name the process.
    link$process <- keeping_generator(processx::process$new(
      Sys.which(launcher),
      c(launcher_args(launcher, n, hosts), args, rank_command(n, hosts, invitation)),
      env = launcher_env(invitation$secret, n, hosts),
      stdout = link$log,
      stderr = "2>&1",
      cleanup = FALSE
    ))
    admit_ranks(link, timeout)
    on.exit()
    link
  }
  named <- host_names(hosts %||% if (in_slurm()) Sys.getenv("SLURM_JOB_NODELIST"))
  # A host file can put ranks on other hosts too. Only they can tell, and they then quit, so that
  # the launch can start again with a listener for them.
  withRestarts(
    launch(!all(named %in% c("localhost", "127.0.0.1", Sys.info()[["nodename"]]))),
    admit_other_hosts = function() launch(TRUE)
  )
}

in_slurm <- function() nzchar(Sys.getenv("SLURM_JOB_ID"))

is_open_mpi <- function() startsWith(.Call(C_library_version), "Open MPI")

host_names <- function(hosts) sub(":[0-9]+$", "", hosts)

count_slots <- function(hosts) {
  if (length(hosts) > 0L) {
    slots <- suppressWarnings(as.integer(substring(hosts, nchar(host_names(hosts)) + 2L)))
    return(sum(replace(slots, is.na(slots), 1L)))
  }
  # Slurm, PBS, LSF and Grid Engine. An allocation of one task gets a rank for each of its cores.
  tasks <- Sys.getenv(c(
    "SLURM_NTASKS",
    "SLURM_CPUS_ON_NODE",
    "PBS_NP",
    "LSB_DJOB_NUMPROC",
    "NSLOTS"
  ))
  tasks <- suppressWarnings(as.integer(tasks))
  if (file.exists(Sys.getenv("PBS_NODEFILE"))) {
    tasks <- c(tasks, length(readLines(Sys.getenv("PBS_NODEFILE"))))
  }
  tasks <- tasks[!is.na(tasks)]
  if (length(tasks) > 0L) c(tasks[tasks > 1L], 1L)[[1L]] else .Call(C_own_cores)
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
        paste0("--cpus-per-task=", threads_per_rank(n, hosts)),
        "--export=ALL",
        host_list("--nodelist", host_names(hosts))
      )
    } else if (is_open_mpi()) {
      c("--bind-to", "none", "-x", "TUTTI_TEAM_SECRET", host_list("--host", hosts))
    } else {
      host_list("-hosts", hosts)
    }
  )
}

launcher_env <- function(secret, n, hosts) {
  env <- unclass(Sys.getenv())
  # What a launcher gave an ancestor of this process would confuse the new one.
  given <- "^(PMIX?_(?!MCA)|OMPI_(?!MCA|ALLOW)|OMPI_MCA_(orte_|ess|pmix|initial)|HYDI_|MPI_LOCAL)"
  if (any(c("PMIX_RANK", "PMI_RANK") %in% names(env))) {
    env <- env[!grepl(given, names(env), perl = TRUE)]
  }
  # Otherwise srun would give each rank the cores and binding of this process's own task.
  own <- "^(SLURM_(CPU_BIND|PTY_|STEP_?ID)|(SLURM|SRUN)_CPUS_PER_TASK|TUTTI_ALONE)"
  env <- env[!grepl(own, names(env))]
  if (n != Sys.getenv("SLURM_NTASKS")) {
    env <- env[names(env) != "SLURM_NTASKS_PER_NODE"]
  }
  is_shape <- names(env) == "SLURM_TRES_PER_TASK"
  env[is_shape] <- gsub("^,|,$", "", sub("cpu[=:][0-9]+,?", "", env[is_shape]))
  env <- env[!is_shape | nzchar(env)]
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
rank_command <- function(n, hosts, invitation) {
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
  invitation <- unlist(c(invitation[names(invitation) != "secret"], size = as.integer(n)))
  libraries <- unique(c(dirname(find.package(c("tutti", "nanonext"))), .libPaths()))
  env <- c(
    env[nzchar(env)],
    R_LIBS = paste(libraries, collapse = ":"),
    R_TESTS = "",
    if (interactive()) c(R_CLI_DYNAMIC = "true"),
    `names<-`(invitation, paste0("TUTTI_TEAM_", toupper(names(invitation))))
  )
  c(
    "env",
    paste0(names(env), "=", env),
    file.path(R.home("bin"), "Rscript"),
    "-e",
    "tutti:::serve_console()"
  )
}

# Other hosts are taken to have as many cores as this one.
threads_per_rank <- function(n, hosts) {
  if (in_slurm()) {
    shape <- suppressWarnings(as.integer(Sys.getenv(c("SLURM_NTASKS", "SLURM_CPUS_PER_TASK"))))
    shape[is.na(shape)] <- 1L
    # With more ranks than tasks, the ranks divide the tasks' cores.
    return(max(1L, shape[[2L]] %/% as.integer(ceiling(n / shape[[1L]]))))
  }
  max(1L, (.Call(C_own_cores) * max(1L, length(unique(host_names(hosts))))) %/% as.integer(n))
}

# Gives the launcher time to end by itself, then asks it to, and then kills it.
end_launcher <- function(link) {
  for (signal in if (!is.null(link$process)) c(0L, tools::SIGTERM, tools::SIGKILL)) {
    if (link$process$is_alive()) {
      link$process$signal(signal)
    }
    link$process$wait(if (signal == 0L && is.null(link$is_admitted)) 0 else 3000)
  }
}

report_death <- function(link) {
  # The launcher must first report the rank that died. Closing the link ends the others too.
  link$process$wait(3000)
  if (is.null(link$is_admitted)) {
    if (identical(link$process$get_exit_status(), other_hosts_status)) {
      tryInvokeRestart("admit_other_hosts")
    }
    lose_team(link, "The team did not start.")
  }
  link$has_died <- TRUE
  lose_team(link, "The launcher or a rank has died, which ends the team; its data is lost.")
}

lose_team <- function(link, what) {
  close_link(link, patience = 0)
  said <- if (!is.null(link$log) && file.exists(link$log)) readLines(link$log, warn = FALSE)
  said <- utils::tail(as.character(said[!grepl("^[-=* ]*$", said, useBytes = TRUE)]), 40L)
  cures <- launch_cures[vapply(
    names(launch_cures),
    function(cause) any(grepl(cause, said, useBytes = TRUE)),
    NA
  )]
  quoted <- if (length(said) > 0L) c("The launcher said:", paste(">", said))
  ranks <- unlist(regmatches(
    said,
    regexec("(?<=rank |task )[0-9]+", said, perl = TRUE, useBytes = TRUE)
  ))
  stop_tutti(
    if (is.null(link$is_admitted)) "tutti_mpi_error" else "tutti_rank_error",
    paste(c(what, quoted, cures), collapse = "\n"),
    unique(ranks)
  )
}

# Advice for the user, named by patterns of the launcher's output.
launch_cures <- c(
  "run as root" = paste(
    "To run as root, set the environment variables OMPI_ALLOW_RUN_AS_ROOT=1 and",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1."
  ),
  "not enough slots|More processors requested" = paste(
    "Ask for fewer ranks, or for more slots:",
    "in the allocation, or in `hosts`, as \"node1:8\"."
  ),
  "would run alone" = "For a team, pass that mpiexec as `launcher`, or set TUTTI_MPIEXEC to it.",
  "cannot reach the console" = "Pass as `address` a name of this host that the ranks can reach."
)
