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
  const struct message message = pack_message(&call, x, 0);
  SEXP head = call_keep(&call, Rf_allocVector(RAWSXP, message.head_bytes));
  memcpy(RAW(head), message.head, (size_t)message.head_bytes);
  Rf_setAttrib(head, Rf_install("bulk"),
               call_keep(&call, Rf_ScalarReal((double)message.bulk_bytes)));
  return call_end_locally(&call, head);
}

/* Fills the sinks too, so that one which lies outside its vector is caught. */
SEXP fuzz_unpack(SEXP head, SEXP bulk_bytes) {
  struct call call;
  begin(&call);
  struct message message = {RAW(head), XLENGTH(head), (int64_t)Rf_asReal(bulk_bytes), NULL, NULL};
  SEXP x = call_keep(&call, unpack_message(&call, &message));
  cursor_write(&(struct cursor){message.sink, 0}, S_alloc(message.bulk_bytes + 1, 1),
               message.bulk_bytes);
  return call_end_locally(&call, x);
}
