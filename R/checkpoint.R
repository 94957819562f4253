#' Save and resume a job's state
#'
#' `checkpoint()` saves every rank's `state` and random stream as one new version in `dir`, which
#' all ranks must see. A version is whole or invisible: every file is synced before one rename
#' commits them. If any rank cannot write, all get an error, and the earlier versions stay as they
#' were.
#'
#' The Box-Muller generator holds a spare number that cannot be saved, so `checkpoint()` drops it.
#'
#' `resume()` reads the newest whole version. If a file of it is damaged, a message names the file
#' and the version before it is used. If every version is damaged, that is an error.
#'
#' A job with another number of ranks can resume if two or more ranks saved the version, all with
#' the same state. Differing states, or that of a lone rank, are a `tutti_mismatch`; read those with
#' `all = TRUE` and divide them again. Ranks beyond the old number keep their current random stream,
#' unless all the old ranks had the same one.
#'
#' A folder has one writer: the first rank of `comm`, until its process ends, `comm` is freed, or it
#' has written to 64 other folders. Meanwhile `checkpoint()` is refused to another job, and to a
#' communicator with another first rank. That takes a file system with locks.
#'
#' `vignette("reliability")` describes the format.
#'
#' @param state What this rank needs to go on: any object that [saveRDS()] can save.
#' @param dir A string: the folder. It is created if need be, and may hold other files.
#' @param keep A whole number, 1 or more, or `Inf`: how many versions to keep.
#' @param init An expression for the first state. It is evaluated only if there is no version.
#' @param all A logical: whether to return every old rank's state, as a list. `init` is still
#'   returned as it is.
#' @inheritParams comm_world
#' @return `checkpoint()` returns the new version's number, invisibly. `resume()` returns this
#'   rank's state, or `init`. `checkpoint_version()` returns the newest whole version's number, or
#'   0; it reads that version to check it, and is not a collective.
#' @examples
#' dir <- bcast(tempfile())
#' state <- resume(dir, init = list(step = 0, total = 0))
#' while (state$step < 3) {
#'   state <- list(step = state$step + 1, total = state$total + allreduce(runif(1)))
#'   checkpoint(state, dir)
#' }
#' checkpoint_version(dir)
#' @export
checkpoint <- function(state, dir, keep = 2, comm = comm_world()) {
  invisible(collective("checkpoint", comm, function(steps) {
    evaluate(state, dir, keep)
    agree(steps, list(dir = as_folder(dir), keep = as_keep(keep)))
    writer <- NULL
    draft <- on_root(start_draft(writer <- claim_versions(dir, comm)), comm = steps)
    on.exit(if (is_root(comm)) remove_own_files(draft))
    path <- file.path(draft, state_file(comm_rank(comm)))
    own <- list(checksum = together(write_synced(state, path), steps), stream = random_state())
    # The spare cannot be saved, and this run must draw what a resumed one would.
    drop_spare_normal(own$stream)
    saved <- gather_to(own, 0, "list", steps)
    on_root(comm = steps, {
      checksums <- unlist(field_of(saved, "checksum"))
      version <- commit_draft(writer, draft, checksums, field_of(saved, "stream"))
      prune(writer, keep)
      version
    })
  }))
}

as_folder <- function(dir, name = "dir") {
  check(is_string(dir), "`", name, "` must be the path of a folder.")
  dir
}

as_keep <- function(keep) {
  check(
    is_number(keep) && keep >= 1 && keep == trunc(keep),
    "`keep` must be a whole number, 1 or more."
  )
  as.double(keep)
}

#' @rdname checkpoint
#' @export
resume <- function(dir, init, all = FALSE, comm = comm_world()) {
  collective("resume", comm, function(comm) resume_newest(dir, init, all, comm))
}

resume_newest <- function(dir, init, all, comm) {
  evaluate(dir, all)
  agree(
    comm,
    list(dir = as_folder(dir), all = all),
    check(is_flag(all), "`all` must be TRUE or FALSE.")
  )
  tried <- character()
  repeat {
    # Listed anew each time, as another job may be adding and pruning versions.
    version <- on_root(Find(function(path) !path %in% tried, list_versions(dir)), comm = comm)
    if (is.null(version)) {
      break
    }
    tried <- c(tried, version)
    loaded <- load_version(version, all, comm)
    if (is.null(loaded$damage)) {
      if (!is.null(loaded$stream)) {
        set_random_state(loaded$stream)
      }
      return(loaded$state)
    }
    note_damaged(version)
    if (is_root(comm)) message(loaded$damage, " Trying the version before it.")
  }
  if (length(tried) > 0L) {
    stop_bad_argument(sprintf(
      "Every checkpoint in '%s' is damaged. To start afresh, move the folder away.",
      dir
    ))
  }
  init
}

# Returns this rank's list(state, stream), or on all ranks list(damage).
load_version <- function(version, all, comm) {
  assignments <- NULL
  dealt <- on_root(
    comm = comm,
    catch_damage({
      assignments <- deal_version(version, comm)
      NULL
    })
  )
  if (!is.null(dealt$damage)) {
    return(dealt)
  }
  assigned <- scatter_from(assignments, 0L, "list", comm)
  read <- function(file) read_checked(version, file, assigned$checksums[[file]])
  own <- together(catch_damage(list(states = lapply(names(assigned$checksums), read))), comm)
  damage <- allgather(own$damage, comm = comm)
  if (!is.null(damage)) {
    return(list(damage = paste(damage, collapse = " ")))
  }
  state <- if (all) {
    allgather(own$states, comm = comm)
  } else if (assigned$old_size == comm_size(comm)) {
    own$states[[1L]]
  } else {
    common_state(own$states, assigned$old_size, comm)
  }
  list(state = state, stream = assigned$stream)
}

# For each rank: the files that it reads, with their checksums, and its random stream.
deal_version <- function(version, comm) {
  checksums <- read_manifest(version)$checksums
  streams <- read_checked(version, streams_file, checksums[[streams_file]])
  old_size <- length(streams)
  common <- if (old_size > 1L && length(unique(streams)) == 1L) streams[[1L]]
  lapply(seq_len(comm_size(comm)) - 1L, function(rank) {
    list(
      old_size = old_size,
      checksums = checksums[local_indices(old_size, rank, comm) + 1L],
      stream = if (rank < old_size) streams[[rank + 1L]] else common
    )
  })
}

# For a job with another number of ranks: the one state that all the old ranks had.
common_state <- function(states, old_size, comm) {
  first <- bcast(states[1L], comm = comm)[[1L]]
  # Environments that were read from different files are never identical.
  is_same <- function(state) {
    identical(state, first) || identical(serialize(state, NULL), serialize(first, NULL))
  }
  # A lone rank's state may hold all the data, which every rank would then count again.
  if (old_size == 1L || !allreduce(all(vapply(states, is_same, NA)), "all", comm = comm)) {
    stop_tutti(
      "tutti_mismatch",
      paste0(
        if (old_size == 1L) {
          "The checkpoint holds the state of "
        } else {
          "The checkpoint holds differing states of "
        },
        count_of(old_size, "rank"),
        ", but this job has ",
        comm_size(comm),
        ".\nRun it with ",
        old_size,
        ", or use `all = TRUE` to get all of the states."
      ),
      seq_len(comm_size(comm)) - 1L
    )
  }
  first
}

#' @rdname checkpoint
#' @export
checkpoint_version <- function(dir) {
  for (version in list_versions(as_folder(dir))) {
    checked <- catch_damage({
      checksums <- read_manifest(version)$checksums
      for (file in names(checksums)) {
        verify_file(file.path(version, file), checksums[[file]])
      }
    })
    if (is.null(checked$damage)) {
      return(version_number(version))
    }
  }
  0L
}
