# From the ranks' timings to a table of ratios.

# A call takes from the first rank's start to the last rank's end.
summarise_ranks <- function(ranks, contender) {
  rows <- lapply(seq_along(ranks[[1]]), function(i) {
    field <- function(name) lapply(ranks, function(results) results[[i]][[name]])
    seconds <- if (is.null(field("starts")[[1]])) {
      max(unlist(field("seconds")))
    } else {
      median(do.call(pmax, field("ends")) - do.call(pmin, field("starts")))
    }
    sent <- sum(tapply(unlist(field("sent")), unlist(field("host")), max))
    data.frame(case = field("case")[[1]], contender, form = field("form")[[1]], seconds, sent)
  })
  do.call(rbind, rows)
}

compare <- function(times, suite) {
  rows <- lapply(suite$cases, function(case) {
    fastest <- function(contenders) {
      mine <- times[times$case == case$name & times$contender %in% contenders, ]
      mine[order(mine$seconds)[1], ]
    }
    tutti <- fastest("tutti")
    peer <- fastest(case$against)
    row <- data.frame(
      case = case$name,
      tutti_us = 1e6 * tutti$seconds,
      peer_us = 1e6 * peer$seconds,
      peer = paste(peer$contender, peer$form),
      ratio = peer$seconds / tutti$seconds,
      target = case$target,
      over_floor = tutti$seconds / fastest("floor")$seconds
    )
    if (is.null(suite$judge)) judge(row) else suite$judge(row, case, tutti)
  })
  do.call(rbind, rows)
}

judge <- function(row) {
  at_floor <- isTRUE(row$over_floor <= 1.2)
  cbind(
    row,
    verdict = if (isTRUE(row$ratio >= row$target)) {
      "met"
    } else if (at_floor) {
      "at floor"
    } else {
      "SHORT"
    }
  )
}

print_table <- function(table) {
  table <- Filter(function(column) !all(is.na(column)), table)
  numeric <- vapply(table, is.numeric, NA)
  table[numeric] <- lapply(table[numeric], function(x) {
    formatC(signif(x, 3), format = "fg", digits = 3)
  })
  before <- options(width = 160)
  on.exit(options(before))
  print(table, row.names = FALSE, right = FALSE)
}
