skip_on_cran()

test_that("a failed launch quotes the launcher, with the cure", {
  mpiexec(3)
  withr::local_envvar(job_env)
  skip_if_not(
    startsWith(mpi_info()$library, "Open MPI"),
    "only Open MPI counts slots and refuses root"
  )
  withr::local_envvar(
    OMPI_MCA_rmaps_base_oversubscribe = NA,
    PRTE_MCA_rmaps_default_mapping_policy = NA
  )
  expect_error(start_team(3, hosts = "localhost:1"), "not enough slots.*Ask for fewer ranks")
  skip_if_not(Sys.info()[["effective_user"]] == "root", "this is not root")
  withr::local_envvar(OMPI_ALLOW_RUN_AS_ROOT = NA)
  expect_error(start_team(1), "launcher said.*To run as root, set")
})

console_script <- function(n) {
  script_of(bquote({
    team <- start_team(.(n), timeout = 300)
    cat(
      unlist(team_eval(team, c(Sys.info()[["nodename"]], allreduce(1)), .ranks = 0)),
      nrow(showConnections()),
      "\n"
    )
  }))
}

test_that("rank 0 may be on another host", {
  remote <- run(c(on_hosts(c(1, 1, 0), "--console"), rscript, console_script(3)))
  expect_match(remote$output, "host1 3 0")
})

test_that("a team starts through srun inside a Slurm allocation", {
  skip_if(!nzchar(Sys.which("slurmctld")), "Slurm is not installed")
  allocated <- run(c(tool("slurm"), "salloc", "-n", "3", rscript, console_script(3)))
  expect_match(allocated$output, "cluster 3 0")
})

test_that("more ranks than R has connections", {
  expect_match(run(c(rscript, console_script(130)), limit = 400)$output, " 130 0")
})
