# Monthly means of rows that are spread over the ranks.
library(tutti)

mine <- airquality[local_indices(nrow(airquality)), ]
monthly <- allreduce_by(mine[c("Ozone", "Temp")], mine["Month"], mean, na.rm = TRUE)
print_root(monthly)
