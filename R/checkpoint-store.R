# The folders and files of checkpoints. The reliability vignette documents the format.

checkpoint_format <- 1L
manifest_file <- "manifest.tutti"
streams_file <- "streams.tutti"
state_file <- function(rank) sprintf("rank-%d.tutti", rank)

write_synced <- function(content, path, as_is = FALSE) .Call(C_write_synced, content, as_is, path)

sync_folder <- function(path) .Call(C_sync_folder, path)

make_folder <- function(dir) {
  if (!dir.exists(dir)) {
    check(!utils::file_test("-f", dir), "'", dir, "' is a file, not a folder.")
    # Another job may be making it too.
    tryCatch(or_stop(dir.create(dir, recursive = TRUE)), error = function(error) {
      if (!dir.exists(dir)) stop(error)
    })
    sync_folder(dirname(normalizePath(dir)))
  }
  normalizePath(dir)
}

# The name holds the writer's place and process id, so that a later writer can tell if it has died.
draft_path <- function(dir) {
  tempfile(sprintf("tutti-draft-%s-%d-", .Call(C_process_space), Sys.getpid()), dir)
}

version_number <- function(path) as.integer(sub(".*-", "", basename(path)))

version_folders <- function(dir) {
  paths <- list.files(
    normalizePath(dir, mustWork = FALSE),
    "^tutti-version-[0-9]{9}$",
    full.names = TRUE
  )
  paths[order(version_number(paths), decreasing = TRUE)]
}

# Newest first. A folder that pruning has emptied of tutti's files is no version.
list_versions <- function(dir) {
  check(
    !file.exists(dir) || (dir.exists(dir) && file.access(dir, 5L) == 0L),
    "'",
    dir,
    "' is not a folder that can be read."
  )
  Filter(function(path) length(own_files(path)) > 0L, version_folders(dir))
}

write_manifest <- function(draft, checksums, streams) {
  files <- version_files(length(checksums))
  checksums <- c(write_synced(streams, file.path(draft, streams_file)), checksums)
  lines <- c(paste("tutti checkpoint format", checkpoint_format), paste(files, checksums))
  write_synced(manifest_bytes(lines), file.path(draft, manifest_file), as_is = TRUE)
  sync_folder(draft)
}

# The lines, and a last one with their checksum.
manifest_bytes <- function(lines) {
  body <- paste0(lines, "\n", collapse = "")
  charToRaw(paste0(body, "end ", .Call(C_checksum, charToRaw(body)), "\n"))
}

version_files <- function(size) c(streams_file, state_file(seq_len(size) - 1L))

require_known_format <- function(format, path, newest = checkpoint_format) {
  check(
    !isTRUE(format > newest),
    "'",
    path,
    "' has checkpoint format ",
    format,
    ", but this version of tutti reads only up to ",
    newest,
    ". Upgrade tutti."
  )
}

read_manifest <- function(version) {
  path <- file.path(version, manifest_file)
  # A damaged file may have any size. The limit holds the manifest of a million ranks.
  parse_manifest(reading(path, readBin(path, "raw", min(file.size(path), 2^27))), path)
}

# Evaluates `expr`, which reads `path`. A missing file counts as damage. Any other failure, such as
# a lack of permission, is an error, as the checkpoint may be sound.
reading <- function(path, expr) {
  tryCatch(or_stop(expr), error = function(error) {
    if (file.exists(path) || (dir.exists(dirname(path)) && file.access(dirname(path), 1L) != 0L)) {
      stop_file_failure(sprintf("Cannot read '%s': %s", path, conditionMessage(error)))
    }
    stop_damaged(path, "missing")
  })
}

parse_manifest <- function(bytes, path) {
  is_text <- bytes == as.raw(10L) | (bytes >= as.raw(32L) & bytes < as.raw(127L))
  lines <- strsplit(rawToChar(bytes[cumsum(!is_text) == 0L]), "\n", fixed = TRUE)[[1L]]
  if (!isTRUE(grepl("^tutti checkpoint format [1-9][0-9]{0,8}$", lines[1L]))) {
    stop_damaged(path)
  }
  require_known_format(as.integer(sub(".* ", "", lines[[1L]])), path)
  entries <- lines[-c(1L, length(lines))]
  files <- version_files(max(length(entries) - 1L, 1L))
  is_whole <- identical(bytes, manifest_bytes(lines[-length(lines)]))
  if (!is_whole || !identical(sub(" .*", "", entries), files)) {
    stop_damaged(path)
  }
  list(checksums = `names<-`(sub(".* ", "", entries), files))
}

verify_file <- function(path, checksum) {
  if (reading(path, .Call(C_checksum, path)) != checksum) stop_damaged(path)
}

read_checked <- function(folder, file, checksum) {
  path <- file.path(folder, file)
  verify_file(path, checksum)
  connection <- reading(path, file(path, "rb", raw = TRUE))
  on.exit(close(connection))
  .Call(C_revive, unserialize(connection))
}

own_files <- function(folder) {
  list.files(folder, "^(manifest|streams|rank-[0-9]+)\\.tutti$", full.names = TRUE)
}

# Also removes the folder, if that empties it. unlink() would expand wildcards in the path.
remove_own_files <- function(folder) suppressWarnings(file.remove(c(own_files(folder), folder)))

# A draft from this host or container is abandoned if its process has died. Any draft is abandoned
# after a day without change.
remove_abandoned_drafts <- function(dir) {
  pattern <- "^tutti-draft-(.+)-([0-9]+)-[0-9a-f]+$"
  for (draft in list.files(dir, pattern, full.names = TRUE)) {
    is_here <- sub(pattern, "\\1", basename(draft)) == .Call(C_process_space)
    is_dead <- is_here && !tools::pskill(as.integer(sub(pattern, "\\2", basename(draft))), 0L)
    idle <- difftime(Sys.time(), max(file.mtime(c(draft, own_files(draft)))), units = "days")
    # Renamed first, so that a writer that is still alive cannot commit a half-removed draft.
    doomed <- draft_path(dir)
    if ((is_dead || isTRUE(idle > 1)) && suppressWarnings(file.rename(draft, doomed))) {
      remove_own_files(doomed)
    }
  }
}
