# Every reduction, on inputs of the kinds that users bring.

odd <- c(37, 100003)
with_na <- function(x) replace(x, runif(length(x)) < 0.4, NA)
pooled <- function(x, op) Reduce(op, gather_objects(x))

of_type <- alist(
  double = runif(n),
  integer = sample.int(1000L, n, TRUE),
  logical = runif(n) < 0.5
)

ops <- c(
  for_each(op = c("prod", "min", "max"), type = c("double", "integer"), function(op, type) {
    widens <- op == "prod" && type == "integer"
    sent <- if (widens) quote(as.double(x)) else quote(x)
    cell(
      paste("allreduce", op, type),
      odd,
      x <- .(of_type[[type]]),
      allreduce(x, .(op)),
      typed_allreduce(.(sent), n, .(op), .(if (widens) "double" else type))
    )
  }),
  for_each(op = c("band", "bor", "bxor"), function(op) {
    cell(
      paste("allreduce", op, "integer"),
      odd,
      x <- .(of_type$integer),
      allreduce(x, .(op)),
      pbdMPI = typed_allreduce(x, n, .(op), "integer")
    )
  }),
  for_each(op = c("all", "any"), function(op) {
    cell(
      paste("allreduce", op, "logical"),
      odd,
      x <- .(of_type$logical),
      allreduce(x, .(op)),
      as.logical(typed_allreduce(as.integer(x), n, .(c(all = "min", any = "max")[[op]]), "integer"))
    )
  }),
  for_each(op = c("min", "max"), function(op) {
    cell(
      paste0("allreduce rank.", op),
      odd,
      x <- runif(n),
      allreduce(x, .(paste0("rank.", op))),
      Rmpi = as.integer(typed_allreduce(x, n, .(paste0(op, "loc")))[c(FALSE, TRUE)])
    )
  }),
  cell("allreduce mean", odd, x <- runif(n), allreduce(x, mean), typed_allreduce(x, n) / size),
  cell(
    "allreduce exact",
    odd,
    x <- rnorm(n),
    allreduce(x, exact = TRUE),
    .rowSums(typed_allgather(x, n), n, size)
  ),
  cell(
    "allreduce, a function",
    odd,
    setup = {
      x <- runif(n)
      larger <- function(a, b) if (a[2] > b[2]) a else b
    },
    allreduce(x, larger),
    pooled(x, larger),
    Reduce(larger, allgather(x))
  )
)

types <- c(
  cell(
    "allreduce logical",
    odd,
    x <- .(of_type$logical),
    allreduce(x),
    typed_allreduce(as.integer(x), n, type = "integer")
  ),
  cell("allreduce complex", odd, x <- complex(n, runif(n), runif(n)), allreduce(x), {
    complex(n, typed_allreduce(Re(x), n), typed_allreduce(Im(x), n))
  }),
  cell(
    "allreduce bor raw",
    odd,
    x <- as.raw(sample.int(255L, n, TRUE)),
    allreduce(x, "bor"),
    pbdMPI = as.raw(typed_allreduce(as.integer(x), n, "bor", "integer"))
  ),
  cell(
    "allreduce integer64",
    odd,
    x <- bit64::as.integer64(1e15 * runif(n)),
    allreduce(x),
    pooled(x, `+`)
  ),
  cell(
    "allreduce float32",
    odd,
    x <- float::fl(runif(n)),
    allreduce(x),
    pbdMPI = spmd.allreduce.float32(x, float::float32(integer(n)))
  ),
  cell(
    "allreduce max Date",
    odd,
    x <- .Date(round(2e4 * runif(n))),
    allreduce(x, max),
    `oldClass<-`(typed_allreduce(x, n, "max"), "Date")
  ),
  cell(
    "allreduce sparse Matrix",
    odd,
    x <- Matrix::rsparsematrix(1000, 1000, nnz = n),
    allreduce(x),
    pooled(x, `+`)
  ),
  cell(
    "allreduce integer and double",
    odd,
    x <- if (rank == 0L) sample.int(n) else runif(n),
    allreduce(x),
    typed_allreduce(as.double(x), n)
  ),
  cell(
    "allreduce, NULL on a rank",
    odd,
    x <- if (rank > 0L) runif(n),
    allreduce(x),
    typed_allreduce(if (is.null(x)) double(n) else x, n)
  )
)

shapes <- c(
  cell(
    "allreduce named",
    odd,
    x <- setNames(runif(n), paste0("v", 1:n)),
    allreduce(x),
    `names<-`(typed_allreduce(x, n), names(x))
  ),
  for_each(shape = c("tall", "wide"), function(shape) {
    cell(
      paste("allreduce", shape, "matrix, dimnames"),
      odd,
      setup = {
        x <- matrix(runif(3 * n), n, dimnames = list(NULL, c("a", "b", "c")))
        x <- if (.(shape) == "wide") t(x) else x
      },
      allreduce(x),
      `attributes<-`(typed_allreduce(x, 3L * n), attributes(x))
    )
  }),
  cell(
    "allreduce ALTREP",
    odd,
    NULL,
    allreduce(seq_len(n)),
    typed_allreduce(seq_len(n), n, type = "integer")
  ),
  cell(
    "allreduce data frame",
    odd,
    x <- data.frame(a = runif(n), b = runif(n), c = runif(n)),
    allreduce(x),
    `attributes<-`(lapply(x, function(column) typed_allreduce(column, n)), attributes(x))
  ),
  cell(
    "allreduce list of 5-vectors",
    200,
    x <- replicate(n, runif(5), simplify = FALSE),
    allreduce(x),
    lapply(x, function(leaf) typed_allreduce(leaf, 5L)),
    target = 10
  ),
  cell(
    "allreduce sub-communicator",
    odd,
    setup = {
      x <- runif(n)
      color <- rank %/% 4L
      part <- switch(
        contender$forms,
        tutti = comm_split(color, -rank),
        pbdMPI = c(5L, comm.split(0L, color, size - rank, 5L))[[1]]
      )
    },
    allreduce(x, comm = part),
    pbdMPI = spmd.allreduce.double(x, double(n), comm = part)
  )
)

missing_values <- c(
  cell("allreduce NA double", odd, x <- with_na(runif(n)), allreduce(x), typed_allreduce(x, n)),
  cell(
    "allreduce NA integer",
    odd,
    x <- with_na(sample.int(n)),
    allreduce(x),
    as.integer(typed_allreduce(as.double(x), n))
  ),
  cell(
    "allreduce na.rm",
    odd,
    x <- with_na(runif(n)),
    allreduce(x, na.rm = TRUE),
    typed_allreduce(`[<-`(x + 0, is.na(x), 0), n)
  ),
  cell("allreduce mean na.rm", odd, x <- with_na(runif(n)), allreduce(x, mean, TRUE), {
    typed_allreduce(`[<-`(x + 0, is.na(x), 0), n) / typed_allreduce(as.double(!is.na(x)), n)
  }),
  cell("allreduce max na.rm", odd, x <- with_na(runif(n)), allreduce(x, max, TRUE), {
    most <- typed_allreduce(`[<-`(x + 0, is.na(x), -Inf), n, "max")
    most[most == -Inf] <- NA
    most
  })
)

deliveries <- c(
  cell(
    "reduce_to last rank",
    c(odd, 1000003),
    setup = {
      x <- runif(n)
      last <- size - 1L
    },
    reduce_to(x, root = last),
    typed_reduce(x, n, last)
  ),
  cell(
    "reduce_scatter",
    c(odd, 1000003),
    setup = {
      x <- runif(n)
      mine <- shard_of(n)
    },
    reduce_scatter(x),
    typed_allreduce(x, n)[mine]
  ),
  cell(
    "prefix_reduce",
    c(odd, 1000003),
    x <- runif(n),
    prefix_reduce(x),
    .rowSums(typed_allgather(x, n), n, rank + 1L)
  ),
  cell(
    "allreduce_in_place list",
    odd,
    x <- list(a = double(n), b = integer(n)),
    before_check = x <- list(a = runif(n), b = sample.int(n)),
    tutti = {
      allreduce_in_place(x)
      NULL
    },
    peer = {
      x$a <- typed_allreduce(x$a, n)
      x$b <- typed_allreduce(x$b, n, type = "integer")
      NULL
    }
  ),
  cell("allreduce_async", odd, x <- runif(n), await(allreduce_async(x)), typed_allreduce(x, n))
)

# The peer's way: rowsum() here, a gather, and rowsum() again.
keyed <- function(label, n, keys, target = 2) {
  cell(
    paste("allreduce_by", label),
    n,
    setup = {
      x <- runif(n)
      by <- sample(.(substitute(keys)), n, TRUE)
    },
    tutti = allreduce_by(x, by)$value,
    peer = {
      pieces <- gather_objects(list(unique(by), c(rowsum(x, by, reorder = FALSE))))
      c(rowsum(unlist(lapply(pieces, `[[`, 2)), unlist(lapply(pieces, `[[`, 1))))
    },
    target = target
  )
}

summary_of <- function(name, setup, local, op, finish = quote(total)) {
  cell(
    name,
    odd,
    x <- .(substitute(setup)),
    tutti = .(as.name(name))(x),
    peer = {
      own <- .(substitute(local))
      total <- typed_allreduce(own, length(own), .(op))
      .(finish)
    }
  )
}

summaries <- c(
  keyed("10 keys", 37, 10),
  keyed("10 keys", 1e6, 10, target = 3),
  keyed("1e5 keys", 1e6, 1e5, target = 3),
  keyed("text keys", odd, state.abb),
  cell(
    "allreduce_by table",
    odd,
    x <- table(sample(100, n, TRUE)),
    tutti = c(allreduce_by(x)),
    peer = {
      pieces <- unlist(gather_objects(c(x)))
      c(rowsum(pieces, as.integer(names(pieces))))
    }
  ),
  summary_of("global_sum", rnorm(n), sum(x), "sum"),
  summary_of("global_mean", rnorm(n), c(sum(x), n), "sum", quote(total[1] / total[2])),
  summary_of("global_min", rnorm(n), min(x), "min"),
  summary_of("global_max", rnorm(n), max(x), "max"),
  summary_of("global_any", logical(n), as.double(any(x)), "max", quote(total > 0)),
  summary_of("global_all", !logical(n), as.double(all(x)), "min", quote(total > 0)),
  cell("global_var", odd, x <- rnorm(n), global_var(x), peer = {
    total <- typed_allreduce(c(sum(x), n), 2L)
    typed_allreduce(sum((x - total[1] / total[2])^2), 1L) / (total[2] - 1)
  }),
  cell(
    "global_factor",
    odd,
    x <- sample(state.name, n, TRUE),
    global_factor(x),
    factor(x, sort(unique(unlist(gather_objects(unique(x))))))
  )
)

c(ops, types, shapes, missing_values, deliveries, summaries)
