/* What happens when R loads the package. */
#include "bridge/entry.h"

#include <R_ext/Rdynload.h>
#include <R_ext/Visibility.h>

#include "bridge/collectives/interface.h"
#include "bridge/frame/async.h"
#include "bridge/frame/handle.h"
#include "bridge/frame/jump.h"
#include "bridge/values/view.h"

static SEXP stall_option, timeout_option;

/* Options are read when the job starts and whenever a wait grows long, not on every call. */
static status read_option(SEXP option, double *seconds) {
  SEXP value = Rf_GetOption1(option);
  const bool is_number =
      (TYPEOF(value) == REALSXP || TYPEOF(value) == INTSXP) && XLENGTH(value) == 1;
  if (is_number && Rf_asReal(value) > 0) {
    *seconds = Rf_asReal(value);
  } else if (value != R_NilValue) {
    return FAIL(STATUS_BAD_ARGUMENT, "The option `%s` must be a positive number of seconds.",
                CHAR(PRINTNAME(option)));
  }
  return STATUS_OK;
}

static status adjust_limits(struct wait_limits *limits) {
  TRY(read_option(stall_option, &limits->stall));
  return read_option(timeout_option, &limits->timeout);
}

SEXP r_on_load(SEXP namespace) {
  static const struct wait_host host = {jump_poll, adjust_limits};
  stall_option = Rf_install("tutti.stall");
  timeout_option = Rf_install("tutti.timeout");
  values_on_load(namespace);
  wait_set_host(&host);
  job_on_load();
  return R_NilValue;
}

#define WRAP(name)                                                                                 \
  static SEXP external_##name(SEXP call, SEXP op, SEXP arguments, SEXP env) {                      \
    (void)call, (void)op;                                                                          \
    return r_##name(CDR(arguments), env);                                                          \
  }
LAZY_ENTRY_POINTS(WRAP)

attribute_visible void R_init_tutti(DllInfo *library);

attribute_visible void R_init_tutti(DllInfo *library) {
#define ROW(name, count) {#name, (DL_FUNC)(void (*)(void))r_##name, count},
  static const R_CallMethodDef routines[] = {ENTRY_POINTS(ROW){NULL, NULL, 0}};
#define LAZY_ROW(name) {#name, (DL_FUNC)(void (*)(void))external_##name, -1},
  static const R_ExternalMethodDef lazy_routines[] = {LAZY_ENTRY_POINTS(LAZY_ROW){NULL, NULL, 0}};
  R_registerRoutines(library, NULL, routines, NULL, lazy_routines);
  R_RegisterCCallable("tutti", "tutti_interface", (DL_FUNC)(void (*)(void))interface_for);
  handle_on_load();
  jump_on_load();
  call_on_load();
  async_on_load();
  view_on_load(library);
  R_useDynamicSymbols(library, FALSE);
  R_forceSymbols(library, TRUE);
}
