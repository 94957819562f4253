# Runs the conformance tests of the future.tests package on a team of the installed tutti.

library(future)
team <- tutti::start_team(2)
results <- future.tests::check(plan = "cluster, workers = team", exit_value = FALSE)
quit(status = as.integer(attr(results, "exit_code") != 0))
