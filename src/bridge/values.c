#include "bridge/values.h"

#include "base/numbers.h"
#include "base/pages.h"

static SEXP package;

/* Kept from the collector, as C code of other packages can outlive an unloaded namespace. */
void values_on_load(SEXP namespace) { R_PreserveObject(package = namespace); }

SEXP call_r(const char *function, int32_t count, const SEXP *arguments) {
  SEXP call = PROTECT(Rf_lcons(Rf_install(function), Rf_allocList(count)));
  SEXP cell = CDR(call);
  for (int32_t i = 0; i < count; i++, cell = CDR(cell)) {
    SETCAR(cell, Rf_lang2(R_QuoteSymbol, arguments[i]));
  }
  SEXP result = PROTECT(Rf_eval(call, package));
  /* Or the dead call would make its arguments look shared for ever. */
  for (cell = CDR(call); cell != R_NilValue; cell = CDR(cell)) {
    SETCADR(CAR(cell), R_NilValue);
  }
  UNPROTECT(2);
  return result;
}

void check_depth(int32_t depth, int32_t most) {
  if (depth > most) {
    CALL_R("stop_too_deep", PROTECT(Rf_ScalarInteger(most)));
  }
}

uint8_t *writable_bytes(SEXP x) {
  switch (TYPEOF(x)) {
  case REALSXP:
    return (uint8_t *)REAL(x);
  case CPLXSXP:
    return (uint8_t *)COMPLEX(x);
  case RAWSXP:
    return RAW(x);
  default:
    return (uint8_t *)INTEGER(x);
  }
}

SEXP new_vector(SEXPTYPE type, int64_t length) {
  SEXP x = Rf_allocVector(type, length);
  if (element_bytes(type) > 0) {
    pages_expect_writes(writable_bytes(x), length * element_bytes(type));
  }
  return x;
}

struct stream_end {
  void (*write)(void *, const void *, int64_t);
  void (*read)(void *, void *, int64_t);
  void *context;
};

static void write_bytes(R_outpstream_t stream, void *data, int bytes) {
  const struct stream_end *end = stream->data;
  end->write(end->context, data, bytes);
}

static void read_bytes(R_inpstream_t stream, void *out, int bytes) {
  const struct stream_end *end = stream->data;
  end->read(end->context, out, bytes);
}

/* The binary format never reads or writes a single character. */
void serialize_to(SEXP x, void (*write)(void *to, const void *data, int64_t bytes), void *to) {
  struct stream_end end = {write, NULL, to};
  struct R_outpstream_st stream;
  R_InitOutPStream(&stream, &end, R_pstream_binary_format, 3, NULL, write_bytes, NULL, R_NilValue);
  R_Serialize(x, &stream);
}

SEXP unserialize_from(void (*read)(void *from, void *out, int64_t bytes), void *from) {
  struct stream_end end = {NULL, read, from};
  struct R_inpstream_st stream;
  R_InitInPStream(&stream, &end, R_pstream_binary_format, NULL, read_bytes, NULL, R_NilValue);
  return R_Unserialize(&stream);
}
