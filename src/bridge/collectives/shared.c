/* node_shared(): vectors that are views of a node's one copy. The view is copy-on-write because R
 * asks for a writable pointer even to read. */
#include "bridge/collectives/shared.h"

#include <R_ext/Altrep.h>

#include "base/numbers.h"
#include "bridge/entry.h"
#include "bridge/frame/options.h"
#include "core/replica.h"

static R_altrep_class_t classes[RAWSXP + 1];

static const struct region *view_of(SEXP x) { return R_ExternalPtrAddr(R_altrep_data1(x)); }

static R_xlen_t length_of(SEXP x) { return view_of(x)->bytes / max64(element_bytes(TYPEOF(x)), 1); }

static const void *data_or_null(SEXP x) { return view_of(x)->start; }

static void *data_of(SEXP x, Rboolean writable) {
  (void)writable;
  return view_of(x)->start;
}

void shared_on_load(DllInfo *library) {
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

static void unmap(SEXP pointer) { region_unmap(R_ExternalPtrAddr(pointer)); }

struct sharing {
  struct call call;
  SEXP x, outline, root;
  const void *data;
};

static SEXP prepare(void *data) {
  struct sharing *sharing = data;
  sharing->data = sharing->x == R_NilValue ? NULL : DATAPTR_RO(sharing->x);
  SEXP home = PROTECT(Rf_allocVector(RAWSXP, sizeof(struct region)));
  SEXP pointer =
      PROTECT(R_MakeExternalPtr(memset(RAW(home), 0, sizeof(struct region)), R_NilValue, home));
  R_RegisterCFinalizer(pointer, unmap);
  UNPROTECT(2);
  return pointer;
}

static SEXP share(void *data) {
  struct sharing *sharing = data;
  struct call *call = &sharing->call;
  SEXP outline = sharing->outline;
  const int32_t from = call_root(call, sharing->root);
  const SEXPTYPE type = Rf_str2type(CHAR(STRING_ELT(VECTOR_ELT(outline, 0), 0)));
  const int64_t bytes = (int64_t)Rf_asReal(VECTOR_ELT(outline, 1)) * element_bytes(type);
  SEXP pointer = call_keep(call, call_prepare(call, prepare, sharing));
  struct region *view = R_ExternalPtrAddr(pointer);
  check_status(call,
               comm_replicate(call->comm, call_intent(call), sharing->data, bytes, from, view));
  check_status(call, round_confirm(call->comm));
  call_done(call);
  if (view->start == NULL) {
    return R_NilValue;
  }
  SEXP shared = call_keep(call, R_new_altrep(classes[type], pointer, R_NilValue));
  SEXP attributes = VECTOR_ELT(outline, 2);
  for (R_xlen_t i = 0; i < Rf_xlength(attributes); i++) {
    SEXP name = STRING_ELT(Rf_getAttrib(attributes, R_NamesSymbol), i);
    Rf_setAttrib(shared, Rf_installTrChar(name), VECTOR_ELT(attributes, i));
  }
  return shared;
}

/* `x` is NULL but on the root; `outline` is list(type, length, attributes) on all ranks. Returns
 * NULL where the nodes cannot share it. */
SEXP r_node_shared(SEXP x, SEXP outline, SEXP root, SEXP steps) {
  struct sharing sharing = {.x = x, .outline = outline, .root = root};
  return call_run(&sharing.call, (struct call_kind){FRAME_COLLECTIVE, "share", share}, steps, NULL);
}
