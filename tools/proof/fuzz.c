/* Gives fuzz.R the packer and the unpacker. Linked with the package's own objects. */
#include <R_ext/Visibility.h>

#include "bridge/values/unpack.h"

attribute_visible SEXP fuzz_load(SEXP namespace);
attribute_visible SEXP fuzz_pack(SEXP x);
attribute_visible SEXP fuzz_unpack(SEXP head, SEXP bulk_bytes);

SEXP fuzz_load(SEXP namespace) {
  values_on_load(namespace);
  return R_NilValue;
}

static void begin(struct call *call) {
  static struct arena unused;
  call_begin_locally(call, &unused);
  call->spare_bytes = 0; /* so that the sanitizer sees each allocation */
}

/* The head, with the size of the bulk as an attribute. */
SEXP fuzz_pack(SEXP x) {
  struct call call;
  begin(&call);
  const struct part part = pack_part(&call, x, 0);
  SEXP head = call_keep(&call, Rf_allocVector(RAWSXP, part.head_bytes));
  memcpy(RAW(head), part.head, (size_t)part.head_bytes);
  Rf_setAttrib(head, Rf_install("bulk"), call_keep(&call, Rf_ScalarReal((double)part.bulk_bytes)));
  return call_end_locally(&call, head);
}

/* Fills the sinks too, so that one which lies outside its vector is caught. */
SEXP fuzz_unpack(SEXP head, SEXP bulk_bytes) {
  struct call call;
  begin(&call);
  struct part part = {RAW(head), XLENGTH(head), (int64_t)Rf_asReal(bulk_bytes), NULL, NULL};
  SEXP x = call_keep(&call, unpack_part(&call, &part));
  cursor_write(&(struct cursor){part.sink, 0}, S_alloc(part.bulk_bytes + 1, 1), part.bulk_bytes);
  return call_end_locally(&call, x);
}
