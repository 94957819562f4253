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

/* Without room on the stack, so that the sanitizer sees each allocation. */
static void begin(struct arena *arena) { arena_open(arena, NULL, NULL); }

/* The head, with the size of the bulk as an attribute. */
SEXP fuzz_pack(SEXP x) {
  struct arena arena;
  begin(&arena);
  const struct message message = pack_message(&arena, x, 0);
  SEXP head = arena_keep(&arena, Rf_allocVector(RAWSXP, message.head_bytes));
  memcpy(RAW(head), message.head, (size_t)message.head_bytes);
  Rf_setAttrib(head, Rf_install("bulk"),
               arena_keep(&arena, Rf_ScalarReal((double)message.bulk_bytes)));
  return arena_close(&arena, head);
}

/* Fills the sinks too, so that one which lies outside its vector is caught. */
SEXP fuzz_unpack(SEXP head, SEXP bulk_bytes) {
  struct arena arena;
  begin(&arena);
  struct message message = {RAW(head), XLENGTH(head), (int64_t)Rf_asReal(bulk_bytes), NULL, NULL};
  SEXP x = arena_keep(&arena, unpack_message(&arena, &message));
  cursor_write(&(struct cursor){message.sink, 0}, S_alloc(message.bulk_bytes + 1, 1),
               message.bulk_bytes);
  return arena_close(&arena, x);
}
