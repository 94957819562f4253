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

test_that("ranks may be on hosts that only a host file names", {
  remote <- run(c(on_hosts(c(1, 1, 0), "--console"), rscript, console_script(3)))
  expect_match(remote$output, "host1 3 0")
})

test_that("a team starts through srun inside a Slurm allocation", {
  skip_if(!nzchar(Sys.which("slurmctld")), "Slurm is not installed")
  allocated <- run(c(tool("slurm"), "salloc", "-n", "3", rscript, console_script(3)))
  expect_match(allocated$output, "cluster 3 0")
})

test_that("a wide team takes none of R's few connections", {
  expect_match(run(c(rscript, console_script(24)), limit = 400)$output, " 24 0")
})

listening <- function() {
  sockets <- sub(
    ".*\\[(\\d+)\\]",
    "\\1",
    Sys.readlink(list.files("/proc/self/fd", full.names = TRUE))
  )
  rows <- strsplit(trimws(unlist(lapply(Sys.glob("/proc/self/net/tcp*"), readLines))), " +")
  vapply(Filter(function(row) row[[4]] == "0A" && row[[10]] %in% sockets, rows), `[[`, "", 2)
}

test_that("a team on this machine listens on one loopback port, and has a rank for each core", {
  before <- listening()
  mpiexec(2)
  withr::local_envvar(job_env)
  team <- start_team()
  expect_length(team, length(parallel::mcaffinity()))
  expect_match(setdiff(listening(), before), "^0100007F:")
  expect_length(setdiff(listening(), before), 1)
  stop_team(team)
  expect_identical(listening(), before)
})

test_that("strangers harm nothing, before or after the ranks connect, and learn no secret", {
  evidence <- tempfile()
  stranger <- script_of(
    attach = FALSE,
    quote({
      url <- commandArgs(TRUE)[1]
      connect <- function() {
        socketConnection(
          "127.0.0.1",
          as.integer(sub(".*:", "", url)),
          open = "a+b",
          blocking = TRUE
        )
      }
      silent <- replicate(70, connect(), simplify = FALSE)
      close(connect())
      greeting <- as.raw(c(0, 83, 80, 0, 0, 48, 0, 0))
      writeBin(c(greeting, as.raw(c(0, 0, 0, 9, 0, 0, 0, 0))), connect())
      for (content in list(raw(1), raw(200), raw(1e7), serialize(new.env(), NULL))) {
        socket <- nanonext::socket("req", dial = url, autostart = NA)
        nanonext::send(socket, content, "raw", 1000)
        if (is.raw(nanonext::recv(socket, "raw", 50))) file.create(.(evidence))
      }
      file.create(commandArgs(TRUE)[2])
      Sys.sleep(3)
    })
  )
  launcher <- tempfile()
  ready <- tempfile()
  writeLines(
    c(
      "#!/bin/sh",
      "case \"$*\" in *$TUTTI_TEAM_SECRET*) exit 1 ;; esac",
      paste(
        rscript,
        stranger,
        "$(echo \"$*\" | sed 's/.*TUTTI_TEAM_NEAR=//; s/ .*//')",
        ready,
        "&"
      ),
      sprintf("until [ -e %s ]; do sleep 0.1; done", ready),
      sprintf("exec %s \"$@\"", mpiexec(2)[1])
    ),
    launcher
  )
  Sys.chmod(launcher)
  team <- local_team(2, launcher = launcher, timeout = stretch(30))
  unlink(ready)
  url <- attr(attr(team[[1]]$link$socket, "listener")[[1]], "url")
  # A process ends when its handle is collected.
  process <- processx::process$new(rscript, c(stranger, url, ready))
  withr::defer(process$kill())
  has_served <- function() identical(team_eval(team, allreduce(1))[[1]], 2) && file.exists(ready)
  expect_true(eventually(has_served(), 30))
  expect_in_step(team)
  expect_false(file.exists(evidence))
})

test_that("every byte of the key counts", {
  key <- as.raw(1:32)
  chunk <- .Call(C_pack_chunks, NULL, list(key, "hello", 0L, 0, 0), NULL)
  expect_identical(.Call(C_envelope, chunk, key)$kind, "hello")
  for (i in seq_along(key)) {
    expect_null(.Call(C_envelope, chunk, replace(key, i, raw(1))))
  }
})

test_that("what crosses to another host is encrypted, by IPv4 and IPv6", {
  skip_if(!nzchar(Sys.which("tcpdump")), "tcpdump is not installed")
  for (address in c("host0", "fd77::1")) {
    dump <- tempfile()
    script <- script_of(quote({
      device <- if (.(address) == "host0") "eth0" else "lo"
      system("ip address add fd77::1/64 dev eth0 nodad")
      sniffer <- processx::process$new(
        "tcpdump",
        c("-Z", "root", "--immediate-mode", "-U", "-i", device, "-w", .(dump)),
        stderr = "|"
      )
      sniffer$poll_io(5000)
      team <- start_team(2, address = .(address))
      print(parallel::clusterCall(team, function(x) c(cat(x, "\n"), toupper(x)), "confidential")[[
        2
      ]])
      stop_team(team)
      Sys.sleep(0.3)
    }))
    placement <- if (address == "host0") c(1, 1) else c(0, 0)
    result <- run(c(on_hosts(placement, "--console"), rscript, script))
    expect_match(result$output, "\\[1\\] confidential.*CONFIDENTIAL")
    packets <- readBin(dump, "raw", 1e7)
    expect_length(grepRaw("Nanonext", packets), 1)
    expect_length(grepRaw("confidential", packets, ignore.case = TRUE), 0)
  }
})

at_console <- said_in(run(c(rscript, manager_script(3))))

test_that("a manager's ranks may be on other hosts", {
  expect_identical(said_in(run(c(on_hosts(c(0, 1, 0, 1)), rscript, manager_script()))), at_console)
})

test_that("the script runs under sbatch, with srun and without", {
  script <- manager_script()
  for (launch in list(c("-n 4", "srun --mpi=pmix"), c("-n 3", ""))) {
    steps <- shQuote(paste(launch[[2]], "Rscript", script))
    batch <- in_slurm(paste(
      "sbatch --wait -o team.out",
      launch[[1]],
      "--wrap",
      steps,
      "&& cat team.out"
    ))
    expect_identical(said_in(batch), at_console)
  }
  failing <- script_of(quote(c(start_team(), quit(status = 7))))
  expect_identical(in_slurm(paste("srun --mpi=pmix -n 3 Rscript", failing))$status, 7L)
})
