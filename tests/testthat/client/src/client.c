#define R_NO_REMAP
#include <Rinternals.h>
#include <tutti.h>

SEXP matrix_product(SEXP x, SEXP handle);
void R_init_client(DllInfo *library);

static void check(tutti_status status) {
  if (status != TUTTI_OK) {
    Rf_error("%s: %s", tutti_status_text(status), tutti_last_message());
  }
}

static SEXP summed(SEXP x, SEXP root, SEXP handle) {
  tutti_comm *comm = NULL;
  check(tutti_comm_of(handle, &comm));
  SEXP total = PROTECT(Rf_duplicate(x));
  void *data = Rf_isReal(x) ? (void *)REAL(total) : (void *)INTEGER(total);
  const tutti_type type = Rf_isReal(x) ? TUTTI_DOUBLE : TUTTI_INTEGER;
  check(tutti_reduce(data, data, XLENGTH(x), type, TUTTI_SUM, Rf_asInteger(root), comm));
  check(tutti_bcast(data, XLENGTH(x), type, Rf_asInteger(root) < 0 ? 0 : Rf_asInteger(root), comm));
  UNPROTECT(1);
  return total;
}

static SEXP pooled(SEXP x, SEXP handle) {
  tutti_comm *comm = NULL;
  check(tutti_comm_of(handle, &comm));
  int64_t *counts = (int64_t *)S_alloc(tutti_size(comm), sizeof(int64_t));
  int64_t total = counts[tutti_rank(comm)] = XLENGTH(x);
  check(tutti_allreduce(counts, counts, tutti_size(comm), TUTTI_INT64, TUTTI_MAX, comm));
  check(tutti_allreduce(&total, &total, 1, TUTTI_INT64, TUTTI_SUM, comm));
  SEXP all = PROTECT(Rf_allocVector(REALSXP, total));
  check(tutti_allgatherv(REAL(x), REAL(all), counts, TUTTI_DOUBLE, comm));
  check(tutti_barrier(comm));
  UNPROTECT(1);
  return all;
}

void R_init_client(DllInfo *library) {
  static const R_CallMethodDef routines[] = {
      {"summed", (DL_FUNC)(void (*)(void))summed, 3},
      {"pooled", (DL_FUNC)(void (*)(void))pooled, 2},
      {"matrix_product", (DL_FUNC)(void (*)(void))matrix_product, 2},
      {NULL, NULL, 0}};
  R_registerRoutines(library, NULL, routines, NULL, NULL);
  R_useDynamicSymbols(library, FALSE);
}
