center <- function(x, comm = comm_world()) x - middle(x, comm)

middle <- function(x, comm = comm_world()) tutti::global_mean(x, comm = comm)

summed <- function(x, root = -1L, comm = comm_world()) .Call(C_summed, x, root, comm)

pooled <- function(x, comm = comm_world()) .Call(C_pooled, x, comm)

matrix_product <- function(x, comm = comm_world()) .Call(C_matrix_product, x, comm)
