# How each contender starts, waits and stops. `forms` names the code of a case that it runs.

c_loop <- function(name, x, result, times, comm = NULL) {
  .Call("reference_mpi", name, x, result, times, comm)
}

start_reference <- function(with_floor) {
  function() {
    floor <- getNativeSymbolInfo("reference_floor")
    floor_of <- function(x, copies, one_way, advice) .Call(floor, x, copies, one_way, advice)
    assign("floor_of", compiler::cmpfun(floor_of), globalenv())
    list(
      rank = .Call("reference_start", with_floor),
      barrier = function() .Call("reference_barrier"),
      stop = function() invisible(.Call("reference_stop"))
    )
  }
}

contenders <- list(
  tutti = list(forms = "tutti", start = function() {
    library(tutti)
    list(rank = tutti::comm_rank(), barrier = tutti::barrier, stop = tutti::finalize)
  }),
  pbdMPI = list(forms = "pbdMPI", start = function() {
    suppressMessages(library(pbdMPI))
    pbdMPI::init()
    pbdMPI:::api.comm.split.by.node()
    list(rank = pbdMPI::comm.rank(), barrier = pbdMPI::spmd.barrier, stop = pbdMPI::finalize)
  }),
  Rmpi = list(forms = "Rmpi", start = function() {
    library(Rmpi)
    list(
      rank = Rmpi::mpi.comm.rank(0),
      barrier = function() Rmpi::mpi.barrier(0),
      stop = Rmpi::mpi.quit
    )
  }),
  C = list(forms = "C", start = start_reference(FALSE)),
  han = list(
    forms = "C",
    start = start_reference(FALSE),
    flags = c("--mca", "coll_han_priority", "100")
  ),
  floor = list(forms = "floor", start = start_reference(TRUE))
)
