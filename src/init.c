/* What happens when R loads the package. */
#include "bridge/entry.h"

#include <R_ext/Rdynload.h>
#include <R_ext/Visibility.h>

#include "bridge/handle.h"
#include "bridge/interface.h"
#include "bridge/shared.h"

static void check_interrupt(void *unused) {
  (void)unused;
  R_CheckUserInterrupt();
}

/* A team is interrupted as a whole. The rank that is being waited for drops out, which ends the
 * wait with all ranks still in step. */
static bool interrupted(void) { return !job_is_team() && !R_ToplevelExec(check_interrupt, NULL); }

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
  static const struct wait_host host = {interrupted, adjust_limits};
  stall_option = Rf_install("tutti.stall");
  timeout_option = Rf_install("tutti.timeout");
  values_on_load(namespace);
  handle_on_load();
  wait_set_host(&host);
  job_on_load();
  return R_NilValue;
}

attribute_visible void R_init_tutti(DllInfo *library);

attribute_visible void R_init_tutti(DllInfo *library) {
#define ROW(name, count) {#name, (DL_FUNC)(void (*)(void))r_##name, count},
  static const R_CallMethodDef routines[] = {ENTRY_POINTS(ROW){NULL, NULL, 0}};
  R_registerRoutines(library, NULL, routines, NULL, NULL);
  R_RegisterCCallable("tutti", "tutti_interface", (DL_FUNC)(void (*)(void))interface_for);
  shared_on_load(library);
  R_useDynamicSymbols(library, FALSE);
  R_forceSymbols(library, TRUE);
}
