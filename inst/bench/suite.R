# A suite is a file in suites/ that ends with a list of `ranks` and `cases`.

# `setup` runs before each form, and sees `...`, `rank` and `size`. Each element of `forms` is one
# contender's ways to get the same result. `target` is the least ratio to the fastest of `against`.
case <- function(label, ..., setup, forms, times, target = 2, against = c("pbdMPI", "Rmpi")) {
  parameters <- list(...)
  forms <- do.call(bquote, list(substitute(forms), parameters))
  list(list(
    name = label,
    parameters = parameters,
    setup = substitute(setup),
    times = times,
    forms = lapply(as.list(forms)[-1], function(ways) as.list(ways)[-1]),
    target = target,
    against = against
  ))
}

# Calls a function that makes cases for every combination of its arguments.
for_each <- function(make, ...) {
  grid <- rev(expand.grid(rev(list(...)), stringsAsFactors = FALSE))
  do.call(c, .mapply(make, grid, NULL))
}

# About as many calls as take 60 ms.
times_for <- function(bytes, overhead = 3e-6) {
  max(ceiling(0.06 / (overhead + bytes / 2e9)), if (bytes <= 2^23) 24)
}

load_suite <- function(name, pattern, folder) {
  suite <- source(file.path(folder, "suites", paste0(name, ".R")), local = TRUE)$value
  suite$cases <- Filter(function(case) grepl(pattern, case$name), suite$cases)
  suite
}

# The three basic collectives on a vector, in each contender's fastest forms.
vector_cases <- function(call, type, n, target, times) {
  typed <- as.name(paste0("spmd.", call, ".", type))
  new <- as.name(type)
  code <- if (type == "integer") 1L else 2L
  make <- function(forms) {
    eval(bquote(case(
      paste(call, type, n),
      n = n,
      type = type,
      code = code,
      typed = typed,
      new = new,
      times = times,
      target = target,
      setup = x <- as.vector(sample.int(1000L, n, TRUE), type),
      forms = .(substitute(forms))
    )))
  }
  switch(
    call,
    allreduce = make(list(
      tutti = c(tutti = allreduce(x)),
      pbdMPI = c(default = allreduce(x), typed = .(typed)(x, .(new)(n))),
      Rmpi = c(typed = mpi.allreduce(x, code, "sum", 0L)),
      floor = c(
        plain = floor_of(x, 1L, FALSE, 0L),
        huge = floor_of(x, 1L, FALSE, 1L),
        mapped = floor_of(x, 1L, FALSE, 2L)
      )
    )),
    allgather = make(list(
      tutti = c(tutti = allgather(x)),
      pbdMPI = c(default = allgather(x, unlist = TRUE), typed = .(typed)(x, .(new)(size * n))),
      Rmpi = c(typed = mpi.allgather(x, code, .(new)(size * n), 0L)),
      floor = c(
        plain = floor_of(x, 2L, FALSE, 0L),
        huge = floor_of(x, 2L, FALSE, 1L),
        mapped = floor_of(x, 2L, FALSE, 2L)
      )
    )),
    bcast = make(list(
      tutti = c(tutti = bcast(x)),
      pbdMPI = c(
        default = bcast(if (rank == 0L) x else .(new)(n)),
        typed = .(typed)(if (rank == 0L) x else .(new)(n))
      ),
      Rmpi = c(typed = mpi.bcast(if (rank == 0L) x else .(new)(n), code, 0L, 0L)),
      floor = c(
        plain = floor_of(x, 1L, TRUE, 0L),
        huge = floor_of(x, 1L, TRUE, 1L),
        mapped = floor_of(x, 1L, TRUE, 2L)
      )
    ))
  )
}
