# How each contender starts, waits and stops. `forms` names the code of a case that it runs.

start_reference <- function(with_floor) {
  function(folder) {
    library <- dyn.load(file.path(folder, "reference.so"), local = FALSE)
    routine <- function(name) getNativeSymbolInfo(paste0("reference_", name), library)
    assign("mpi_loop", routine("mpi"), globalenv())
    floor <- routine("floor")
    floor_of <- function(x, copies, one_way, advice) .Call(floor, x, copies, one_way, advice)
    assign("floor_of", compiler::cmpfun(floor_of), globalenv())
    barrier <- routine("barrier")
    list(
      rank = .Call(routine("start"), with_floor),
      barrier = function() .Call(barrier),
      stop = function() invisible(.Call(routine("stop")))
    )
  }
}

c_loop <- function(...) .Call(get("mpi_loop"), ...)

contenders <- list(
  tutti = list(forms = "tutti", start = function(folder) {
    library(tutti)
    list(rank = tutti::comm_rank(), barrier = tutti::barrier, stop = tutti::finalize)
  }),
  pbdMPI = list(forms = "pbdMPI", start = function(folder) {
    suppressMessages(library(pbdMPI))
    pbdMPI::init()
    pbdMPI:::api.comm.split.by.node()
    list(rank = pbdMPI::comm.rank(), barrier = pbdMPI::spmd.barrier, stop = pbdMPI::finalize)
  }),
  Rmpi = list(forms = "Rmpi", start = function(folder) {
    library(Rmpi)
    list(
      rank = Rmpi::mpi.comm.rank(0), barrier = function() Rmpi::mpi.barrier(0),
      stop = Rmpi::mpi.quit
    )
  }),
  C = list(forms = "C", start = start_reference(FALSE)),
  han = list(
    forms = "C", start = start_reference(FALSE), flags = c("--mca", "coll_han_priority", "100")
  ),
  floor = list(forms = "floor", start = start_reference(TRUE))
)
