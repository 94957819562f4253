# Dealing out the tasks of spmd_lapply(), and reporting how far they are.

clock <- function() unclass(Sys.time())

# `draw()` gives this rank's next position among `total`, or NA. `cancel()` ends every rank's draws.
# `mark()` raises a level that all ranks share, and gives what it was.
task_dealer <- function(total, comm) {
  size <- comm_size(comm)
  # A lone rank needs no counter, and a loop inside one of its tasks would reset it.
  is_near <- if (size > 1L) .Call(C_tickets_open, comm) else NA
  position <- if (is.na(is_near)) comm_rank(comm) + 1 - size else 0
  batch <- list(end = 0, size = 1, started = -Inf)
  draw_batch <- function() {
    wanted <- min(
      2 * batch$size,
      batch$size * 0.02 / (clock() - batch$started),
      (total - position) / (4 * size)
    )
    count <- max(1, floor(wanted))
    first <- .Call(C_tickets_draw, count, comm)
    batch <<- list(end = first + count, size = count, started = clock())
    first + 1
  }
  list(
    draw = function() {
      position <<- if (is.na(is_near)) {
        position + size
      } else if (is_near) {
        .Call(C_tickets_draw, 1, comm) + 1
      } else if (position < batch$end) {
        position + 1
      } else {
        draw_batch()
      }
      if (position <= total) position else NA
    },
    cancel = function() if (!is.na(is_near)) .Call(C_tickets_draw, total, comm),
    mark = if (!is.na(is_near)) function(level) .Call(C_tickets_mark, level, comm)
  )
}

# Returns a function to call with the number of tasks that this run has done. The root reports each
# tenth. While it is in a long task, another rank does, once the report is half a second late.
progress_reporter <- function(progress, total, todo, mark, is_root) {
  if (isFALSE(progress) || todo == 0L || !(is_root || is.function(mark))) {
    return(function(count) NULL)
  }
  started <- clock()
  seen <- floor(10 * (total - todo) / total)
  due <- 0
  takes_turn <- if (is_root) root_turns(mark) else late_turns(mark)
  function(count) {
    if (count < due) {
      return()
    }
    tenths <- floor(10 * (total - todo + count) / total)
    turn <- if (tenths > seen) takes_turn(tenths) else FALSE
    if (is.na(turn)) {
      return()
    }
    if (turn && count > 0 && (isTRUE(progress) || clock() - started >= 2)) {
      message(progress_line(total, todo, count, clock() - started))
    }
    seen <<- max(seen, tenths)
    due <<- ceiling((seen + 1) * total / 10) - (total - todo)
  }
}

# Each returns a function that tells whether this rank is the one to report so many tenths; NA if
# that is not known yet.
root_turns <- function(mark) function(tenths) is.null(mark) || mark(tenths) < tenths

late_turns <- function(mark) {
  awaited <- NULL
  function(tenths) {
    awaited <<- awaited %||% list(tenths = tenths, until = clock() + 0.5)
    if (clock() < awaited$until) {
      return(NA)
    }
    late <- awaited$tenths
    awaited <<- NULL
    mark(late) < late && (late == tenths || mark(tenths) < tenths)
  }
}

# A whole line, which reads as well in a log file as on a terminal.
progress_line <- function(total, todo, count, elapsed) {
  done <- total - todo + count
  tenths <- floor(10 * done / total)
  time <- if (done < total) {
    sprintf("about %.0f s left", elapsed * (todo - count) / count)
  } else {
    sprintf("done in %.0f s", elapsed)
  }
  bar <- paste0(strrep("##", tenths), strrep("  ", 10 - tenths))
  sprintf("[%s] %3.0f%%  %.0f of %.0f tasks, %s", bar, floor(100 * done / total), done, total, time)
}
