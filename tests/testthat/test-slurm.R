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
