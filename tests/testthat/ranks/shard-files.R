# Files cut at random rows. A reader guesses each part's types from that part alone.

write_sample <- function(frame) {
  path <- tempfile(fileext = ".csv")
  utils::write.csv(frame, path, row.names = FALSE, na = "", fileEncoding = "UTF-8")
  readLines(path, encoding = "UTF-8")
}

# Each column has a stretch that looks like another type.
ledger <- data.frame(
  id = c(1:30, paste0("90071992547", 10001:10010)),
  amount = c(rep("3000000000", 8), 1:22, 1:10 / 4),
  paid = c(rep(NA, 25), format(as.Date("2024-02-20") + 1:15)),
  seen = c(rep("2024-03-01", 20), sprintf("2024-03-02T%02d:30:00Z", 1:20)),
  open = c(rep(c(TRUE, FALSE), 10), rep(NA, 20)),
  town = rep(c("Z\u00fcrich", "Lyon", "a,b", "Oslo"), each = 10)
)
files <- list(
  write_sample(datasets::airquality),
  write_sample(datasets::iris),
  write_sample(datasets::esoph),
  gsub('"([-0-9.:TZ]+)"', "\\1", write_sample(ledger))
)

check_reader <- function(read) {
  for (lines in rep(files, 5)) {
    whole <- read(lines)
    cuts <- sort(sample(0:nrow(whole), size - 1, TRUE))
    own <- read(c(lines[1], lines[-1][findInterval(seq_len(nrow(whole)) - 1, cuts) == me]))
    same(as.list(allgather(own)), as.list(whole), toString(cuts))
    for (name in names(whole)[vapply(whole, is.numeric, NA)]) {
      same(global_max(own[[name]], TRUE), max(whole[[name]], na.rm = TRUE), name)
      near(global_mean(own[[name]], TRUE), mean(whole[[name]], na.rm = TRUE), name)
    }
    key <- whole[[ncol(whole)]]
    same(levels(global_factor(factor(own[[ncol(own)]]))), levels(factor(key)))
    same(allreduce_by(table(key = own[[ncol(own)]])), table(key))
  }
}

case("parts from read.csv() pool to the whole file", {
  check_reader(function(lines) utils::read.csv(text = lines, na.strings = "", encoding = "UTF-8"))
})

case("parts from fread() pool to the whole file", needs = c("data.table", "bit64"), {
  check_reader(function(lines) {
    data.table::fread(text = c(lines, ""), header = TRUE, sep = ",", encoding = "UTF-8")
  })
})
