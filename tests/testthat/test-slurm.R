example <- shQuote(example_file("regression.R"))

test_that("srun runs the example", {
  launched <- in_slurm(paste("srun --mpi=pmix -n 3 Rscript", example))
  expect_success_of(launched)
  expect_match(launched$output, "Matches glm\\(\\). Ranks: 3 Path: tuned")
})

test_that("the sbatch template runs the example", {
  template <- shQuote(example_file("job.sbatch"))
  submitted <- in_slurm(paste("sbatch --wait -o batch.out", template, example, "&& cat batch.out"))
  expect_success_of(submitted)
  expect_match(submitted$output, "Matches glm\\(\\). Ranks: 4 Path: tuned")
})

test_that("srun without --mpi is an error that names the cure", {
  expect_failure_of(in_slurm(paste("srun -n 2 Rscript", example)), "srun --mpi=pmix")
})

test_that("a plain Rscript in a batch script, and a child of a rank, are jobs of one rank", {
  child <- script_of(quote(cat(paste("size", comm_size(), "\n"))))
  parent <- script_of(quote({
    barrier()
    system2("Rscript", .(child))
  }))
  steps <- shQuote(paste("Rscript", child, "&& srun --mpi=pmix Rscript", parent))
  submitted <- in_slurm(paste("sbatch --wait -n 2 -o alone.out --wrap", steps, "&& cat alone.out"))
  expect_success_of(submitted)
  expect_identical(times_in(submitted, "size 1"), 3L)
})

test_that("a failing rank ends a step that srun started", {
  for (ending in expression(stop("broken"), tools::pskill(Sys.getpid(), tools::SIGKILL))) {
    script <- script_of(quote({
      barrier()
      if (comm_rank() == 1) {
        .(ending)
      }
      Sys.sleep(600)
    }))
    expect_failure_of(in_slurm(paste("srun --mpi=pmix -n 2 Rscript", script)), "rank 1|task 1")
  }
})

test_that("R in the shell of `srun --pty`, and a batch script sent from there, are one rank", {
  size <- script_of(quote(cat(paste("size", comm_size(), "\n"))))
  team <- script_of(quote(cat("team", unlist(spmd_eval(2, allreduce(1))), "\n")))
  typed <- c(
    paste("Rscript", size),
    paste("Rscript", script_of(quote(cat("loaded\n")))),
    paste(
      "sbatch --wait -n 1 -o pty.out --wrap",
      shQuote(paste("Rscript", size)),
      "&& cat pty.out"
    ),
    paste("srun --overlap --mpi=pmix -n 2 Rscript", size),
    paste("Rscript", team)
  )
  shell <- paste(
    "srun --mpi=pmix -n 2 --pty bash --norc",
    "-c",
    shQuote(
      paste('[ "$SLURM_PROCID" = 0 ] || exit 0; set -m;', paste(typed, collapse = "; "), "; true")
    )
  )
  session <- in_slurm(paste("script -qec", shQuote(shell), "/dev/null"))
  expect_match(session$output, "size 1.*loaded.*size 1.*size 2.*size 2.*team 2 2")
})

test_that("a team shares out the cores of an allocation of one task", {
  script <- script_of(quote({
    team <- start_team()
    cat(
      "got",
      unlist(team_eval(team, Sys.getenv(c("SLURM_CPUS_PER_TASK", "OMP_NUM_THREADS")))),
      "\n"
    )
  }))
  wrap <- shQuote(paste("Rscript", script))
  batch <- in_slurm(paste("sbatch --wait -n 1 -c 4 -o cores.out --wrap", wrap, "&& cat cores.out"))
  expect_match(batch$output, "got 1 1 1 1 1 1 1 1 \n")
})
