# Plain vectors on 2 ranks, with a new result from every call.

lengths <- as.integer(c(1, 16, 256, 1000, 4096, 30000, 65536, 300000, 2^20, 5e6, 2^24))
element_bytes <- c(integer = 4, double = 8)

new_results <- for_each(
  function(call, type, n) {
    small_target <- if (call == "allreduce") 6 else 4
    vector_cases(
      call,
      type,
      n,
      if (n <= 256) small_target else 2,
      times_for(n * element_bytes[[type]])
    )
  },
  call = c("allreduce", "allgather", "bcast"),
  type = c("integer", "double"),
  n = lengths
)

scalar <- case(
  "allreduce scalar, pbdMPI's default call",
  setup = x <- 1,
  times = 30000,
  target = 30,
  forms = list(tutti = c(tutti = allreduce(x)), pbdMPI = c(default = allreduce(x)))
)

in_place <- for_each(
  function(type, n) {
    case(
      paste("allreduce_in_place", type, n),
      n = n,
      type = type,
      times = times_for(n * element_bytes[[type]]),
      against = "C",
      setup = {
        x <- vector(type, n)
        result <- vector(type, n)
      },
      forms = list(
        tutti = c(tutti = {
          allreduce_in_place(x)
          NULL
        }),
        C = c(loop = c_loop("allreduce", x, result, times))
      )
    )
  },
  type = c("integer", "double"),
  n = lengths[lengths >= 4096]
)
in_place <- Filter(
  function(case) with(case$parameters, n * element_bytes[[type]] >= 2^15),
  in_place
)

list(ranks = 2, cases = c(scalar, new_results, in_place))
