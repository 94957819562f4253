# The finished tasks of spmd_lapply(). Each file has its checksum in its name, and gets that name
# only once it is synced.

put_checked <- function(content, folder, kind) {
  draft <- draft_path(folder)
  on.exit(suppressWarnings(file.remove(draft)))
  checksum <- write_synced(content, draft)
  file <- sprintf("%s-%s.tutti", kind, checksum)
  or_stop(file.rename(draft, file.path(folder, file)))
  sync_folder(folder)
  file
}

checked_files <- function(folder, kind) {
  list.files(folder, sprintf("^%s-[0-9]+-[0-9a-f]{64}\\.tutti$", kind))
}

get_checked <- function(file, folder) {
  catch_damage(read_checked(folder, file, gsub("^[a-z]+-|\\.tutti$", "", file)))
}

tasks_format <- 2L

# new_loop() has made a list of an expression only if that had source references, which must not
# change the fingerprint.
fingerprint_tasks <- function(x) fingerprint(if (is.expression(x)) as.list(x) else x, "locals")

# Fingerprints what a loop's results depend on. That may force promises that draw random numbers,
# which would put the root's stream ahead of the other ranks'.
fingerprint_inputs <- function(x, f, dots) {
  keeping_generator(list(
    x = fingerprint_tasks(x),
    code = fingerprint(f, "variables"),
    dots = fingerprint(dots, "variables")
  ))
}

# Refuses a folder that belongs to another loop. Adds to `loop` its `folder` and the `earlier`
# chunks of results, and with `any_seed` the seed that those had. `inputs` are the fingerprints.
open_task_store <- function(folder, loop, inputs, any_seed, reuse) {
  loop$folder <- folder
  remove_abandoned_drafts(folder)
  refuse <- function(...) stop_bad_argument(paste0(..., " Use another `.checkpoint` folder."))
  own <- c(list(format = tasks_format), loop[c("seed", "kinds")], inputs)
  files <- checked_files(folder, "tasks")
  chunks <- lapply(checked_files(folder, "results"), get_checked, folder)
  if (length(files) == 0L && length(chunks) > 0L) {
    refuse("'", folder, "' holds results, but no record of their tasks.")
  }
  records <- lapply(files, read_record, folder, own)
  if (any_seed && length(records) > 0L) {
    own$seed <- loop$seed <- records[[1L]]$seed
  }
  for (record in records) {
    if (!is.null(record$damage)) {
      refuse(record$damage)
    }
    differs <- function(name) !identical(record[[name]], own[[name]])
    if (differs("x")) {
      refuse("'", folder, "' holds the results of another `X`.")
    }
    if (differs("seed")) {
      refuse("'", folder, "' holds the results of `.seed = ", record$seed, "`.")
    }
    if (differs("kinds")) {
      refuse("'", folder, "' holds the results of another RNGkind(): ", toString(record$kinds), ".")
    }
    changed <- c("another `FUN`, or other values of its variables", "other arguments in `...`")[c(
      differs("code"),
      differs("dots")
    )]
    check(
      length(changed) == 0L || reuse || length(chunks) == 0L,
      sprintf("'%s' holds the results of %s. ", folder, paste(changed, collapse = " and ")),
      "If they still hold, pass `.reuse = TRUE`; otherwise use another `.checkpoint` folder."
    )
  }
  if (length(records) != 1L || !identical(records[[1L]], own)) {
    current <- put_checked(own, folder, "tasks")
    or_stop(file.remove(file.path(folder, setdiff(files, current))))
  }
  for (damage in unlist(field_of(chunks, "damage"))) {
    message(damage, " Its tasks will run again.")
  }
  loop$earlier <- chunks
  loop
}

read_record <- function(file, folder, own) {
  record <- get_checked(file, folder)
  require_known_format(record$format, folder, tasks_format)
  if (identical(record$format, 1L)) {
    # Format 1 has `X` itself, and says nothing of the rest.
    record$x <- fingerprint_tasks(record$x)
    record <- c(record, own[c("kinds", "code", "dots")])
  }
  record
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
