# A rank draws on a device that only records. Each page goes to the console when it is finished, or
# when a command that drew on it ends.

plots <- new.env(parent = emptyenv())

record_plots <- function() {
  grDevices::graphics.off()
  options(device = function(...) {
    grDevices::pdf(NULL, ...)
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
    # Another host's process may have the console's number, and R would then trust its addresses.
    send_report("plot", `attr<-`(page, "pid", -1L))
  }
}

# As opposed to a setting for the next page.
is_drawing <- function(step) {
  routine <- step[[2L]][[1L]]
  !is.list(routine) || !isTRUE(routine$name %in% c("C_par", "C_layout", "palette", "palette2"))
}

show_plot <- function(page) {
  # knitr takes the previous page in these.
  for (hook in getHook("before.grid.newpage")) {
    match.fun(hook)()
  }
  suppressPackageStartupMessages(grDevices::replayPlot(page, reloadPkgs = TRUE))
}
