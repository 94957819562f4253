# Feeds damaged input to the two decoders. Each must give a result or an R error, and the manifest's
# must accept nothing that was changed. Arguments: the library built from fuzz.c, and a count.
library(tutti)

arguments <- commandArgs(trailingOnly = TRUE)
harness <- dyn.load(arguments[[1]])
invisible(.Call(harness$fuzz_load, asNamespace("tutti")))
count <- as.integer(arguments[[2]])
set.seed(1)

mutate <- function(bytes, from = 1) {
  for (edit in seq_len(sample(3, 1))) {
    at <- from - 1 + sample.int(max(length(bytes) - from + 1, 1), 1)
    byte <- as.raw(
      if (runif(1) < 0.5) {
        sample(0:255, 1)
      } else {
        sample(c(0, 1, 10, 13, 14, 16, 19, 25, 127, 128, 255), 1)
      }
    )
    bytes <- switch(
      sample(5, 1),
      replace(bytes, at, byte),
      append(bytes, rep(byte, sample(12, 1)), at),
      bytes[-at],
      bytes[seq_len(at)],
      append(bytes, bytes[at:min(at + 20, length(bytes))], at)
    )
  }
  bytes
}

# Only what the package's own format covers: R's unserializer is not under test.
seeds <- lapply(
  list(
    1:3,
    c(a = "x", b = NA, c = "x"),
    list(NULL, list(1i, as.raw(1:4))),
    head(iris),
    sqrt(1:300),
    Titanic,
    matrix(list(1, "a"), 1, dimnames = list("r", NULL)),
    list(a = runif(99), b = structure(1, big = runif(99))),
    methods::setClass("sparse", list(i = "integer", x = "list"))(i = 1:3, x = list(1, "a")),
    ts(c(1, 2), start = 2000)
  ),
  function(x) .Call(harness$fuzz_pack, x)
)
accepted <- 0
for (i in seq_len(count)) {
  seed <- seeds[[i %% length(seeds) + 1]]
  head <- mutate(c(seed), from = 9)
  accepted <- accepted +
    tryCatch(
      is.list(list(suppressWarnings(.Call(harness$fuzz_unpack, head, attr(seed, "bulk"))))),
      error = function(error) 0
    )
}
cat(count, "damaged objects:", accepted, "still decoded, the rest were refused\n")

folder <- tempfile()
checkpoint(1, folder)
path <- list.files(folder, "manifest", recursive = TRUE, full.names = TRUE)
manifest <- readBin(path, "raw", 1e4)
for (i in seq_len(count)) {
  changed <- mutate(manifest)
  refused <- tryCatch(
    is.null(tutti:::parse_manifest(changed, path)),
    tutti_damage = function(error) TRUE,
    tutti_bad_argument = function(error) TRUE
  )
  stopifnot(refused != identical(changed, manifest))
}
cat(count, "damaged manifests: all refused\n")
