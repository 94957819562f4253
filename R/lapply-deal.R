# Dealing out the tasks of spmd_lapply(), and reporting how far they are.

clock <- function() unclass(Sys.time())

# Deals out the positions 1 to `total`, from a counter on the root. Returns three functions:
#
# - draw() gives this rank's next position, or NA when none is left.
# - cancel() ends every rank's draws.
# - mark(level) raises a second counter to `level`, and gives its old value.
#
# Without a counter, the ranks take positions in turn, and `mark` is NULL.
task_dealer <- function(total, comm) {
  size <- comm_size(comm)
  # A lone rank needs no counter, and a loop inside one of its tasks would reset it.
  is_near <- if (size > 1L) .Call(C_tickets_open, comm) else NA
  has_counter <- !is.na(is_near)
  position <- if (has_counter) 0 else comm_rank(comm) + 1 - size
  chunk <- list(end = 0, size = 1, started = -Inf)
  # A draw from another node takes a message, so it takes a chunk: about 20 ms of tasks, but at most
  # twice the last chunk, and few enough to leave work for all ranks.
  draw_chunk <- function() {
    wanted <- min(
      2 * chunk$size,
      chunk$size * 0.02 / (clock() - chunk$started),
      (total - position) / (4 * size)
    )
    count <- max(1, floor(wanted))
    first <- .Call(C_tickets_draw, count, comm)
    chunk <<- list(end = first + count, size = count, started = clock())
    first + 1
  }
  list(
    draw = function() {
      position <<- if (!has_counter) {
        position + size
      } else if (is_near) {
        .Call(C_tickets_draw, 1, comm) + 1
      } else if (position < chunk$end) {
        position + 1
      } else {
        draw_chunk()
      }
      if (position <= total) position else NA
    },
    cancel = function() if (has_counter) .Call(C_tickets_draw, total, comm),
    mark = if (has_counter) function(level) .Call(C_tickets_mark, level, comm)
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

# These two return a function of the tenths that are done, which says whether this rank should
# report them, or NA if it cannot tell yet. mark() holds the tenths that any rank has reported.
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
