objects <- list(
  NULL,
  1:3,
  pi,
  "text",
  as.raw(1:9),
  NA,
  1i,
  list(),
  list(a = list(NULL, b = letters)),
  iris,
  Titanic,
  ts(1:5),
  quote(f(x, y = 1)),
  as.name("x"),
  sum,
  expression(1, a),
  pairlist(a = 1),
  1:1e5,
  factor(c(a = "u")),
  array(1:2, 2, list(c("a", "b"))),
  structure(1:2, big = sqrt(1:1e4)),
  data.frame(a = sqrt(1:3000), row.names = 3000:1),
  list(sqrt(1:2e4), "between", 1:3e4 + 0L),
  globalenv(),
  as.POSIXlt("2020-01-01", tz = "UTC"),
  iris[2:3, ],
  stats::setNames(nm = 1:2000)
)

case("bcast() sends any object from any root", {
  for (root in ranks) {
    for (x in objects) {
      same(bcast(on(root, x), root), x)
    }
  }
  same(bcast(), NULL)
})

case("lengths around every threshold", {
  for (n in lengths_around(8)) {
    root <- n %% size
    same(bcast(on(root, sqrt(seq_len(n))), root), sqrt(seq_len(n)), n)
    same(scatter_from(on(root, sqrt(seq_len(n))), root), sqrt(seq_len(n))[local_indices(n)], n)
  }
})

case("models, closures and S4 objects arrive whole", needs = "Matrix", {
  fit <- bcast(on(last, glm(am ~ wt, binomial, mtcars)), last)
  same(
    predict(fit, mtcars, "response"),
    predict(glm(am ~ wt, binomial, mtcars), mtcars, "response")
  )
  counter <- function(count = 0) list(add = function() count <<- count + 1, get = function() count)
  pair <- bcast(on(0, counter()))
  pair$add()
  same(pair$get(), 1)
  sparse <- Matrix::rsparsematrix(300, 200, 0.1)
  same(bcast(on(0, sparse)), sparse)
})

case("bcast() changes no other variable", {
  x <- rep(as.double(me), 5000)
  y <- x
  x <- bcast(x, last)
  same(list(x[1], y[1]), list(as.double(last), as.double(me)))
})

case("scatter_from() is the inverse of gather_to()", {
  wide <- matrix(sqrt(1:30000), 100)
  for (x in list(
    1:10,
    letters,
    c(a = 1, b = 2),
    as.list(1:4),
    iris,
    mtcars,
    wide,
    array(1:24, 4:2),
    as.matrix(mtcars),
    factor(1:5)
  )) {
    root <- pick(ranks)
    same(gather_to(scatter_from(on(root, x), root)), on(0, x))
    if (length(dim(x)) > 1) {
      same(allgather(scatter_from(on(root, x), root, "columns"), "columns"), x)
    }
  }
  same(scatter_from(on(0, iris)), iris[local_indices(150), ])
  same(scatter_from(wide, split = "columns"), wide[, local_indices(300), drop = FALSE])
  same(scatter_from(on(last, rep_len(objects, size)), last, "list"), mine(rep_len(objects, size)))
  same(scatter_from(), NULL)
  fails(
    scatter_from(vector("list", size + 1), split = "list"),
    "tutti_bad_argument",
    "one element for each",
    0
  )
})

case("scatter_from() keeps what subsetting keeps", {
  days <- as.Date("2020-01-01") + c(a = 0, b = 1, c = 5)
  for (x in list(
    days,
    diff(days),
    as.POSIXct(days),
    I(1:4),
    c(a = "x"),
    structure(1:3, units = "m")
  )) {
    same(scatter_from(on(last, x), last), x[local_indices(length(x))])
  }
  x <- matrix(1:12, 2, dimnames = list(row = c("a", "b"), column = letters[1:6]))
  same(scatter_from(x), x[local_indices(2), , drop = FALSE])
  same(scatter_from(x, split = "columns"), x[, local_indices(6), drop = FALSE])
})

case("a rank that jumps out while it unpacks stays in step", least_ranks = 2, {
  # R warns as it reads a reference to a namespace that it cannot load.
  Sys.setenv(`_R_NO_REPORT_MISSING_NAMESPACES_` = "false")
  absent <- list2env(list(
    .__NAMESPACE__. = list2env(list(spec = c(name = "no.such", version = "1")))
  ))
  x <- on(0, list(absent, sqrt(1:50000)))
  received <- tryCatch(bcast(x), warning = function(warning) "jumped")
  same(if (me == 0) received[[2]] else received, if (me == 0) sqrt(1:50000) else "jumped")
  same(allgather(rep(me, 50000)), rep(ranks, each = 50000))
})

case("alltoall() delivers an element from each rank", {
  for (trial in 1:4) {
    sent <- for_ranks(function(from) sample(objects, size, TRUE))
    same(alltoall(mine(sent)), lapply(sent, `[[`, me + 1))
  }
  same(
    alltoall(for_ranks(function(to) rep(me * size + to, 40000))),
    for_ranks(function(from) rep(from * size + me, 40000))
  )
  values <- for_ranks(function(rank) sample(50, 3))
  expected <- lapply(values, function(x) if (any(x %% size == me)) x[x %% size == me])
  same(alltoall(split(mine(values), mine(values) %% size)), expected)
  same(alltoall(list()), vector("list", size))
  fails(alltoall(on(last, list(`99` = 1))), "tutti_bad_argument", "distinct ranks", last)
})

case("sendrecv() swaps in rings and chains", {
  right <- (me + 1) %% size
  left <- (me - 1) %% size
  for (x in c(objects, list(sqrt(1:4e5), as.character(sqrt(1:2e4))))) {
    same(sendrecv(list(me, x), right, left), list(as.integer(left), x))
  }
  below <- sendrecv(NULL, NA, if (me > 0) me - 1 else NA)
  sendrecv(c(below, rep(me, 1e4)), if (me < last) me + 1 else NA, NA)
  same(below, if (me > 0) rep(seq_len(me) - 1L, each = 1e4))
})

case("sendrecv() stays in step after a failure", least_ranks = 2, {
  deep <- Reduce(function(x, i) list(x), 1:1e5, 1)
  if (me < 2) {
    error <- tryCatch(sendrecv(if (me == 0) deep else sqrt(1:1e5), 1 - me), error = identity)
    same(class(error)[1], if (me == 0) "tutti_bad_argument" else "tutti_rank_error")
    same(sendrecv(me, 1 - me), 1L - me)
  }
})

case("node_shared() gives the root's value, and keeps writes private", {
  for (x in list(
    matrix(sqrt(1:180000), 900, dimnames = list(NULL, 1:200)),
    rep(c(a = TRUE), 2^17),
    rep(1i, 2^17),
    rep(as.raw(1:3), 2^16),
    factor(rep(1:3, 2^16)),
    1:5,
    NULL,
    letters,
    numeric()
  )) {
    same(node_shared(if (me == last) x else stop("not the root"), last), x)
  }
  x <- node_shared(rep(1L, 2^17))
  x[me + 1] <- 0L
  barrier()
  same(which(x == 0L), me + 1L)
  same(unserialize(serialize(x, NULL)), x)
  fails(node_shared(stop("no data")), "tutti_rank_error", "no data", 0)
})

case("the parts of lists and data frames are shared too", {
  n <- 70001
  frame <- data.frame(r = as.raw(1:n %% 7), x = sqrt(1:n), f = gl(7, 1, n), s = "a", z = 1i)
  nested <- list(frame, small = 1:3, list(structure(sqrt(1:n), extra = 1:n + 0L), NULL))
  for (x in list(frame, nested, rep("text", 2e5), 1:1e6)) {
    same(node_shared(on(last, x), last), x)
  }
  column <- node_shared(frame)$x
  gc()
  same(column, frame$x)
  own <- frame[local_indices(n), ]
  same(allgather(own, shared = TRUE), allgather(own))
  same(allgather(own$x, "list", shared = TRUE), allgather(own$x, "list"))
  shapes <- list(
    function(n) matrix(runif(3 * n), n, 3, dimnames = list(seq_len(n), letters[1:3])),
    function(n) data.frame(a = runif(n), l = I(as.list(seq_len(n))), b = sample.int(n)),
    function(n) factor(sample(size + 0:me, 4 * n, TRUE))
  )
  for (shape in shapes) {
    x <- shape(if (me == 1) 0 else 70001 + me)
    same(allgather(x, shared = TRUE), allgather(x))
  }
  same(allgather(me, shared = TRUE), ranks)
  fails(allgather(1, shared = NA), "tutti_bad_argument", "`shared`")
  if (size > 1) {
    fails(allgather(1, shared = me == 0), "tutti_mismatch", "`shared`")
  }
})

case("a shared data.table takes changes by reference on one rank", needs = "data.table", {
  table <- node_shared(data.table::data.table(x = sqrt(1:2e5)))
  data.table::set(table, me + 1L, "x", 0)
  barrier()
  same(which(table$x == 0), me + 1L)
})
