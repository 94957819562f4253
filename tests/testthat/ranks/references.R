# No call changes, or shares on some ranks only, what other code can still see.

case("an in-place reduction leaves alone what byte code still holds", {
  shares <- compiler::cmpfun(function() {
    x <- c(1, 3) + me
    x / allreduce_in_place(x)
  })
  same(shares(), (c(1, 3) + me) / (c(1, 3) * size + sum(ranks)))
  steps <- compiler::cmpfun(function(seen = NULL) {
    x <- c(1, 3) + 0
    for (value in x) {
      allreduce_in_place(x)
      seen <- c(seen, value)
    }
    seen
  })
  same(steps(), c(1, 3))
})

own_pieces <- list(
  function(x) bcast(x),
  function(x) bcast(list(x), last)[[1]],
  function(x) mine(allgather(x, "list")),
  function(x) mine(allgather(list(x))),
  function(x) bcast(gather_to(x, 0, "list")[[1]]),
  function(x) scatter_from(rep(list(x), size), split = "list"),
  function(x) mine(alltoall(rep(list(x), size))),
  function(x) sendrecv(x, me),
  function(x) on_root(x),
  function(x) node_shared(x),
  function(x) prefix_reduce(x, function(a, b) a),
  function(x) await(bcast_async(x)),
  function(x) mine(await(allgather_async(x, "list"))),
  function(x) spmd_lapply(list(x), identity)[[1]]
)

case("a rank's own environment comes back as a copy, like the others'", {
  for (own_piece in own_pieces) {
    original <- list2env(list(v = 1), parent = globalenv())
    copy <- own_piece(original)
    copy$v <- copy$v + 1
    same(c(original$v, copy$v), c(1, 2), deparse1(own_piece))
  }
})

case("so do a table and its columns", needs = "data.table", {
  for (own_piece in own_pieces) {
    original <- data.table::data.table(v = c(1, 2))
    copy <- own_piece(original)
    data.table::set(copy, 1L, "v", 5)
    data.table::set(copy, j = "w", value = 0)
    column <- own_piece(original$v)
    data.table::set(attr(own_piece(structure(1, table = original)), "table"), 1L, "v", 7)
    data.table::set(original, 2L, "v", 9)
    same(
      list(as.list(original), copy$v, column),
      list(list(v = c(1, 9)), c(5, 2), c(1, 2)),
      deparse1(own_piece)
    )
  }
})

case("a connection still works on the rank that opened it", {
  connection <- on_root(list(env = list2env(list(to = rawConnection(as.raw(1:3))))))$env$to
  gc()
  same(on_root(readBin(connection, "raw", 3)), as.raw(1:3))
  on_root(close(connection))
})

case("a request has the values of its start", needs = "data.table", {
  for (n in c(1, 1e5)) {
    table <- data.table::data.table(v = rep(1, n))
    env <- list2env(list(v = 1), parent = globalenv())
    start <- function() {
      list(
        allgather_async(table$v),
        allreduce_async(table$v),
        bcast_async(table$v),
        allgather_async(env, "list"),
        bcast_async(env)
      )
    }
    change <- function() {
      data.table::set(table, 1L, "v", 99)
      env$v <- 99
    }
    # Rank 0 has made its changes before any other rank starts.
    if (me > 0) {
      barrier()
    }
    requests <- start()
    change()
    if (me == 0) {
      barrier()
    }
    values <- await(requests)
    same(values[1:3], list(rep(1, n * size), rep(size + 0, n), rep(1, n)))
    same(unique(lapply(c(values[[4]], values[[5]]), `[[`, "v")), list(1))
  }
})

case("a temporary is reduced where it lies", {
  seen <- NULL
  made <- function() {
    x <- rep(0.5, 5000)
    seen <<- tracemem(x)
    untracemem(x)
    x
  }
  total <- allreduce(made())
  same(list(tracemem(total), total), list(seen, rep(size / 2, 5000)))
  totals <- allreduce(list(n = 1L, x = made()))
  same(list(tracemem(totals$x), totals), list(seen, list(n = size, x = total)))
  untracemem(total)
  untracemem(totals$x)
  big <- .Machine$integer.max
  near(allreduce(c(integer(1e5), big)), c(integer(1e5), sum(rep(big, size))))
})

# Each reduces a value, and returns that value as something else still sees it.
ones <- function() rep(1, 5000)
reachable_values <- list(
  variable = function(x = ones()) c(allreduce(x)[0], x),
  element = function(x = list(a = ones())) c(allreduce(x$a)[0], x$a),
  in_new_list = function(x = ones()) c(allreduce(list(ones(), x))[[1]][0], x),
  old_list = function(x = list(list(ones()))) c(allreduce(x[1])[0], x[[1]][[1]], recursive = TRUE),
  attribute = function(x = structure(1, a = ones())) c(allreduce(attr(x, "a"))[0], attr(x, "a")),
  dots = function() (function(...) c(allreduce(...)[0], ..1))(ones()),
  named_dots = function() (function(...) c(allreduce(op = sum, ...)[0], ..1))(x = ones()),
  by_lapply = function(x = list(ones())) c(lapply(x, allreduce)[[1]][0], x[[1]]),
  by_do_call = function(x = list(ones())) c(do.call(allreduce, x)[0], x[[1]]),
  enclosed = function(
    get = local({
      x <- ones()
      function() x
    })
  ) {
    c(allreduce(get())[0], get())
  },
  stack = function() {
    x <- ones()
    take <- function() {
      taken <- x
      x <<- NULL
      taken
    }
    x * (allreduce(take()) > 0)
  },
  constant = eval(bquote(function() {
    for (i in 1:2) {
      total <- allreduce(.(ones()))
    }
    total / size
  })),
  method = function() {
    generic <- function(x) {
      on.exit(seen <<- x)
      UseMethod("generic")
    }
    generic.default <- allreduce
    seen <- NULL
    generic(ones())
    seen
  }
)

case("nothing that other code can reach is taken for a temporary", {
  for (name in names(reachable_values)) {
    f <- reachable_values[[name]]
    same(f(), ones(), name)
    same(compiler::cmpfun(f)(), ones(), paste(name, "in byte code"))
  }
})
