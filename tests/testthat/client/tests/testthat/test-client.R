on_all <- function(value) rep(list(value), 3)

test_that("it works with no launcher", {
  expect_identical(summed(center(c(1, 3))), c(-1, 1))
  expect_identical(pooled(c(1, NA)), c(1, NA))
  expect_error(summed(1, comm = NULL), "bad argument: `comm` is NULL")
})

has_mpi <- tutti::mpi_info()$library != "none"

test_that("it works on several ranks", {
  skip_if_not(has_mpi, "tutti was installed without MPI")
  for (n in c(2, 1e5)) {
    results <- tutti::spmd_eval(3, n = n, {
      rank <- comm_rank()
      most <- .Machine$integer.max
      cancelling <- c(rep(1L, n), c(most, most, -most)[rank + 1])
      list(
        client::center(rank),
        client::summed(c(NA, seq_len(n) + 0.5)),
        client::summed(cancelling),
        client::summed(cancelling, 2L),
        client::pooled(rep(rank + 0, n * rank)),
        client::matrix_product(rep(c(1, rank, 2, 3), n))
      )
    })
    product <- Reduce(`%*%`, lapply(0:2, function(rank) matrix(c(1, rank, 2, 3), 2)))
    sums <- c(rep(3L, n), .Machine$integer.max)
    expect_identical(vapply(results, `[[`, 0, 1), c(-1, 0, 1))
    expect_identical(
      lapply(results, `[`, -1),
      on_all(list(
        c(NA, 3 * seq_len(n) + 1.5),
        sums,
        sums,
        rep(c(1, 2), c(n, 2 * n)),
        rep(c(product), n)
      ))
    )
  }
})

test_that("every rank gets the same failure", {
  skip_if_not(has_mpi, "tutti was installed without MPI")
  messages <- tutti::spmd_eval(3, {
    attempt <- function(code) tryCatch(code, error = conditionMessage)
    c(
      attempt(client::summed(numeric(1 + is_root()))),
      attempt(client::summed(1, if (is_root()) 7L else 0L)),
      attempt(client::summed(.Machine$integer.max)),
      attempt(if (is_root()) barrier() else client::summed(1))
    )
  })
  expect_identical(messages[[2]], messages[[3]])
  patterns <- c(
    "ranks disagree.*`count`",
    "bad argument.*rank 0: `root`",
    "integer overflow",
    "barrier.*tutti_allreduce"
  )
  for (i in 1:4) {
    expect_match(messages[[2]][i], patterns[i])
  }
})

test_that("the ranks see its own functions", {
  skip_if_not(has_mpi, "tutti was installed without MPI")
  expect_identical(tutti::spmd_eval(3, c(middle(comm_rank()), summed(1))), on_all(c(1, 3)))
})
