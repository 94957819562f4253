row_files <- c("rows", "by-summaries", "model-frames", "delimited")

test_on_ranks("rows, no launcher", 1, row_files, launcher = NULL)
test_on_ranks("rows, 2 ranks", 2, row_files)
test_on_ranks("rows, interleaved nodes", 5, row_files, nodes(c(1, 0, 0, 1, 0)))
test_on_ranks("rows, plain path, uneven nodes", 3, row_files[1:2], c(plain_path, nodes(c(0, 1, 0))))
