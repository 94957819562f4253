# Runs the tests of the installed package, from the top of a checkout, and ends with a count.
# Argument: a pattern of test files.

results <- as.data.frame(testthat::test_dir(
  "tests/testthat",
  package = "tutti",
  load_package = "installed",
  filter = c(commandArgs(trailingOnly = TRUE), ".")[[1]],
  reporter = "check",
  stop_on_failure = FALSE
))
print(round(tapply(results$real, results$file, sum)))
failed <- results$failed > 0 | results$error
skipped <- if (any(results$skipped)) sprintf(", %d skipped", sum(results$skipped))
cat(
  sprintf("%d passed, %d failed", sum(!failed & !results$skipped), sum(failed)),
  skipped,
  "\n",
  sep = ""
)
quit(status = as.integer(any(failed)))
