# One script with tutti and another MPI package.

peers <- list(
  pbdMPI = list(
    split = quote({
      pbdMPI::comm.split(0L, color = comm_rank() %% 2L, key = comm_rank(), newcomm = 5L)
      pbdMPI::comm.c2f(5L)
    }),
    total = quote(pbdMPI::allreduce(1L)),
    end = quote(pbdMPI::finalize(mpi.finalize = TRUE))
  ),
  Rmpi = list(
    split = quote({
      Rmpi::mpi.comm.dup(0, 5)
      Rmpi::mpi.comm.c2f(5)
    }),
    total = quote(Rmpi::mpi.allreduce(1L, 1, comm = 0)),
    end = quote(Rmpi::mpi.finalize())
  )
)

for (peer in names(peers)) {
  test_that(paste("tutti runs beside", peer, "in either order, whichever ends the job"), {
    skip_if(!nzchar(system.file(package = peer)), paste(peer, "is not installed"))
    calls <- peers[[peer]]
    endings <- list(calls$end, bquote(c(finalize(), .(calls$end))), NULL)
    for (tutti_first in c(TRUE, FALSE)) {
      tutti_starts <- tutti_first && peer == "pbdMPI"
      for (ending in endings[c(TRUE, !tutti_starts, tutti_starts)]) {
        both <- job(3, attach = tutti_first, {
          if (.(tutti_starts)) {
            barrier()
          }
          invisible(loadNamespace(.(peer)))
          library(tutti)
          part <- comm_from_handle(.(calls$split))
          again <- comm_from_handle(comm_handle(part))
          cat_root(
            .(calls$total),
            await(allreduce_async(1)),
            allgather(comm_rank(), comm = again),
            sum(unlist(spmd_lapply(1:4, abs))),
            "\n"
          )
          invisible(.(ending))
        })
        expect_success_of(both)
        expect_match(both$output, if (peer == "pbdMPI") "3 3 0 2 10" else "3 3 0 1 2 10")
      }
    }
  })
}

test_that("loading Rmpi too late is explained", {
  skip_if(!nzchar(system.file(package = "Rmpi")), "Rmpi is not installed")
  late <- job(2, {
    barrier()
    loadNamespace("Rmpi")
  })
  expect_match(late$output, "Load it before the first call of tutti")
})

test_that("a bad handle is an error", {
  refused <- job(
    2,
    for (handle in c(-7, 9999)) {
      cat_root(tryCatch(comm_from_handle(handle), tutti_bad_argument = conditionMessage))
    }
  )
  expect_identical(times_in(refused, "does not name"), 2L)
  expect_error(comm_handle(), "MPI is not running")
})

test_that("unloading and loading again is safe", {
  reloaded <- job(2, {
    part <- comm_split(0)
    shared <- node_shared(c(1:5, numeric(2^17)))
    request <- allreduce_async(1)
    detach("package:tutti", unload = TRUE)
    invisible(gc())
    library(tutti)
    cat_root(allreduce(1, comm = part), sum(shared), await(request))
    unloadNamespace("tutti")
  })
  expect_prints_only(reloaded, "2 15 2")
})

test_that("the library exports only its entry point", {
  skip_if(!nzchar(Sys.which("nm")), "nm is not installed")
  symbols <- run(c("nm", "-D", "--defined-only", getLoadedDLLs()[["tutti"]][["path"]]))$output
  expect_identical(
    regmatches(symbols, gregexpr("(?<= [TDBR] )[A-Za-z]\\w*", symbols, perl = TRUE))[[1]],
    "R_init_tutti"
  )
})

test_that("other code may use MPI beside a request, a loop and a team", {
  skip_if(!nzchar(system.file(package = "pbdMPI")), "pbdMPI is not installed")
  beside <- job(2, env = nodes(0:1), {
    request <- allreduce_async(rep(1, 3e6))
    invisible(loadNamespace("pbdMPI"))
    totals <- replicate(200, pbdMPI::allreduce(rep(1L, 1000))[[1]])
    ranks <- spmd_lapply(1:200, function(i) pbdMPI::iprobe(0L, 9L))
    cat_root(sum(totals), sum(await(request)), length(ranks))
  })
  expect_match(beside$stdout, "^400 6e\\+06 200")
  team <- local_team(2)
  expect_identical(team_eval(team, sum(replicate(200, pbdMPI::allreduce(1L)))), list(400L, 400L))
})
