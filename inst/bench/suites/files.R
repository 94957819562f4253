# Checkpoints, against files that are written and synced by hand and have no checksum.

setup <- quote({
  x <- runif(n)
  folder <- file.path(arguments[[4]], contender$forms)
  file <- paste0(folder, rank)
})

c(
  cell(
    "checkpoint",
    c(100003, 2^27),
    .(setup),
    tutti = {
      checkpoint(x, folder, keep = 1)
      NULL
    },
    pbdMPI = {
      connection <- file(file, "wb")
      serialize(x, connection, xdr = FALSE)
      close(connection)
      system2("sync", shQuote(file))
      typed_barrier()
    }
  ),
  cell(
    "resume",
    c(100003, 2^24),
    setup = {
      .(setup)
      if (contender$forms == "tutti") {
        checkpoint(x, folder, keep = 1)
      }
      writeBin(serialize(x, NULL, xdr = FALSE), file)
    },
    resume(folder),
    pbdMPI = readRDS(file)
  )
)
