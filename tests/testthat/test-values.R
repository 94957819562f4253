test_on_ranks("no launcher", 1, value_files, launcher = NULL)
test_on_ranks("2 ranks", 2, value_files)

layouts <- list(
  "3 ranks" = c(0, 0, 0),
  "a node per rank" = 0:4,
  "interleaved nodes" = c(1, 0, 0, 1, 0)
)
for (name in names(layouts)) {
  labels <- layouts[[name]]
  test_on_ranks(name, length(labels), value_files, nodes(labels))
}
test_on_ranks("uneven nodes", 7, moving_files, nodes(c(0, 2, 0, 1, 2, 0, 3)))
test_on_ranks("10 ranks", 10, moving_files)

test_on_ranks("plain path, 1 rank", 1, moving_files, plain_path, launcher = NULL)
test_on_ranks("plain path, 2 ranks", 2, value_files, plain_path)
test_on_ranks("plain path, a node per rank", 3, moving_files, c(plain_path, nodes(0:2)))
test_on_ranks("plain path, uneven nodes", 5, value_files, c(plain_path, nodes(c(0, 1, 0, 2, 1))))
