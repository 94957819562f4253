#' Read a share of the rows of delimited files
#'
#' The files' bytes are divided evenly among the ranks, at the ends of records, and
#' [data.table::fread()] parses each rank's part. Gathered, the result is `fread()` of the whole: a
#' column has one type on all ranks, and one that is text anywhere is read as text everywhere, with
#' its leading zeros. Several files count as one, and their columns pair by name.
#'
#' Where `fread()` would leave rows out, there is an error on all ranks that names the file and
#' line. Blank lines between rows are skipped, unless there is only one column or `fill` is set. A
#' title above the header is skipped as `fread()` skips it.
#'
#' Every rank must see every file. Each reads a file's first hundred rows or so, and its own part. A
#' file that is compressed by gzip, bzip2 or xz goes to one rank whole. One rank also reads, and
#' then shares out, a file with backslashes or other stray quotes inside quoted fields; and any with
#' `nrows` (which counts for each file), `yaml`, `logical01`, or `POSIXct` in `colClasses` for times
#' that are not ISO 8601.
#'
#' @param files A character vector of paths.
#' @param ... Named arguments for [data.table::fread()].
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
    options <- NULL
    sizes <- agree(
      comm,
      c(list(files = files), options <- read_options(list(...))),
      file_sizes(files)
    )
    extremes <- allreduce(list(sizes, -sizes), "max", comm = comm)
    changed <- files[extremes[[1L]] != -extremes[[2L]]]
    check(length(changed) == 0L, "The ranks see different sizes of the file '", changed[1L], "'.")
    is_later <- names(options) %in% c("key", "index", "data.table", "col.names", "stringsAsFactors")
    read <- with_memory_file(function(scratch) {
      reader <- list(scratch = scratch, options = with_threads(options[!is_later], comm))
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

# A list of this rank's `columns`, their pooled `samples`, and whether the shares are `uneven`.
read_files <- function(files, sizes, reader, comm) {
  pieces <- plan_pieces(sizes, comm)
  own <- which(pieces$rank == comm_rank(comm))
  wanted <- unique(pieces$file[own])
  layouts <- vector("list", length(files))
  layouts[wanted] <- together(lapply(files[wanted], lay_out_file, reader), comm)
  pieces$quoting <- quoting_at_ends(pieces, own, layouts, comm)
  is_whole <- seq_along(files) %in% pieces$file[pieces$quoting == irregular]
  repeat {
    cut <- agree(comm, value = lapply(own, cut_piece, pieces, layouts, is_whole))
    tables <- together(
      lapply(cut, function(piece) if (!is.null(piece)) read_piece(piece, reader)),
      comm
    )
    samples <- allgather(lapply(tables, samples_read), comm = comm)
    file_of <- pieces$file[lengths(samples) > 0L]
    samples <- samples[lengths(samples) > 0L]
    # fread() judges the header, and with `fill` the columns, by samples from the whole.
    is_steady <- mapply(
      identical,
      lapply(samples, names),
      lapply(samples, names)[match(file_of, file_of)]
    )
    if (all(unlist(is_steady))) {
      break
    }
    is_whole[file_of[!is_steady]] <- TRUE
  }
  if (length(samples) == 0L) {
    return(NULL)
  }
  pooled <- pool_columns(samples, files[file_of])
  has_rows <- lengths(tables) > 0L
  columns <- together(comm = comm, {
    cast <- Map(with_classes, tables[has_rows], cut[has_rows], list(pooled), list(reader))
    join_tables(cast, vapply(tables[has_rows], attr, 0L, "repeated"))
  })
  is_packed <- allreduce(any(unlist(field_of(layouts, "is_packed"))), "any", comm = comm)
  names <- allgather(if (any(has_rows)) list(names(tables[has_rows][[1L]])), comm = comm)[[1L]]
  uneven <- !is_packed && (sum(sizes) < 2^20 || any(is_whole[pieces$file[duplicated(pieces$file)]]))
  list(columns = columns, names = names, samples = pooled, uneven = uneven)
}

join_tables <- function(tables, repeated) {
  if (identical(repeated, 0L)) {
    tables[[1L]]
  } else if (length(tables) > 0L) {
    lapply(seq_along(tables[[1L]]), function(i) .Call(C_join_tails, field_of(tables, i), repeated))
  }
}

# As fread() makes it: with levels in the order of their bytes.
as_sorted_factor <- function(x, comm) {
  levels <- unique(allgather(unique(x), comm = comm))
  factor(x, levels[order(comparable(levels), na.last = NA, method = "radix")])
}

as_data_table <- function(columns, names) {
  renew_table(`class<-`(frame_of(`names<-`(columns, names)), c("data.table", "data.frame")))
}

finish_table <- function(read, options, comm) {
  rows <- data.table::data.table()
  if (!is.null(read)) {
    shard <- as_shard(if (!is.null(read$columns)) as_data_table(read$columns, read$names), comm)
    columns <- as.list(if (read$uneven) even_out(shard, comm) else shard$x)
    is_factor <- vapply(read$samples, class_read, "") %in%
      c("factor", if (isTRUE(options$stringsAsFactors)) "character")
    columns[is_factor] <- lapply(columns[is_factor], as_sorted_factor, comm)
    rows <- as_data_table(columns, read$names)
  }
  if (!is.null(options$col.names)) {
    agree(comm, value = as_bad_argument(data.table::setnames(rows, options$col.names)))
  }
  if (!is.null(options$key)) {
    key <- if (length(options$key) == 1L) {
      strsplit(options$key, ",", fixed = TRUE)[[1L]]
    } else {
      options$key
    }
    check(all(key %in% names(rows)), "`key` must name columns.")
    # data.table puts NA first.
    by <- unlist(lapply(as.list(rows)[key], function(x) list(!is.na(x), x)), FALSE, FALSE)
    rows <- data.table::setkeyv(global_sort(rows, by, comm = comm), key)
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
