/* R's headers, and the parts of its public API that older versions spell differently. */
#ifndef TUTTI_COMPAT_H
#define TUTTI_COMPAT_H

#define R_NO_REMAP
#define STRICT_R_HEADERS
#include <R.h>
#include <Rinternals.h>
#include <Rversion.h>
#include <stdbool.h>

#if R_VERSION < R_Version(4, 5, 0)
#define ANY_ATTRIB(x) (ATTRIB(x) != R_NilValue)
#define R_ClosureEnv(x) CLOENV(x)
#endif

#if R_VERSION < R_Version(4, 6, 0)
static inline SEXP R_mapAttrib(SEXP x, SEXP (*visit)(SEXP, SEXP, void *), void *data) {
  SEXP found = NULL;
  for (SEXP cell = ATTRIB(x); cell != R_NilValue && found == NULL; cell = CDR(cell)) {
    found = visit(TAG(cell), CAR(cell), data);
  }
  return found;
}
#endif

/* Whether the variable is bound in `env` itself to a plain value: no promise, no active binding. */
static inline bool binds_value(SEXP symbol, SEXP env) {
#if R_VERSION < R_Version(4, 6, 0)
  if (!R_existsVarInFrame(env, symbol) || R_BindingIsActive(symbol, env)) {
    return false;
  }
  SEXP value = Rf_findVarInFrame(env, symbol);
  return TYPEOF(value) != PROMSXP && value != R_MissingArg;
#else
  return R_GetBindingType(symbol, env) == R_BindingTypeValue;
#endif
}

#endif
