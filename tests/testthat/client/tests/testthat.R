library(testthat)
library(client)

test_check("client")
