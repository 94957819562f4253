# The finished tasks of spmd_lapply(). Each file has its checksum in its name, and gets that name
# only once it is synced.

put_checked <- function(content, folder, kind) {
  draft <- draft_path(folder)
  on.exit(suppressWarnings(file.remove(draft)))
  checksum <- write_synced(content, draft)
  or_stop(file.rename(draft, file.path(folder, sprintf("%s-%s.tutti", kind, checksum))))
  sync_folder(folder)
}

checked_files <- function(folder, kind) {
  list.files(folder, sprintf("^%s-[0-9]+-[0-9a-f]{64}\\.tutti$", kind))
}

get_checked <- function(file, folder) {
  catch_damage(read_checked(folder, file, gsub("^[a-z]+-|\\.tutti$", "", file)))
}

# Adds to the plan its `folder`, the `earlier` batches of results, and the seed that those used.
open_task_store <- function(folder, plan, any_seed) {
  plan$folder <- folder <- make_folder(folder)
  remove_abandoned_drafts(folder)
  if (length(checked_files(folder, "(tasks|results)")) == 0L) {
    put_checked(list(format = checkpoint_format, x = plan$x, seed = plan$seed), folder, "tasks")
  }
  # Two jobs may have started at once, so every record of the tasks must fit this job.
  records <- lapply(checked_files(folder, "tasks"), get_checked, folder)
  refuse <- function(...) stop_bad_argument(paste0(..., " Use another `.checkpoint` folder."))
  if (length(records) == 0L) {
    refuse("'", folder, "' holds results, but no record of their tasks.")
  }
  if (any_seed) {
    plan$seed <- records[[1L]]$seed
  }
  for (record in records) {
    if (!is.null(record$damage)) {
      refuse(record$damage)
    }
    require_known_format(record$format, folder)
    if (!same_tasks(record$x, plan$x)) {
      refuse("'", folder, "' holds the results of another `X`.")
    }
    if (record$seed != plan$seed) {
      refuse("'", folder, "' holds the results of `.seed = ", record$seed, "`.")
    }
  }
  batches <- lapply(checked_files(folder, "results"), get_checked, folder)
  for (damage in unlist(field_of(batches, "damage"))) {
    message(damage, " Its tasks will run again.")
  }
  plan$earlier <- batches
  plan
}

# Formulas and functions that were read back have other environments.
same_tasks <- function(a, b) {
  identical(a, b) || isTRUE(all.equal(a, b, tolerance = 0, check.environment = FALSE))
}

# Returns a function to call with all of this rank's results after each task. It saves the new ones,
# unless tasks are so short that saving would take more than a fifth of the time.
task_saver <- function(folder) {
  saved <- 0L
  due <- 0
  function(indices, values, now = FALSE) {
    if (is.null(folder) || length(indices) == saved || (!now && clock() < due)) {
      return()
    }
    started <- clock()
    fresh <- (saved + 1L):length(indices)
    put_checked(list(indices = indices[fresh], values = values[fresh]), folder, "results")
    saved <<- length(indices)
    due <<- clock() + 4 * (clock() - started)
  }
}
