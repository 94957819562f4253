skip_on_cran()

# Runs a shell command in a private view of the mounts.
with_mounts <- function(shell, ...) {
  skip_if_not(Sys.info()[["effective_user"]] == "root", "namespaces need root")
  c("unshare", "--mount", ..., "sh", "-ec", paste(shell, '; exec "$@"'), "-")
}

test_that("a CPU quota counts as the cores", {
  skip_if(length(parallel::mcaffinity()) < 2, "there is only one core")
  skip_if_not(file.exists("/proc/self/cgroup"), "there are no cgroups")
  files <- c(
    `^0::` = "echo 50000 100000 > cpu.max",
    `:cpu[:,]` = "mkdir cpu; echo 1000 > cpu/cpu.cfs_quota_us; echo 1000 > cpu/cpu.cfs_period_us"
  )
  for (version in Filter(function(x) any(grepl(x, readLines("/proc/self/cgroup"))), names(files))) {
    limited <- with_mounts(paste(
      "mount -t tmpfs mock /sys/fs/cgroup; cd /sys/fs/cgroup;",
      files[[version]]
    ))
    counted <- job(1, launcher = limited, cat(mpi_info()$host_cores, length(start_team())))
    expect_prints_only(counted, "1 1")
  }
})

test_that("a denied process_vm_readv() leaves the log clean", {
  skip_if(!nzchar(Sys.which("cc")), "there is no C compiler")
  denying <- tempfile()
  expect_success_of(run(c("cc", test_path("deny-copy.c"), "-o", denying)))
  moved <- job(2, launcher = c(mpiexec(2), denying), env = plain_path, {
    x <- rep(comm_rank() + 1, 1e6)
    cat_root(sum(sendrecv(x, 1 - comm_rank(), 1 - comm_rank())), sum(allreduce(x)))
  })
  expect_prints_only(moved, "2e+06 3e+06")
  expect_no_match(moved$stderr, "Read -1|errno = ")
})

test_that("a live draft is kept by another container of the same host name", {
  folder <- withr::local_tempdir()
  draft <- tutti:::draft_path(folder)
  dir.create(draft)
  container <- with_mounts("true", "--pid", "--fork", "--mount-proc")
  expect_success_of(job(1, launcher = container, checkpoint(1, .(folder))))
  expect_true(dir.exists(draft))
  expect_success_of(job(1, launcher = NULL, dir.create(tutti:::draft_path(.(folder)))))
  expect_success_of(job(1, launcher = NULL, checkpoint(2, .(folder))))
  expect_identical(list.files(folder, "draft", full.names = TRUE), draft)
})
