#' Read each rank's shard of delimited files
#'
#' The files' bytes are divided evenly among the ranks, at the ends of records, and each rank parses
#' its own with [data.table::fread()]. Gathered, the result is `fread()` of the whole: a column has
#' one type on all ranks, and one that is text anywhere is read as text everywhere, with its leading
#' zeros. Several files count as one, and their columns pair by name.
#'
#' Where `fread()` would leave rows out, there is an error on all ranks that names the file and
#' line. Blank lines between rows are skipped, unless there is only one column or `fill` is set. A
#' title above the header is skipped as `fread()` skips it.
#'
#' Every rank must see every file. A rank reads its own bytes of a file, and the first hundred rows
#' or so. A file that is compressed by gzip, bzip2 or xz goes to one rank whole, which unpacks it in
#' [tempdir()].
#'
#' Some files cannot be cut, so one rank reads all of such a file and sends the others their rows.
#' That is so if it has backslashes or other stray quotes inside quoted fields; and with `nrows`,
#' `yaml`, `logical01`, or `POSIXct` in `colClasses` for times that are not ISO 8601.
#'
#' @param files A character vector: the paths of the files, in the order of their rows.
#' @param ... Named arguments for [data.table::fread()], other than its input. `nrows` and `skip`
#'   apply to each file.
#' @inheritParams comm_world
#' @return This rank's rows, as a data.table; with `data.table = FALSE`, as a data frame.
#' @seealso [write_rows()], and [repartition()] for equal numbers of rows.
#' @examples
#' file <- bcast(tempfile(fileext = ".csv"))
#' on_root(write.csv(iris, file, row.names = FALSE))
#' mine <- read_rows(file)
#' allreduce_by(mine$Sepal.Length, mine$Species, median)
#' @export
read_rows <- function(files, ..., comm = comm_world()) {
  collective("read_rows", comm, function(comm) {
    evaluate(files, ...)
    options <- agree(comm, value = read_options(list(...)))
    sizes <- agree(comm, c(list(files = files), options), file_sizes(files))
    changed <- files[is.na(common_values(sizes, comm))]
    check(length(changed) == 0L, "The ranks see different sizes of the file '", changed[1L], "'.")
    # These apply to the pooled rows, and not to a chunk.
    is_later <- names(options) %in% c("key", "index", "data.table", "col.names", "stringsAsFactors")
    read <- with_memory_file(function(scratch) {
      reader <- list2env(list(
        options = with_threads(options[!is_later], comm),
        scratch = scratch,
        unpacked = tempfile()
      ))
      on.exit(unlink(reader$unpacked))
      read_files(path.expand(files), sizes, reader, comm)
    })
    finish_table(read, options[is_later], comm)
  })
}

read_options <- function(options) {
  loadNamespace("data.table")
  options <- full_options(options, data.table::fread, c("input", "file", "text", "cmd"))
  check(
    is_flag(options$stringsAsFactors %||% FALSE),
    "`stringsAsFactors` must be TRUE or FALSE. To choose columns, use `colClasses`."
  )
  options
}

file_sizes <- function(files) {
  check(
    is.character(files) && length(files) > 0L && !anyNA(files),
    "`files` must be one or more paths."
  )
  is_readable <- utils::file_test("-f", files) & file.access(files, 4L) == 0L
  check(all(is_readable), "Cannot read the file '", files[!is_readable][1L], "'.")
  file.size(files)
}

# A list of this rank's `columns`, their `names`, a pooled sample of each in `samples`, and whether
# to `even_out` the shards. NULL if all files are empty.
read_files <- function(files, sizes, reader, comm) {
  division <- divide_files(sizes, comm)
  own <- which(division$rank == comm_rank(comm))
  own_files <- unique(division$file[own])
  layouts <- vector("list", length(files))
  layouts[own_files] <- together(lapply(files[own_files], lay_out_file, reader), comm)
  division$quoting <- quoting_at_ends(division, own, layouts, comm)
  read <- read_own_chunks(division, own, layouts, reader, comm)
  if (length(read$samples) == 0L) {
    return(NULL)
  }
  pooled <- pool_columns(read$samples, files[read$file_of_sample])
  columns <- together(join_chunks(read$tables, read$chunks, pooled, reader), comm)
  names <- allgather(lapply(utils::head(read$tables, 1L), names), comm = comm)[[1L]]
  has_packed <- allreduce(any(unlist(field_of(layouts, "is_packed"))), "any", comm = comm)
  # The first rank gets all of a file's top, which may be most of a small file.
  is_lopsided <- sum(sizes) < 2^20 || any(read$is_whole[division$file[duplicated(division$file)]])
  list(columns = columns, names = names, samples = pooled, even_out = is_lopsided && !has_packed)
}

# A list of this rank's `chunks` and the `tables` read from them; the `samples` of all ranks' tables
# and the `file_of_sample`; and whether each file `is_whole`, that is, was read as one chunk.
read_own_chunks <- function(division, own, layouts, reader, comm) {
  is_whole <- seq_along(layouts) %in% division$file[division$quoting == irregular]
  read <- function(chunk) if (!is.null(chunk)) read_chunk(chunk, reader)
  repeat {
    chunks <- agree(comm, value = lapply(own, cut_chunk, division, layouts, is_whole))
    tables <- together(lapply(chunks, read), comm)
    samples <- allgather(lapply(tables, samples_read), comm = comm)
    file_of_sample <- division$file[lengths(samples) > 0L]
    samples <- samples[lengths(samples) > 0L]
    # fread() judges the header, and with `fill` the columns, by rows from all over its input. So if
    # a file's chunks come out with different columns, only reading it whole gives fread()'s answer.
    names <- lapply(samples, names)
    is_like_first <- as.logical(Map(identical, names, names[match(file_of_sample, file_of_sample)]))
    if (all(is_like_first)) {
      break
    }
    is_whole[file_of_sample[!is_like_first]] <- TRUE
  }
  list(
    chunks = chunks[lengths(tables) > 0L],
    tables = tables[lengths(tables) > 0L],
    samples = samples,
    file_of_sample = file_of_sample,
    is_whole = is_whole
  )
}

# The columns of this rank's tables end to end, less the rows that were copied from a file's top.
join_chunks <- function(tables, chunks, pooled, reader) {
  if (length(tables) == 0L) {
    return(NULL)
  }
  copied <- vapply(tables, attr, 0L, "copied_rows")
  tables <- Map(with_classes, tables, chunks, list(pooled), list(reader))
  if (identical(copied, 0L)) {
    return(tables[[1L]])
  }
  lapply(seq_along(pooled), function(i) .Call(C_join_tails, field_of(tables, i), copied))
}

# As in fread(), the levels are in the order of their bytes.
as_sorted_factor <- function(x, comm) {
  levels <- unique(allgather(unique(x), comm = comm))
  factor(x, levels[order(comparable(levels), na.last = NA, method = "radix")])
}

as_data_table <- function(columns, names) {
  renew_table(`class<-`(frame_of(`names<-`(columns, names)), c("data.table", "data.frame")))
}

# Makes the result from what read_files() gives, with the options that apply to the pooled rows.
finish_table <- function(read, options, comm) {
  rows <- data.table::data.table()
  if (!is.null(read)) {
    shard <- as_shard(if (!is.null(read$columns)) as_data_table(read$columns, read$names), comm)
    columns <- as.list(if (read$even_out) even_out(shard, comm) else shard$x)
    is_factor <- vapply(read$samples, class_read, "") %in%
      c("factor", if (isTRUE(options$stringsAsFactors)) "character")
    columns[is_factor] <- lapply(columns[is_factor], as_sorted_factor, comm)
    rows <- as_data_table(columns, read$names)
  }
  if (!is.null(options$col.names)) {
    agree(comm, value = as_bad_argument(data.table::setnames(rows, options$col.names)))
  }
  if (!is.null(options$key)) {
    rows <- sort_by_key(rows, options$key, comm)
  }
  if (!is.null(options$index)) {
    data.table::setindexv(
      rows,
      lapply(as.list(options$index), function(x) unlist(strsplit(x, ",", fixed = TRUE)))
    )
  }
  if (options$data.table %||% getOption("datatable.fread.datatable", TRUE)) {
    rows
  } else {
    data.table::setDF(rows)[]
  }
}

sort_by_key <- function(rows, key, comm) {
  if (length(key) == 1L) {
    key <- strsplit(key, ",", fixed = TRUE)[[1L]]
  }
  check(all(key %in% names(rows)), "`key` must name columns.")
  # data.table puts NA first.
  by <- unlist(lapply(as.list(rows)[key], function(x) list(!is.na(x), x)), FALSE, FALSE)
  data.table::setkeyv(global_sort(rows, by, comm = comm), key)
}
