# A rank draws on a device that only records. Each page goes to the console when it is finished, or
# when a command that drew on it ends.

plots <- new.env(parent = emptyenv())

record_plots <- function() {
  grDevices::graphics.off()
  options(device = function(...) {
    size <- server$settings$device$size %||% c(7, 7)
    grDevices::pdf(NULL, size[[1L]], size[[2L]])
    grDevices::dev.control("enable")
    plots$device <- grDevices::dev.cur()
    plots$page <- NULL
  })
  setHook("before.plot.new", function() if (is_recording() && graphics::par("page")) end_page())
  setHook("before.grid.newpage", function() if (is_recording()) end_page())
}

# The user may have closed that device, and opened a file under its number.
is_recording <- function() {
  identical(grDevices::dev.cur(), plots$device) &&
    is.null(attr(.Devices[[plots$device]], "filepath"))
}

# The console's device may well have the characters that the recording one lacks.
is_about_fonts <- function(warning) {
  is_recording() &&
    grepl("mbcsToSbcs|font (metrics|width) unknown", warning$message, useBytes = TRUE)
}

forget_page <- function() {
  if (is_recording()) {
    grDevices::dev.off()
  }
  plots$device <- plots$page <- NULL
}

end_page <- function() {
  send_page()
  plots$page <- NULL
}

send_page <- function() {
  if (is.null(plots$device) || !is_recording() || .Call(C_is_forked)) {
    return()
  }
  recorded <- grDevices::recordPlot()
  if (length(recorded[[1L]]) == 0L) {
    return()
  }
  # Empties the device's list, or every later command would copy it.
  grDevices::dev.control("enable")
  page <- plots$page %||% replace(recorded, 1L, list(NULL))
  page[1L] <- list(as.pairlist(c(page[[1L]], recorded[[1L]])))
  plots$page <- page
  if (any(vapply(recorded[[1L]], is_drawing, NA))) {
    # R trusts the addresses in a plot with its own process id, which a rank on another host may
    # have too.
    send_report("plot", `attr<-`(page, "pid", -1L))
  }
}

# Whether a recorded step draws, rather than sets up the next page.
is_drawing <- function(step) {
  routine <- step[[2L]][[1L]]
  !is.list(routine) || !isTRUE(routine$name %in% c("C_par", "C_layout", "palette", "palette2"))
}

show_plot <- function(page, link) {
  # knitr saves the previous page in these hooks.
  for (hook in getHook("before.grid.newpage")) {
    match.fun(hook)()
  }
  tryCatch(
    suppressPackageStartupMessages(grDevices::replayPlot(page, reloadPkgs = TRUE)),
    error = function(error) {
      warning("A rank's plot does not fit this device: ", conditionMessage(error), call. = FALSE)
    }
  )
  # Device numbers are reused, so this marks the device, with a setting that R keeps but never uses.
  if (grDevices::dev.cur() > 1L) {
    graphics::par(err = -1L)
  }
  link$has_plot <- TRUE
}

# The size of the console's device, and a count of those that have shown a rank's plot and are gone.
describe_device <- function(link) {
  is_open <- .Device != "null device"
  if (!is.null(link$has_plot) && !(is_open && graphics::par("err") == -1L)) {
    link$has_plot <- NULL
    link$devices_gone <- sum(link$devices_gone, 1L)
  }
  list(size = if (is_open) grDevices::dev.size(), gone = link$devices_gone)
}
