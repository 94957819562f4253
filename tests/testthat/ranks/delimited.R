# read_rows() and write_rows().

folder <- new_folder()
on_root(dir.create(folder))

file_of <- function(text, name = "rows.csv", open = base::file) {
  on_root({
    path <- file.path(folder, name)
    connection <- open(path, "wb")
    writeBin(charToRaw(text), connection)
    close(connection)
    path
  })
}

lines_of <- function(..., end = "\n") paste0(c(...), end, collapse = "")

fread <- function(...) data.table::fread(..., data.table = FALSE)

gathered <- function(...) allgather(read_rows(..., data.table = FALSE))

reads_whole <- function(text, ...) {
  path <- file_of(text)
  same(
    suppressWarnings(gathered(path, ...)),
    suppressWarnings(fread(path, ...)),
    substr(text, 1, 60)
  )
}

n <- 6000
set.seed(1)
numbered <- paste0(1:n, ",", round(runif(n), 3), ",", sample(state.name, n, TRUE))

case("files as people save them are read as fread() reads the whole", needs = "data.table", {
  for (rows in list(numbered, numbered[1:150], numbered[1:2], character())) {
    plain <- lines_of("id,x,state", rows)
    reads_whole(plain)
    reads_whole(chartr(".,", ",;", plain), dec = ",")
    reads_whole(chartr(",", "\t", plain))
    reads_whole(chartr(", ", " _", plain))
    reads_whole(lines_of("id,x,state", rows, end = "\r\n"))
    reads_whole(lines_of("id,x,state", rows, end = "\r"))
    reads_whole(paste0("\ufeff\"id\",x,state\n", paste(rows, collapse = "\n")))
    reads_whole(paste0(plain, "\n\n"))
  }
  reads_whole(lines_of(numbered))
  reads_whole(lines_of("The \"best\" states", "", "id,x,state", numbered))
  reads_whole(lines_of("States, by year, 2020", "", "id,x,state", numbered))
  reads_whole(lines_of("# title", "# a, b, c", "# more", "id,x,state", numbered))
  reads_whole(lines_of("x,state", numbered))
  reads_whole(lines_of(rep("a,b", 3000), "id,x,state", numbered), skip = "id,")
  reads_whole(lines_of("one", replace(1:n, sample(n, n / 2), "")))
  reads_whole(
    lines_of("id,x,state", replace(numbered, sample(n, 99), c("", "1,2", "3"))),
    fill = TRUE
  )
})

case("fread() gets the other arguments", needs = "data.table", {
  text <- lines_of("id,x,state", numbered)
  reads_whole(text, select = c("state", "id"), stringsAsFactors = TRUE)
  reads_whole(text, drop = 1, col.names = c("a", "b"), na.strings = "Ohio")
  reads_whole(text, colClasses = c(id = "character", state = "factor"))
  reads_whole(lines_of("id,v", paste0(1:n, ",", rep(1:2, each = n / 2))), logical01 = TRUE)
  times <- rep(c("2020-01-01 10:00", "2021-01-01"), each = n / 2)
  reads_whole(lines_of("id,v", paste0(1:n, ",", times)), colClasses = c(v = "POSIXct"))
  reads_whole(text, nrows = 3000, header = FALSE)
  path <- file_of(text)
  same(
    as.list(allgather(read_rows(path, key = "state,x")))[1:3],
    as.list(data.table::fread(path, key = c("state", "x")))[1:3]
  )
  fails(read_rows(path, cmd = "ls"), "tutti_bad_argument", "cmd")
})

case("quoted line ends are no cuts", needs = "data.table", {
  texts <- c(
    "plain",
    "\"two\nlines\"",
    "\"1,2,x\n3,4,y\n\n\"",
    "\"say \"\"hi\"\",\n\"",
    "\"\"",
    "5\" nail"
  )
  for (weights in list(c(1, 1, 1, 1, 1, 0), c(500, 1, 1, 1, 1, 1), c(1, 0, 9, 0, 0, 1))) {
    reads_whole(lines_of("id,text,x", paste(1:n, sample(texts, n, TRUE, weights), 1, sep = ",")))
  }
  reads_whole(lines_of(
    "id,x,state",
    numbered[1:999],
    paste0("0,0,\"", lines_of(numbered), "\""),
    "1,1,a"
  ))
  reads_whole(lines_of("id,x,state", replace(numbered, 2500, "1,2,\"a \\\"b\\\", c\"")))
  reads_whole(lines_of("id,text", paste0(1:n, ",\"a \\\"b\\\" c\n1,d\"")))
})

case("a column has the type that all of it needs", needs = c("data.table", "bit64"), {
  starts <- c("007", "1", "", "NA", "TRUE", "2020-01-31", "1.5", "12345678901")
  ends <- c(starts, "text", "2020-01-31T10:00:00Z")
  pairs <- expand.grid(starts, ends, stringsAsFactors = FALSE)
  half <- function(values) rep(paste(values, collapse = ","), 400)
  reads_whole(lines_of(
    paste0("c", seq_len(nrow(pairs)), collapse = ","),
    half(pairs[[1]]),
    half(pairs[[2]])
  ))
})

case("several files count as one", needs = "data.table", {
  files <- c(
    file_of(lines_of("id,x,state", numbered), "1.csv"),
    file_of("", "empty.csv"),
    file_of(lines_of("state;id;x", "Utah;007;1"), "2.csv"),
    file_of(lines_of("x,id,state"), "3.csv"),
    file_of(lines_of("id,x,state", "x,2,Ohio"), "4.csv.gz", gzfile)
  )
  expected <- fread(text = lines_of("id,x,state", numbered, "007,1,Utah", "x,2,Ohio"))
  same(gathered(files), expected)
  same(gathered(files[-c(1, 5)]), data.frame(state = "Utah", id = 7L, x = 1L))
  fails(
    read_rows(c(files, file_of("id,y\n1,2\n", "odd.csv"))),
    "tutti_bad_argument",
    "odd.csv.*\"y\""
  )
})

case("no row is dropped silently", needs = "data.table", {
  expected <- fread(text = lines_of("id,x,state", numbered))
  for (line in c(2, 7, 150, n / 2, n - 1, n + 1)) {
    with_line <- function(text) file_of(lines_of(append(c("id,x,state", numbered), text, line - 1)))
    for (bad in c("1,2", "1,2,3,4")) {
      fails(
        read_rows(with_line(bad)),
        "tutti_error",
        paste0("Line ", line, " of '.*rows.csv' has [24] fields")
      )
    }
    same(gathered(with_line("")), expected, line)
  }
  fails(
    read_rows(file_of(lines_of("id,x,state", numbered, "Total: 9"))),
    "tutti_error",
    "Line 6002"
  )
  fails(read_rows(file.path(folder, "absent")), "tutti_bad_argument", "absent")
})

case("nor is one lost to a quote, a bad start or a file that is cut short", needs = "data.table", {
  for (line in c(9, 500, n)) {
    open <- file_of(lines_of(replace(numbered, line, "1,2,\"nail")))
    fails(read_rows(open), "tutti_error", paste("line", line, ".*never closed"))
  }
  fails(read_rows(file_of(lines_of("1,2,3,4", numbered)), header = FALSE), "tutti_error", "Line 1 ")
  short <- c("id,x,state", "1,2", numbered)
  fails(read_rows(file_of(lines_of(short)), nrows = 99), "tutti_error", "Line 2 ")
  fails(
    read_rows(file_of(lines_of(replace(short, 9, "1,2,\"a \\\"b\\\" c\"")))),
    "tutti_error",
    "Line 2 "
  )
  long <- file_of(lines_of("id,x,state", replace(numbered, 4999, "1,2,3,4")))
  fails(read_rows(long, fill = TRUE), "tutti_error", "Line 5000 ")
  same(
    gathered(file_of("id,x\n\n1,2\n3,4\n"), header = TRUE),
    data.frame(id = c(1L, 3L), x = c(2L, 4L))
  )
  for (open in c(gzfile, bzfile, xzfile)) {
    path <- file_of(lines_of("x", 1:1e5), "packed", open)
    same(gathered(path), data.frame(x = 1:1e5))
    on_root(writeBin(readBin(path, "raw", file.size(path) / 2), path))
    fails(read_rows(path), "tutti_error", "Cannot unpack")
  }
})

case("a file that one rank cannot see is an error on all", needs = "data.table", {
  path <- file_of("a\n1\n")
  before <- setwd(if (me == last) tempdir() else folder)
  fails(read_rows(basename(path)), "tutti_bad_argument", "rows.csv", last)
  setwd(before)
})

bytes_of <- function(path) {
  connection <- gzfile(path, "rb")
  on.exit(close(connection))
  readBin(connection, "raw", 1e7)
}

case("write_rows() writes fwrite()'s bytes", needs = "data.table", {
  path <- file.path(folder, "written.csv")
  model <- tempfile()
  settings <- list(
    list(),
    list(sep = ";", dec = ",", bom = TRUE, eol = "\r\n", na = "NA"),
    list(col.names = FALSE, quote = TRUE),
    list(append = TRUE),
    list(row.names = TRUE),
    list(dateTimeAs = "write.csv"),
    list(compress = "gzip")
  )
  for (options in settings) {
    for (n in c(3000, 1)) {
      x <- data.frame(
        number = c(1e5, rnorm(n))[seq_len(n)],
        text = sample(c("a,b", "\"", "x\ny", NA, ""), n, TRUE),
        time = .POSIXct(86400 * seq_len(n) + (seq_len(n) == 2), "UTC"),
        f = factor(sample(letters, n, TRUE))
      )
      rows <- uneven_rows(n)
      do.call(write_rows, c(list(if (length(rows) > 0) x[rows, ], path), options))
      do.call(data.table::fwrite, c(list(x[seq_len(n), ], model), options))
      same(bytes_of(path), bytes_of(model), toString(names(options)))
    }
  }
  write_rows(data.frame(a = if (me == 0) 100000L else 1e5)[me < 2, , drop = FALSE], path)
  same(readLines(path), c("a", if (size > 1) rep("1e+05", 2) else "100000"))
  write_rows(iris[0, 1:2], path)
  same(readLines(path), "Sepal.Length,Sepal.Width")
  same(list.files(folder, "draft", all.files = TRUE), character())
})

case(
  "a failed write leaves the old file, and a good one its mode and links",
  needs = "data.table",
  {
    path <- file_of("old\n", "kept.csv")
    link <- file.path(folder, "link.csv")
    on_root(list(Sys.chmod(path, "640", FALSE), file.symlink(path, link)))
    fails(write_rows(list(a = list(if (me == last) sum else 1)), link), "tutti_error", "list")
    same(readLines(path), "old")
    write_rows(list(a = me), link)
    same(readLines(path), c("a", ranks))
    same(format(file.mode(path)), "640")
    same(list.files(folder, "draft", all.files = TRUE), character())
    fails(write_rows(iris, "/dev/null"), "tutti_error", "not a regular file")
    fails(write_rows(iris, file.path(folder, "no", "file")), "tutti_error", "does not exist")
  }
)

case("write_rows() writes a table's cells with their categories", needs = "data.table", {
  path <- file.path(folder, "counts.csv")
  write_rows(table(kind = c("a", "b", rep("b", me))), path)
  same(readLines(path), c("kind,N", rbind("a,1", paste0("b,", ranks + 1))))
})

case("a quote opens a field after a byte order mark", needs = "data.table", {
  reads_whole(lines_of("\ufeff\"id, or \"\"key\"\",\",x,state", numbered))
})
