# A knitr engine that runs a chunk as a script under mpiexec, on `n` ranks, and shows its output.

Sys.setenv(
  OMPI_ALLOW_RUN_AS_ROOT = "1",
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM = "1",
  OMPI_MCA_rmaps_base_oversubscribe = "1",
  PRTE_MCA_rmaps_default_mapping_policy = ":oversubscribe",
  R_LIBS = paste(.libPaths(), collapse = ":")
)
knitr::opts_chunk$set(collapse = TRUE, comment = "#>")

# Code that cannot run is only shown. CRAN's check allows two ranks.
can_launch <- function(n) {
  is_limited <- !tolower(Sys.getenv("_R_CHECK_LIMIT_CORES_")) %in% c("", "false")
  tutti::mpi_info()$library != "none" && nzchar(Sys.which("mpiexec")) && (n <= 2 || !is_limited)
}

knitr::knit_engines$set(ranks = function(options) {
  script <- tempfile(fileext = ".R")
  writeLines(c("library(tutti)", options$code), script)
  n <- if (is.null(options[["n"]])) 3 else options[["n"]]
  options$engine <- "r"
  if (!can_launch(n)) {
    return(knitr::engine_output(options, options$code, character()))
  }
  output <- processx::run(
    "mpiexec",
    c("-n", n, file.path(R.home("bin"), "Rscript"), script),
    env = c("current", R_TESTS = "", options[["env"]]),
    wd = tempdir(),
    timeout = 120,
    stderr_to_stdout = TRUE
  )$stdout
  # The name of the machine that built the manual is of no use to its readers.
  output <- gsub(sprintf("(%s)", Sys.info()[["nodename"]]), "(host)", output, fixed = TRUE)
  knitr::engine_output(options, options$code, output)
})
