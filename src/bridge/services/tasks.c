/* What a task of spmd_lapply() starts from. */
#include "bridge/entry.h"
#include "math/streams.h"

/* A state of L'Ecuyer-CMRG, `count` streams on. */
SEXP r_skip_streams(SEXP state, SEXP count) {
  SEXP later = PROTECT(Rf_duplicate(state));
  streams_skip((uint32_t *)INTEGER(later) + 1, (uint64_t)Rf_asReal(count));
  UNPROTECT(1);
  return later;
}

/* Unlike eval(), this puts no frame on R's stack, where a task would find it. */
SEXP r_evaluate_in(SEXP expr, SEXP env) { return Rf_eval(expr, env); }
