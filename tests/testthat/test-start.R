test_that("loading prints nothing, and with no launcher MPI never starts", {
  broken_mpi <- c(OMPI_MCA_pml = "nonexistent", MPIR_CVAR_NEMESIS_NETMOD = "nonexistent")
  alone <- job(
    1,
    launcher = NULL,
    env = broken_mpi,
    cat(allreduce(2), comm_size(), mpi_info()$started)
  )
  expect_identical(alone[c("status", "output")], list(status = 0L, output = "2 1 FALSE"))
})

test_that("a batch script's variables make no job of several ranks", {
  alone <- job(
    1,
    launcher = NULL,
    env = c(SLURM_PROCID = "0", SLURM_NTASKS = "4"),
    cat(comm_size())
  )
  expect_identical(alone$output, "1")
})

test_that("no export masks base R", {
  attached <- c("base", "stats", "utils", "methods", "graphics", "grDevices", "parallel")
  expect_length(
    intersect(getNamespaceExports("tutti"), unlist(lapply(attached, getNamespaceExports))),
    0
  )
})

test_that("bad settings are refused on every rank", {
  settings <- list(
    TUTTI_NODES = "0,1,2",
    TUTTI_NODES = "0,",
    TUTTI_SHARED_MEMORY = "maybe",
    TUTTI_STALL = "1m",
    TUTTI_TIMEOUT = "-1"
  )
  for (i in seq_along(settings)) {
    refused <- job(2, env = unlist(settings[i]), {
      cat(tryCatch(barrier(), tutti_bad_argument = conditionMessage), "\n")
    })
    expect_identical(times_in(refused, paste(names(settings)[i], "must")), 2L)
  }
  refused <- job(2, {
    options(tutti.timeout = "soon")
    barrier()
  })
  expect_failure_of(refused, "tutti.timeout. must be a positive number")
})

test_that("the topology and the report print", {
  printed <- job(3, env = nodes(c("b", "a", "b")), {
    print_root(topology())
    print_root(mpi_info())
    print_root(comm_within())
  })
  expect_match(
    printed$output,
    "3 ranks on 2 nodes\n  node 0 \\(.+\\): ranks 0, 2\n  node 1 \\(.+\\): rank 1\n"
  )
  expect_match(printed$output, "Path: +tuned")
  expect_match(printed$output, "<communicator: rank 0 of 2>")
})

test_that("the regression example matches glm() on 4 ranks and on one", {
  alone <- run(c(rscript, example_file("regression.R")))
  expect_match(alone$output, "Matches glm\\(\\). Ranks: 1")
  spread <- run(c(mpiexec(4), rscript, example_file("regression.R")))
  expect_prints_only(spread, sub("Ranks: 1", "Ranks: 4", alone$output))
  expect_match(spread$output, "Path: tuned")
})
