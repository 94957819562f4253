# Errors as a user sees them: the code, and then the class, the call and the message.

describe_error <- global(function(error) {
  if (!inherits(error, "error")) {
    return("No error")
  }
  call <- if (is.null(conditionCall(error))) "no call" else deparse1(conditionCall(error))
  classes <- setdiff(class(error), c("error", "condition"))
  sprintf("<%s> in %s\n%s", toString(classes), gsub(" +", " ", call), conditionMessage(error))
})

scrub <- function(text) {
  text <- gsub("'/[^']*/messages[0-9a-f]+", "'<folder>", text)
  # These reasons are in the words of vctrs and of base R.
  text <- sub("(do not join:).*", "\\1 <reason>", text)
  sub("[^\n]*meaningful for factors|object 'unsent' not found", "<reason>", text)
}

# `said` has, for each piece of code, the text of each rank. Ranks are named where they differ.
show_errors <- function(codes, said) {
  for (i in seq_along(codes)) {
    texts <- scrub(said[[i]])
    by_text <- split(seq_along(texts) - 1L, match(texts, texts))
    labels <- if (length(by_text) > 1) paste0("[", vapply(by_text, toString, ""), "] ")
    code <- gsub(" +", " ", deparse1(codes[[i]]))
    writeLines(c(if (i > 1) "", paste(">", code), paste0(labels, unique(texts))))
  }
}

expect_errors <- function(codes, said) expect_snapshot(show_errors(codes, said))

local_folder <- function(env = parent.frame()) {
  withr::local_dir(withr::local_tempdir("messages", .local_envir = env), .local_envir = env)
}

# In this process, which is a job of one rank.
expect_errors_here <- function(...) {
  codes <- as.list(substitute(list(...)))[-1]
  env <- parent.frame()
  said <- lapply(codes, function(code) describe_error(tryCatch(eval(code, env), error = identity)))
  expect_errors(codes, said)
}

test_that("every export that takes arguments has an error here", {
  exports <- Filter(function(name) length(formals(name)) > 0, getNamespaceExports("tutti"))
  expect_identical(setdiff(exports, all.names(parse(test_path("test-messages.R")))), character())
})

test_that("bad arguments of reductions", {
  expect_errors_here(
    allreduce("a"),
    allreduce(1, "total"),
    allreduce(complex(1), max),
    allreduce(list(a = 1, b = list(c = sum))),
    allreduce(Sys.Date()),
    allreduce(1, na.rm = NA),
    allreduce(1, "prod", exact = TRUE),
    allreduce(1, weighted.mean),
    allreduce(1, union, na.rm = TRUE),
    reduce_to(1, narm = TRUE),
    reduce_to(1, root = 1),
    allreduce_in_place(1),
    reduce_scatter("a"),
    prefix_reduce(1, exclusive = "yes")
  )
})

test_that("bad arguments of calls that move data", {
  expect_errors_here(
    bcast(1, root = -1),
    allgather(1, "row"),
    allgather(sum),
    allgather(1, shared = NA),
    gather_to(1, root = "0"),
    scatter_from(1:2, split = "column"),
    scatter_from(1:2, split = "columns"),
    scatter_from(list(1, 2), split = "list"),
    alltoall(1),
    alltoall(list(`9` = 1)),
    sendrecv(1, to = 1),
    sendrecv(1, to = NA, from = 0),
    node_shared(1, root = 0.5)
  )
})

test_that("bad arguments of requests and communicators", {
  freed <- comm_split(0)
  comm_free(freed)
  expect_errors_here(
    await(allreduce_async("a", name = "totals")),
    await(bcast_async(1, name = 1)),
    await(allgather_async(1, "row")),
    await(1),
    is_ready(list(1)),
    barrier(NULL),
    barrier(0),
    allreduce(1, comm = freed),
    comm_rank("world"),
    comm_size(NULL),
    is_root(0),
    comm_within(freed),
    comm_between(1),
    topology(1),
    mpi_info(1),
    comm_handle(1),
    comm_from_handle("world"),
    comm_split(1:2),
    comm_split(1, key = "a"),
    comm_free(comm_world()),
    local_indices(-1),
    local_indices(10, rank = 1)
  )
})

test_that("bad arguments of summaries and of calls on rows", {
  expect_errors_here(
    global_sum("a"),
    global_sum(iris),
    global_mean(1, na.rm = "yes"),
    global_var(iris),
    global_max(factor("a")),
    global_min(list(1)),
    global_any(1, na.rm = NULL),
    global_all(sum),
    global_factor(sum),
    global_quantile("a"),
    global_quantile(1, type = 10),
    global_quantile(1, probs = "half"),
    allreduce_by(1:3, 1:2),
    allreduce_by(1:3),
    allreduce_by(1, 1, list(length)),
    allreduce_by(1:3, c(1, 1, 1), c),
    repartition(iris, "Species"),
    repartition(sum),
    global_sort(complex(1)),
    global_sort(1:2, decreasing = c(TRUE, TRUE)),
    global_model_frame(dist ~ speed, cars, subset = 2:1)
  )
})

test_that("bad arguments of loops and of a script's other tools", {
  expect_errors_here(
    spmd_lapply(1:2, abs, .seed = 0.5),
    spmd_lapply(1:2, abs, .tasks = 3),
    spmd_lapply(1:2, abs, .on_error = "skip"),
    spmd_lapply(1:2, abs, .progress = "bar"),
    spmd_lapply(c(a = 1), function(x) stop("unlucky")),
    set_rank_seed("a"),
    set_rank_seed(1, stream = -1),
    on_root(1, root = 1),
    print_root(1, all.rank = TRUE),
    cat_root("a", rank.print = 0),
    print_ranks(1, all.rank = TRUE),
    cat_ranks("a", quiet = TRUE),
    together(1, comm = 1),
    with_trace(1, file = 1)
  )
})

test_that("errors of files", {
  local_folder()
  writeLines(c("a,b", "1,2"), "good.csv")
  writeLines(c("a,c", "1,2"), "other.csv")
  writeLines(c("a,b", "1,2", "3,4", "5,6,7", "8,9"), "ragged.csv")
  writeLines(c("a,b", "1,2", "3,\"four", "5,6"), "open.csv")
  expect_errors_here(
    read_rows(1),
    read_rows("absent.csv"),
    read_rows("ragged.csv"),
    read_rows("open.csv"),
    read_rows(c("good.csv", "other.csv")),
    read_rows("good.csv", text = "a"),
    read_rows("good.csv", key = "c"),
    write_rows(cars, NA),
    write_rows(cars, "."),
    write_rows(cars, "absent/cars.csv"),
    write_rows(cars, "cars.csv", separator = ";"),
    write_rows(list(a = 1, b = 1:2), "cars.csv")
  )
})

test_that("errors of checkpoints", {
  local_folder()
  file.create("file")
  for (folder in c("damaged", "newer")) {
    checkpoint(1, folder)
  }
  writeLines("junk", "damaged/tutti-version-000000001/rank-0.tutti")
  writeLines("tutti checkpoint format 99", "newer/tutti-version-000000001/manifest.tutti")
  spmd_lapply(1:2, abs, .checkpoint = "loop", .seed = 1)
  expect_errors_here(
    checkpoint(1, NULL),
    checkpoint(1, "file"),
    checkpoint(1, "folder", keep = 0),
    checkpoint_version(1),
    resume("file"),
    resume("folder", all = NA),
    suppressMessages(resume("damaged")),
    resume("newer"),
    spmd_lapply(1:3, abs, .checkpoint = "loop"),
    spmd_lapply(1:2, sqrt, .checkpoint = "loop"),
    spmd_lapply(1:2, abs, .checkpoint = "loop", .seed = 2)
  )
})

# In these, `odd()` gives its second argument on the last rank and its first on the others.
among_ranks <- list(
  calls = expression(
    odd(allreduce(1), bcast(1)),
    odd(barrier(), global_sort(1)),
    together(odd(barrier(), NULL)),
    await(odd(bcast_async(1), allgather_async(1))),
    allreduce(1, odd("sum", max)),
    allreduce(1, odd(function(a, b) a, function(a, b) b)),
    allreduce(1, na.rm = odd(FALSE, TRUE)),
    bcast(1, root = comm_rank()),
    allgather(1, odd("rows", "list")),
    global_quantile(1, odd(0.5, 0.9)),
    checkpoint(1, odd("here", "there")),
    await(bcast_async(name = odd("a", "b"))),
    allreduce(1, odd("sum", "total")),
    allreduce("a")
  ),
  values = expression(
    allreduce(odd(1:3, 1:4)),
    allreduce(odd(1:3, 1:4), comm = comm_split(0, -comm_rank())),
    await(allreduce_async(odd(1:3, 1:4), name = "totals")),
    allreduce(matrix(1:6, odd(2, 3))),
    allreduce(odd(c(a = 1, b = 2), c(b = 1, a = 2))),
    allreduce(table(odd(1:2, 2:3))),
    allreduce(list(a = 1, b = list(c = odd(1, 1:2)))),
    allreduce(odd(Sys.Date(), 1), max),
    allreduce(odd(1, "a")),
    allgather(odd(1, "a")),
    allgather(diag(odd(2, 3))),
    allgather(odd(diag(2), 1:2)),
    allgather(odd(data.frame(a = 1, b = 1), data.frame(a = 1, c = 1))),
    gather_to(data.frame(zip = odd(1234, "01234"))),
    allgather(structure(1, scale = odd("C", "K"), class = "degrees")),
    repartition(odd(cars, women)),
    allreduce_by(table(odd(100000L, 1e5))),
    resume(on_root(c(checkpoint(1, "one", comm = comm_self()), "one")[[2]]))
  ),
  failures = expression(
    allreduce(odd(1, stop("no data"))),
    together(odd(barrier(), stop("no data"))),
    together(stop("number ", odd(1, 2))),
    on_root(stop("no data")),
    on_root(allreduce(1)),
    allreduce(1, function(a, b) stop("no sum")),
    together(if (is_root()) sendrecv(1, to = 3, from = NA))
  ),
  deadlocks = expression(odd(allreduce(1), sendrecv(NULL, NA, 0))),
  endings = expression(odd(allreduce(1), quit()))
)

test_that("errors among ranks", {
  skip_on_cran()
  local_folder()
  codes <- unlist(lapply(among_ranks, as.list), use.names = FALSE)
  saveRDS(list(codes = codes, describe = describe_error), "input.rds")
  expect_success_of(job(3, {
    input <- readRDS("input.rds")
    odd <- function(usual, other) if (comm_rank() == 2) other else usual
    said <- rep("Has quit", length(input$codes))
    for (i in seq_along(said)) {
      said[[i]] <- input$describe(tryCatch(eval(input$codes[[i]]), error = identity))
      saveRDS(said, paste0(comm_rank(), ".rds"))
    }
  }))
  said <- do.call(Map, c(c, lapply(paste0(0:2, ".rds"), readRDS), USE.NAMES = FALSE))
  topics <- rep(names(among_ranks), lengths(among_ranks))
  for (topic in names(among_ranks)) {
    expect_errors(codes[topics == topic], said[topics == topic])
  }
})

test_that("errors of teams", {
  team <- local_team(2)
  unsent <- 1
  team_eval(team, {
    inner <- function() stop("broken")
    outer <- function() inner()
  })
  expect_errors_here(
    start_team(0),
    start_team(2, "node1"),
    start_team(2, timeout = 0),
    start_team(2, launcher = "no-such-launcher"),
    spmd_eval(2, 1, .wait = FALSE),
    stop_team(1),
    team_eval(1, 1),
    team_eval(team),
    team_eval(team[2], 1),
    team_eval(team, 1, .ranks = 2),
    team_eval(team, 1, .rank = 0),
    team_eval(team, 1, unsent + 1),
    team_eval(team, .quoted = "1 + 1"),
    team_eval(team, x, x = 1, .scatter = list(x = 1:2)),
    team_eval(team, 1, .scatter = list(f = sum)),
    team_eval(team, unsent),
    team_eval(team, if (is_root()) barrier() else outer()),
    team_eval(team, if (is_root()) barrier()),
    team_eval(team, allreduce(0:comm_rank())),
    team_eval(team, quit()),
    team_eval(team, finalize()),
    await(team_eval(team, stop("late"), .wait = FALSE))
  )
  stop_team(team)
  expect_errors_here(team_eval(team, 1))
})
