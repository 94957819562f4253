#include "bridge/values/view.h"

#include <R_ext/Altrep.h>
#include <string.h>

#include "base/numbers.h"
#include "node/region.h"

static R_altrep_class_t classes[RAWSXP + 1];

static R_xlen_t length_of(SEXP x) { return (R_xlen_t)REAL(R_altrep_data2(x))[0]; }

static const void *data_or_null(SEXP x) { return R_ExternalPtrAddr(R_altrep_data1(x)); }

static void *data_of(SEXP x, Rboolean writable) {
  (void)writable;
  return R_ExternalPtrAddr(R_altrep_data1(x));
}

void view_on_load(DllInfo *library) {
  classes[LGLSXP] = R_make_altlogical_class("shared_logical", "tutti", library);
  classes[INTSXP] = R_make_altinteger_class("shared_integer", "tutti", library);
  classes[REALSXP] = R_make_altreal_class("shared_double", "tutti", library);
  classes[CPLXSXP] = R_make_altcomplex_class("shared_complex", "tutti", library);
  classes[RAWSXP] = R_make_altraw_class("shared_raw", "tutti", library);
  for (SEXPTYPE type = 0; type <= RAWSXP; type++) {
    if (element_bytes(type) > 0) {
      R_set_altrep_Length_method(classes[type], length_of);
      R_set_altvec_Dataptr_method(classes[type], data_of);
      R_set_altvec_Dataptr_or_null_method(classes[type], data_or_null);
    }
  }
}

struct mapping {
  struct region region;
  int64_t used;
};

static void unmap(SEXP pointer) { region_unmap(R_ExternalPtrAddr(pointer)); }

SEXP new_mapping(int64_t bytes) {
  /* The collector does not count shared memory, so it would let old values pile up. */
  static int64_t uncollected;
  if ((uncollected += bytes) > 256 * MIB) {
    uncollected = 0;
    R_gc();
  }
  SEXP home = PROTECT(Rf_allocVector(RAWSXP, sizeof(struct mapping)));
  SEXP mapping =
      PROTECT(R_MakeExternalPtr(memset(RAW(home), 0, sizeof(struct mapping)), R_NilValue, home));
  R_RegisterCFinalizer(mapping, unmap);
  UNPROTECT(2);
  return mapping;
}

SEXP next_view(SEXP mapping, SEXPTYPE type, int64_t length) {
  struct mapping *memory = R_ExternalPtrAddr(mapping);
  SEXP start = PROTECT(R_MakeExternalPtr(memory->region.start + memory->used, R_NilValue, mapping));
  const int64_t bytes = length * element_bytes(type);
  memory->used += bytes + view_padding(bytes);
  SEXP view = R_new_altrep(classes[type], start, PROTECT(Rf_ScalarReal((double)length)));
  UNPROTECT(2);
  return view;
}
