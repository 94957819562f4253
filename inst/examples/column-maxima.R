# The root scatters a matrix by rows; the ranks find its column maxima together.
library(tutti)

mine <- scatter_from(if (is_root()) volcano)
maxima <- allreduce(if (nrow(mine) > 0) apply(mine, 2, max), max)
print_root(head(maxima))
