# The one writer of a folder. It holds a lock that ends with its process, so it can remember the
# folder's versions instead of reading them all at each checkpoint.

writers <- new.env(parent = emptyenv())

most_locks <- 64L

# Versions that resume() has found damaged, which therefore do not count toward `keep`.
damaged_versions <- new.env(parent = emptyenv())

# Locks the "versions" or the "tasks" of a folder. Returns `held`, this process's earlier lock, if
# that is still good.
lock_folder <- function(dir, kind, held = NA_integer_) {
  lock <- .Call(C_lock_file, file.path(dir, paste0(".tutti-", kind, "-lock")), held)
  check(
    !is.na(lock),
    "Another job, or another part of this one, is writing to '",
    dir,
    "'. Give each writer a folder of its own."
  )
  lock
}

# Makes this process the writer of `dir`, and returns what it remembers of the folder.
claim_versions <- function(dir, comm) {
  dir <- make_folder(dir)
  writer <- writers[[dir]] %||% list2env(list(dir = dir, lock = NA_integer_), parent = emptyenv())
  held <- writer$lock
  # If lock_folder() fails, it has closed the old lock.
  writer$lock <- NA_integer_
  writer$lock <- lock_folder(dir, "versions", held)
  writer$comm <- comm
  writer$claimed <- clock()
  writers[[dir]] <- writer
  # Each lock takes a file descriptor.
  if (length(writers) > most_locks) {
    release_folders(names(which.min(unlist(eapply(writers, `[[`, "claimed", all.names = TRUE)))))
  }
  if (!identical(held, writer$lock) || !is_current(writer)) {
    scan_versions(writer)
  }
  writer
}

release_folders <- function(dirs) {
  for (dir in dirs) {
    .Call(C_close_file, writers[[dir]]$lock)
  }
  rm(list = as.character(dirs), envir = writers)
}

release_folders_of <- function(comm) {
  release_folders(names(Filter(function(writer) identical(writer$comm, comm), as.list(writers))))
}

note_damaged <- function(version) {
  damaged_versions[[version]] <- TRUE
  writer <- writers[[dirname(version)]]
  if (!is.null(writer)) writer$newest <- NULL
}

version_path <- function(dir, number) file.path(dir, sprintf("tutti-version-%09d", number))

# Whether the newest version on disk is still the one that the writer remembers.
is_current <- function(writer) {
  !is.null(writer$newest) &&
    identical(dir.exists(version_path(writer$dir, writer$newest + 0:1)), c(TRUE, FALSE))
}

# Lists the versions that may be pruned, oldest first, and notes which count toward `keep`. One of a
# later format is left alone, or is an error if it is the newest.
scan_versions <- function(writer) {
  writer$newest <- NULL
  versions <- rev(list_versions(writer$dir))
  is_whole <- vapply(
    seq_along(versions),
    function(i) {
      tryCatch(
        is.null(catch_damage(read_manifest(versions[[i]]))$damage),
        tutti_bad_argument = function(newer) if (i < length(versions)) NA else stop(newer)
      )
    },
    NA
  )
  remove_abandoned_drafts(writer$dir)
  writer$versions <- versions[!is.na(is_whole)]
  writer$counts <- is_whole[!is.na(is_whole)] & !writer$versions %in% names(damaged_versions)
  writer$newest <- max(0L, version_number(version_folders(writer$dir)))
}

start_draft <- function(writer) {
  draft <- draft_path(writer$dir)
  or_stop(dir.create(draft))
  draft
}

commit_draft <- function(writer, draft, checksums, streams) {
  write_manifest(draft, checksums, streams)
  version <- writer$newest + 1L
  path <- version_path(writer$dir, version)
  # Renaming onto a folder that has files fails, so no version is ever written over.
  or_stop(file.rename(draft, path))
  sync_folder(writer$dir)
  writer$versions <- c(writer$versions, path)
  writer$counts <- c(writer$counts, TRUE)
  writer$newest <- version
}

prune <- function(writer, keep) {
  counting <- which(writer$counts)
  if (length(counting) >= keep) {
    is_old <- seq_along(writer$versions) < counting[[length(counting) - keep + 1L]]
    lapply(writer$versions[is_old], remove_own_files)
    writer$versions <- writer$versions[!is_old]
    writer$counts <- writer$counts[!is_old]
  }
}
