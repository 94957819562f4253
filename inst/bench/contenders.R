# How each contender starts, waits and stops, and what its `verbs` mean. A verb is replaced by its
# code before a form runs, so it costs a peer no call of its own.

typed <- function(call, type) as.name(paste("spmd", call, type, sep = "."))
type_code <- function(type) c(integer = 1L, double = 2L, raw = 4L)[[type]]
buffer <- function(type, n) call(type, n)
at_root <- function(root, yes, no) bquote(if (rank == .(root)) .(yes) else .(no))

pbd_verbs <- list(
  typed_allreduce = function(x, n, op = "sum", type = "double") {
    as.call(c(typed("allreduce", type), x, buffer(type, n), if (op != "sum") op))
  },
  typed_reduce = function(x, n, root, type = "double") {
    bquote(.(typed("reduce", type))(.(x), .(buffer(type, n)), rank.dest = .(root)))
  },
  typed_allgather = function(x, n, type = "double") {
    bquote(.(typed("allgather", type))(.(x), .(buffer(type, bquote(size * .(n))))))
  },
  typed_allgatherv = function(x, counts, type = "double") {
    bquote(.(typed("allgatherv", type))(.(x), .(as.name(type))(sum(.(counts))), .(counts)))
  },
  typed_gather = function(x, n, root, type = "double") {
    room <- buffer(type, at_root(root, bquote(size * .(n)), 1L))
    bquote(.(typed("gather", type))(.(x), .(room), rank.dest = .(root)))
  },
  typed_bcast = function(x, n, root, type = "double") {
    bquote(.(typed("bcast", type))(.(at_root(root, x, buffer(type, n))), .(root)))
  },
  typed_scatterv = function(x, counts, root, type = "double") {
    room <- buffer(type, bquote(.(counts)[[rank + 1L]]))
    bquote(.(typed("scatterv", type))(.(x), .(room), .(counts), rank.source = .(root)))
  },
  typed_sendrecv = function(x, n, to, from) {
    bquote(spmd.sendrecv.double(.(x), double(.(n)), .(to), 0L, .(from), 0L))
  },
  typed_barrier = function() quote(spmd.barrier())
)

rmpi_verbs <- list(
  typed_allreduce = function(x, n, op = "sum", type = "double") {
    bquote(mpi.allreduce(.(x), .(type_code(type)), .(op), 0L))
  },
  typed_reduce = function(x, n, root, type = "double") {
    bquote(mpi.reduce(.(x), .(type_code(type)), "sum", .(root), 0L))
  },
  typed_allgather = function(x, n, type = "double") {
    bquote(mpi.allgather(.(x), .(type_code(type)), .(buffer(type, bquote(size * .(n)))), 0L))
  },
  typed_allgatherv = function(x, counts, type = "double") {
    bquote(mpi.allgatherv(
      .(x),
      .(type_code(type)),
      .(as.name(type))(sum(.(counts))),
      .(counts),
      0L
    ))
  },
  typed_gather = function(x, n, root, type = "double") {
    room <- buffer(type, at_root(root, bquote(size * .(n)), 1L))
    bquote(mpi.gather(.(x), .(type_code(type)), .(room), .(root), 0L))
  },
  typed_bcast = function(x, n, root, type = "double") {
    bquote(mpi.bcast(.(at_root(root, x, buffer(type, n))), .(type_code(type)), .(root), 0L))
  },
  typed_scatterv = function(x, counts, root, type = "double") {
    room <- buffer(type, bquote(.(counts)[[rank + 1L]]))
    bquote(mpi.scatterv(.(x), .(counts), .(type_code(type)), .(room), .(root), 0L))
  },
  typed_sendrecv = function(x, n, to, from) {
    bquote(mpi.sendrecv(.(x), 2L, .(to), 0L, double(.(n)), 2L, .(from), 0L, 0L))
  },
  typed_reduce_scatter = function(x, each) {
    bquote(mpi.scatter(mpi.reduce(.(x), 2L, "sum", 0L, 0L), 2L, double(.(each)), 0L, 0L))
  },
  typed_barrier = function() quote(mpi.barrier(0L))
)

# Objects by typed calls and native serialization, which beats both peers' own object calls on
# large ones. Rmpi's run gc().
object_helpers <- quote({
  gather_objects <- function(x) {
    bytes <- serialize(x, NULL, xdr = FALSE)
    counts <- typed_allgather(length(bytes), 1L, "integer")
    source <- rawConnection(typed_allgatherv(bytes, counts, "raw"))
    on.exit(close(source))
    lapply(counts, function(count) unserialize(source))
  }
  bcast_object <- function(x, root) {
    bytes <- if (rank == root) serialize(x, NULL, xdr = FALSE)
    count <- typed_bcast(length(bytes), 1L, root, "integer")
    bytes <- typed_bcast(bytes, count, root, "raw")
    if (rank == root) x else unserialize(bytes)
  }
  scatter_objects <- function(pieces, root) {
    bytes <- if (rank == root) lapply(pieces, serialize, NULL, xdr = FALSE)
    counts <- typed_bcast(lengths(bytes), size, root, "integer")
    unserialize(typed_scatterv(as.raw(unlist(bytes)), counts, root, "raw"))
  }
})

expand_verbs <- function(code, verbs) {
  if (!is.call(code)) {
    return(code)
  }
  for (i in which(vapply(as.list(code), is.call, NA))) {
    code[[i]] <- expand_verbs(code[[i]], verbs)
  }
  verb <- if (is.name(code[[1]])) verbs[[as.character(code[[1]])]]
  if (is.null(verb)) code else do.call(verb, as.list(code)[-1], quote = TRUE)
}

start_c <- function() {
  list(
    rank = .Call("reference_start"),
    barrier = function() .Call("reference_barrier"),
    stop = function() invisible(.Call("reference_stop"))
  )
}

c_loop <- function(through, call, x, result, times) {
  comm <- if (through == "tutti") tutti::comm_world()
  .Call("reference_loop", through, call, x, result, times, comm)
}

start_tutti <- function() {
  library(tutti)
  list(rank = tutti::comm_rank(), barrier = tutti::barrier, stop = tutti::finalize)
}

contenders <- list(
  tutti = list(forms = "tutti", start = start_tutti),
  # Rank 0 works alone, and the others sleep.
  serial = list(forms = "serial", start = start_tutti),
  pbdMPI = list(forms = "pbdMPI", verbs = pbd_verbs, start = function() {
    suppressMessages(library(pbdMPI))
    pbdMPI::init()
    pbdMPI:::api.comm.split.by.node()
    list(rank = pbdMPI::comm.rank(), barrier = pbdMPI::spmd.barrier, stop = pbdMPI::finalize)
  }),
  Rmpi = list(forms = "Rmpi", verbs = rmpi_verbs, start = function() {
    library(Rmpi)
    list(
      rank = Rmpi::mpi.comm.rank(0),
      barrier = function() Rmpi::mpi.barrier(0),
      stop = Rmpi::mpi.quit
    )
  }),
  C = list(forms = "C", start = start_c),
  han = list(forms = "C", start = start_c, flags = c("--mca", "coll_han_priority", "100"))
)
