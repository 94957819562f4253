#include "bridge/values/temporary.h"

/* Below this, a new vector costs less than the checks. */
enum { LARGE = 8192, LIST_ELEMENT_BYTES = 256 };

static int64_t unshared_bytes(SEXP x, int32_t depth) {
  if (MAYBE_SHARED(x) || ALTREP(x) || depth > MOST_REDUCED_DEPTH) {
    return 0;
  }
  int64_t bytes = element_bytes(TYPEOF(x)) > 0 ? XLENGTH(x) * element_bytes(TYPEOF(x)) : 0;
  for (R_xlen_t i = 0; TYPEOF(x) == VECSXP && i < XLENGTH(x) && bytes < LARGE; i++) {
    bytes += LIST_ELEMENT_BYTES + unshared_bytes(VECTOR_ELT(x, i), depth + 1);
  }
  return bytes;
}

/* A promise counts as one reference, even where dots or method dispatch let other frames see it. */
static bool owns_promises(SEXP env) {
  static SEXP sys_call, generic;
  if (sys_call == NULL) {
    generic = Rf_install(".Generic");
    R_PreserveObject(sys_call = Rf_lang1(Rf_findFun(Rf_install("sys.call"), R_BaseEnv)));
  }
  for (SEXP cell = Rf_eval(sys_call, env); cell != R_NilValue; cell = CDR(cell)) {
    if (CAR(cell) == R_DotsSymbol || TYPEOF(CAR(cell)) == PROMSXP) {
      return false;
    }
  }
  return !R_existsVarInFrame(env, generic);
}

bool is_large_temporary(SEXP x, SEXP env) {
  if (unshared_bytes(x, 0) < LARGE || !owns_promises(env)) {
    return false;
  }
  CALL_R("count_stack_references", R_NilValue);
  return !MAYBE_SHARED(x);
}
