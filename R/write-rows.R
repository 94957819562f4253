#' Write the ranks' rows to one file
#'
#' The file has the bytes that [data.table::fwrite()] gives for the pooled rows. Each rank formats
#' its own rows in memory, and all then write at once, to a hidden draft in the file's folder. That
#' takes the file's name when it is whole, so a full disk or a kill leaves any old file as it was. A
#' kill leaves the draft, `.NAME.tutti-draft-*`, behind. As with `fwrite()`, nothing is synced to
#' the disk.
#'
#' All ranks must see the folder. Other hard links to the file keep its old content. Columns may
#' differ among ranks as in [allgather()]. A compressed file has those bytes once it is unpacked.
#' With `row.names`, `yaml` or `dateTimeAs = "write.csv"`, rank 0 gathers the rows and writes alone.
#'
#' @param x This rank's rows: a data frame, a list of columns, a matrix or a vector; `NULL` for
#'   none. A [table()] has a row for each of its cells.
#' @param file A string: the path of the file to write.
#' @param ... Named arguments for [data.table::fwrite()].
#' @inheritParams comm_world
#' @return `NULL`, invisibly.
#' @seealso [read_rows()]
#' @examples
#' file <- bcast(tempfile(fileext = ".csv"))
#' write_rows(iris[local_indices(nrow(iris)), ], file)
#' cat_root(readLines(file, 3), sep = "\n")
#' @export
write_rows <- function(x, file, ..., comm = comm_world()) {
  collective("write_rows", comm, function(comm) {
    evaluate(x, file, ...)
    options <- NULL
    x <- agree(comm, c(list(file = file), options <- write_options(file, list(...))), as_written(x))
    x <- as_shard(x, comm)$x
    options <- with_threads(options, comm)
    if (
      isTRUE(options$row.names) ||
        isTRUE(options$yaml) ||
        identical(options$dateTimeAs, "write.csv")
    ) {
      x <- gather_to(x, comm = comm)
    }
    draft <- on_root(start_file(file, isTRUE(options$append)), comm = comm)
    on.exit(if (is_root(comm)) suppressWarnings(file.remove(draft$path)))
    with_memory_file(function(scratch) write_shards(x, scratch, draft$path, options, comm))
    on_root(commit_file(draft), comm = comm)
  })
  invisible()
}

write_options <- function(file, options) {
  check(is_string(file), "`file` must be a path.")
  loadNamespace("data.table")
  options <- full_options(options, data.table::fwrite, c("x", "file"))
  if ((options$compress %||% "auto") == "auto") {
    options$compress <- if (endsWith(file, ".gz")) "gzip" else "none"
  }
  options
}

as_written <- function(x) {
  if (is.list(x) && !is.object(x)) {
    check(length(unique(lengths(x))) == 1L, "The columns of `x` must have one length.")
    frame_of(x)
  } else if (is.table(x)) {
    data.table::as.data.table(x)
  } else {
    x
  }
}

start_file <- function(file, appends) {
  # A link stays, and what it points to is replaced.
  file <- normalizePath(file, mustWork = FALSE)
  exists <- file.exists(file)
  check(!exists || .Call(C_is_regular_file, file), "'", file, "' is not a regular file.")
  check(!exists || file.access(file, 2L) == 0L, "'", file, "' may not be written to.")
  check(dir.exists(dirname(file)), "The folder '", dirname(file), "' does not exist.")
  path <- tempfile(
    paste0(".", strtrim(basename(file), 50L), ".tutti-draft-"),
    normalizePath(dirname(file))
  )
  if (exists) {
    or_stop(file.create(path))
    Sys.chmod(path, file.mode(file), FALSE)
  }
  if (exists && appends) {
    withCallingHandlers(
      copy_bytes(file, 0, file.size(file), path, 0, FALSE),
      error = function(error) file.remove(path)
    )
  }
  list(file = file, path = path)
}

# The first rank that has rows writes the header, and goes straight to the draft.
write_shards <- function(x, scratch, draft, options, comm) {
  is_first <- allreduce(NROW(x) > 0L, "rank.max", comm = comm) == comm_rank(comm)
  if (!is_first) {
    options[c("col.names", "bom", "append")] <- FALSE
  }
  own <- if (is_first) draft else scratch
  bytes <- together(comm = comm, {
    if (NROW(x) > 0L || is_first) {
      x <- if (is.list(x) || is.matrix(x)) {
        x
      } else if (is.null(x)) {
        list()
      } else {
        list(x)
      }
      # fwrite() would say on every rank that it converts a matrix.
      suppressMessages(do.call(data.table::fwrite, c(list(x, own), options)))
    }
    sum(file.size(own), na.rm = TRUE)
  })
  before <- prefix_reduce(bytes, exclusive = TRUE, comm = comm)
  together(if (!is_first && bytes > 0) copy_bytes(scratch, 0, bytes, draft, before, FALSE), comm)
}

commit_file <- function(draft) {
  if (file.exists(draft$path)) or_stop(file.rename(draft$path, draft$file))
}
