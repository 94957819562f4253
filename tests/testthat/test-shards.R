# A rank loads a class's package at the first call that needs it, so each job starts with another.
locales <- c("C", "C.UTF-8", "C,C.UTF-8", "C.UTF-8,C")
for (turn in 1:8) {
  locale <- locales[[turn %% 4 + 1]]
  test_on_ranks(
    sprintf("shards, turn %d, in %s", turn, locale),
    2 + turn %% 3 %% 2,
    c("shard-classes", "shards"),
    c(TUTTI_TEST_TURN = turn, TUTTI_TEST_LOCALES = locale)
  )
}
test_on_ranks("shards of files, 2 ranks", 2, "shard-files")
test_on_ranks("shards of files, interleaved nodes", 5, "shard-files", nodes(c(1, 0, 0, 1, 0)))
