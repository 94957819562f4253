# Every export that combines or splits data, on every class of shard-classes.R, with shards that
# differ. Only rank 0 makes values and checks results; they cross as bytes, so the other ranks meet
# a class without its package. Ranks also differ in time zone, and perhaps in locale.

turn <- as.integer(Sys.getenv("TUTTI_TEST_TURN", "1"))
locales <- strsplit(Sys.getenv("TUTTI_TEST_LOCALES", "C"), ",")[[1]]
invisible(Sys.setlocale("LC_ALL", locales[[me %% length(locales) + 1]]))
Sys.setenv(TZ = c("UTC", "Asia/Kolkata", "America/Denver")[[me %% 3 + 1]])

shard_of <- function(x, rank) rows_of(x, local_indices(NROW(x), rank))

as_ordered <- function(x) {
  if (is.character(x)) enc2utf8(x) else as.double(if (inherits(x, "integer64")) x else unclass(x))
}

frame_with <- function(x) {
  frame <- data.frame(group = rep(1L, NROW(x)))
  frame$value <- x
  frame
}

pool_by_base <- function(pieces) do.call(if (is.null(dim(pieces[[1]]))) c else rbind, pieces)

# One rank's piece is as it was cut. The others' may be varied, blank, empty or NULL.
make_shards <- function(class, is_even = FALSE) {
  ways <- sample(c("same", "varied", "varied", "blank", "null", if (!is_even) "empty"), size, TRUE)
  ways[[sample(size, 1)]] <- "same"
  ways[ways == "blank" & !class$is_column] <- "same"
  counts <- (if (is_even) 3 else sample(2:5, size, TRUE)) * !ways %in% c("null", "empty")
  owner <- rep(ranks, counts)
  whole <- class$make(length(owner))
  whole <- rows_of(whole, replace(seq_along(owner), ways[owner + 1] == "blank", 1L))
  if (any(ways == "blank")) {
    whole[ways[owner + 1] == "blank"] <- NA
  }
  cut <- for_ranks(function(rank) rows_of(whole, which(owner == rank)))
  cut[ways == "varied"] <- lapply(cut[ways == "varied"], class$vary)
  pieces <- cut
  pieces[ways == "blank"] <- lapply(counts[ways == "blank"], rep, x = NA)
  pieces[ways == "null"] <- list(NULL)
  column <- whole
  if (!isFALSE(class$by_base)) {
    # Base R cannot tell that a blank piece has no class of its own.
    fill <- function(kept) {
      model <- cut[kept & ways != "blank"][[1]]
      blank_rows <- function(n) rows_of(model, rep(NA_integer_, n))
      replace(cut, ways == "blank", lapply(counts[ways == "blank"], blank_rows))[kept]
    }
    if (class$is_column) {
      column <- do.call(rbind, lapply(fill(counts > 0), frame_with))$value
    }
    if (isTRUE(class$by_base)) {
      whole <- pool_by_base(fill(counts > 0 | (ways == "empty" & is.factor(whole))))
    }
  }
  list(pieces = pieces, whole = whole, column = column, owner = owner, ways = ways)
}

# A trial is a call on `x`, every rank's `x`, and a function that gives a rank's result.
trial <- function(call, pieces, expected) list(call = call, pieces = pieces, expected = expected)

all_get <- function(value) function(rank) value

as_frames <- function(pieces, as_frame = identity) {
  lapply(pieces, function(x) if (!is.null(x)) as_frame(frame_with(x)))
}

by_element <- function(s, op, rank = last) {
  rows <- lapply(1:3, function(i) which(s$owner <= rank & seq_along(s$owner) %% 3 == i %% 3))
  if (length(rows[[1]]) > 0) do.call(c, lapply(rows, function(i) get(op)(s$whole[i])))
}

# Each gives a trial for a class, or NULL if it does not apply.
exports <- list(
  function(class, s = make_shards(class)) trial(quote(allgather(x)), s$pieces, all_get(s$whole)),
  function(class, s = make_shards(class)) {
    trial(quote(gather_to(x, last)), s$pieces, function(rank) if (rank == last) s$whole)
  },
  function(class, s = make_shards(class)) {
    trial(quote(await(allgather_async(x))), s$pieces, all_get(s$whole))
  },
  function(class, s = make_shards(class)) {
    if (class$is_column) {
      trial(quote(allgather(x)), as_frames(s$pieces), all_get(frame_with(s$column)))
    }
  },
  function(class, s = make_shards(class)) {
    whole <- s$whole
    trial(quote(repartition(x)), s$pieces, function(rank) shard_of(whole, rank))
  },
  function(class, s = make_shards(class)) {
    if (class$is_column) {
      whole <- rows_of(frame_with(s$column), order(-s$owner))
      call <- quote(global_sort(x, rep(me, NROW(x)), decreasing = TRUE))
      trial(call, as_frames(s$pieces), function(rank) shard_of(whole, rank))
    }
  },
  function(class, s = make_shards(class)) {
    if (class$is_key) {
      whole <- s$whole[order(as_ordered(s$whole), method = "radix")]
      trial(quote(global_sort(x)), s$pieces, function(rank) shard_of(whole, rank))
    }
  },
  function(class, s = make_shards(class)) {
    if (class$is_key) {
      call <- quote(allreduce(length(unique(tutti:::sortable(repartition(x, x))))))
      trial(call, s$pieces, all_get(length(unique(as_ordered(s$whole)))))
    }
  },
  function(class, s = make_shards(class)) {
    if (class$is_column && is.null(dim(s$column))) {
      call <- quote(allreduce_by(x, rep(1L, length(x)), function(x) x[length(x)])$value)
      trial(call, s$pieces, all_get(s$column[length(s$column)]))
    }
  },
  function(class, x = class$make(7)) {
    x <- if (class$is_column && runif(1) < 0.5) frame_with(x) else x
    trial(quote(scatter_from(x)), list(x), function(rank) rows_of(x, local_indices(7, rank)))
  },
  function(class, x = class$make(3)) {
    trial(quote(rows_of(bcast(x), 2:3)), list(x), all_get(rows_of(x, 2:3)))
  },
  function(class, s = make_shards(class, TRUE), op = pick(class$ops)) {
    if (length(class$ops) > 0) {
      call <- pick(expression(
        allreduce(x, .(op)),
        allreduce(list(a = x, n = 1), .(op))$a,
        await(allreduce_async(x, .(op))),
        allreduce_in_place(x, .(op)),
        allgather(reduce_scatter(x, .(op))),
        bcast(reduce_to(x, .(op), last), last),
        bcast(prefix_reduce(x, .(op)), last)
      ))
      trial(do.call(bquote, list(call)), s$pieces, all_get(by_element(s, op)))
    }
  },
  function(class, s = make_shards(class), op = pick(class$ops)) {
    if (length(class$ops) > 0) {
      call <- call(paste0("global_", op), quote(x), na.rm = TRUE)
      trial(call, s$pieces, all_get(get(op)(s$whole, na.rm = TRUE)))
    }
  },
  function(class, s = make_shards(class), op = pick(class$ops)) {
    if (length(class$ops) > 0) {
      call <- bquote(allreduce_by(x, rep(1L, length(x)), .(op), TRUE)$value)
      trial(call, s$pieces, all_get(get(op)(s$column, na.rm = TRUE)))
    }
  },
  function(class, s = make_shards(class)) {
    if (class$is_key) {
      order <- as_ordered(s$column)
      keys <- match(sort(unique(order), na.last = TRUE, method = "radix"), order)
      expected <- data.frame(key = keys, value = tabulate(match(order, order))[keys])
      expected$key <- s$column[keys]
      trial(
        quote(allreduce_by(if (!is.null(x)) rep(1L, length(x)), x)),
        s$pieces,
        all_get(expected)
      )
    }
  }
)

# Methods of these classes give another type, or lose the class, depending on how they are reached.
is_same <- function(result, expected, call) {
  is_reduction <- grepl("reduce|global", deparse1(call))
  identical(result, expected) ||
    (is_reduction &&
      identical(setdiff(class(result), "hms"), setdiff(class(expected), "hms")) &&
      isTRUE(all.equal(unclass(result), unclass(expected), check.attributes = FALSE)) &&
      identical(format(result), format(`attributes<-`(expected, attributes(result)))))
}

run_trial <- function(trial, info) {
  call <- bcast(trial$call)
  if (is.null(call)) {
    return()
  }
  sent <- on(0, lapply(c(trial$pieces, vector("list", size))[ranks + 1], serialize, NULL))
  own <- scatter_from(sent, split = "list")
  # The second time, the ranks remember what they have agreed on.
  for (time in 1:2) {
    result <- tryCatch(eval(call, list(x = unserialize(own))), tutti_error = conditionMessage)
    results <- lapply(gather_to(serialize(result, NULL), combine = "list"), unserialize)
    for (rank in seq_along(results) - 1L) {
      expected <- trial$expected(rank)
      result <- results[[rank + 1]]
      if (inherits(expected, "data.table")) {
        same(class(result), class(expected), info)
        result <- as.data.frame(result)
        expected <- as.data.frame(expected)
      }
      record(
        is_same(result, expected, call),
        paste(
          info,
          deparse1(call),
          "on rank",
          rank,
          "gave\n",
          shown(result),
          "\nnot\n",
          shown(expected)
        ),
        "\nof\n",
        shown(trial$pieces)
      )
      if (identical(trial$expected(0L), trial$expected(rank)) && !is.data.frame(result)) {
        same(results[[rank + 1]], results[[1]], info)
      }
    }
  }
}

is_installed <- function(package) is.null(package) || nzchar(system.file(package = package))

run_trials <- function(name, makers) {
  set.seed(sum(utf8ToInt(name)) + turn)
  for (make_trial in makers) {
    run_trial(on(0, make_trial()), name)
  }
}

shard_case <- function(name, package, makers) {
  case(name, needs = if (!is_installed(package)) package, run_trials(name, makers))
}

for (name in names(shard_classes)) {
  class <- shard_classes[[name]]
  order <- rep((seq_along(exports) + turn) %% length(exports) + 1, 2)
  shard_case(
    paste("shards of class", name),
    class$package,
    lapply(exports[order], function(export) function() export(class))
  )
}

frame_packages <- list(data.table = "data.table", tibble = "tibble", grouped_df = "dplyr")
for (name in names(shard_frames)) {
  as_frame <- shard_frames[[name]]
  shard_case(
    paste("shards of frames of class", name),
    frame_packages[[name]],
    rep(
      times = 4,
      list(
        function(s = make_shards(pick(shard_classes[c("double", "Date", "POSIXct", "text")]))) {
          call <- pick(expression(allgather(x), await(allgather_async(x))))
          trial(call, as_frames(s$pieces, as_frame), all_get(as_frame(frame_with(s$column))))
        },
        function(x = as_frame(frame_with(days(7)))) {
          trial(quote(scatter_from(x)), list(x), function(rank) x[local_indices(7, rank), ])
        }
      )
    )
  )
}
