#include "bridge/values/values.h"

#include <langinfo.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/numbers.h"
#include "base/pages.h"

static SEXP package;

SEXP argument_symbols[ARGUMENT_COUNT], argument_defaults[ARGUMENT_COUNT];

void values_on_load(SEXP namespace) {
  static const char *const names[ARGUMENT_COUNT] = {
      "combine", "exact", "exclusive", "expr",  "from",  "name", "na.rm", "op",
      "options", "root",  "shared",    "split", "steps", "to",   "value", "x"};
  for (int32_t i = 0; i < ARGUMENT_COUNT; i++) {
    argument_symbols[i] = Rf_install(names[i]);
    argument_defaults[i] = R_NilValue;
  }
  R_PreserveObject(argument_defaults[ARGUMENT_COMBINE] = Rf_mkString("rows"));
  R_PreserveObject(argument_defaults[ARGUMENT_OP] = Rf_mkString("sum"));
  R_PreserveObject(argument_defaults[ARGUMENT_ROOT] = Rf_ScalarReal(0));
  R_PreserveObject(argument_defaults[ARGUMENT_EXACT] = argument_defaults[ARGUMENT_NA_RM] =
                       argument_defaults[ARGUMENT_SHARED] = Rf_ScalarLogical(FALSE));
  /* Kept from the collector, as C code of other packages can outlive an unloaded namespace. */
  R_PreserveObject(package = namespace);
}

SEXP call_r(const char *function, int32_t count, const SEXP *arguments) {
  SEXP call = PROTECT(Rf_lcons(Rf_install(function), Rf_allocList(count)));
  SEXP cell = CDR(call);
  for (int32_t i = 0; i < count; i++, cell = CDR(cell)) {
    SETCAR(cell, Rf_lang2(R_QuoteSymbol, arguments[i]));
  }
  SEXP result = PROTECT(Rf_eval(call, package));
  /* Otherwise R would go on counting these references, and copy an argument when it is changed. */
  for (cell = CDR(call); cell != R_NilValue; cell = CDR(cell)) {
    SETCADR(CAR(cell), R_NilValue);
  }
  UNPROTECT(2);
  return result;
}

void stop_tutti(const char *class, const char *format, ...) {
  /* Room for a path, and a sentence about it. */
  char text[8 * KIB];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  CALL_R("stop_tutti", PROTECT(Rf_mkString(class)), PROTECT(Rf_mkString(text)));
  __builtin_unreachable();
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

SEXP revive_table(SEXP x) {
  return TYPEOF(x) == VECSXP && Rf_inherits(x, "data.table") ? CALL_R("revive_table", x) : x;
}

SEXP renew_table(SEXP x) { return Rf_inherits(x, "data.table") ? CALL_R("renew_table", x) : x; }

bool is_table_index(SEXP attribute) {
  const char *name = CHAR(PRINTNAME(attribute));
  return strcmp(name, "sorted") == 0 || strcmp(name, "index") == 0;
}

bool is_of_class(SEXP attribute, const void *unused) {
  (void)unused;
  return attribute != R_NamesSymbol && attribute != R_DimSymbol && attribute != R_DimNamesSymbol &&
         attribute != R_TspSymbol;
}

static SEXP find_row_names(SEXP name, SEXP value, void *unused) {
  (void)unused;
  return name == R_RowNamesSymbol ? value : NULL;
}

/* R stores automatic ones as c(NA, -n), and would expand that for Rf_getAttrib(). */
SEXP given_row_names(SEXP frame, int64_t *rows) {
  SEXP names = R_mapAttrib(frame, find_row_names, NULL);
  *rows = names == NULL ? 0 : XLENGTH(names);
  const bool is_count =
      *rows == 2 && TYPEOF(names) == INTSXP && INTEGER_ELT(names, 0) == NA_INTEGER;
  *rows = is_count ? abs(INTEGER_ELT(names, 1)) : *rows;
  return is_count || *rows == 0 ? R_NilValue : names;
}

cetype_t native_encoding(void) {
  return strcmp(nl_langinfo(CODESET), "ISO-8859-1") == 0 ? CE_LATIN1 : CE_NATIVE;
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

static bool has_met_pointer;

/* Notes an external pointer that serialization would break. The two in a data.table do not
 * count, as they are made anew. */
static SEXP note_pointer(SEXP x, SEXP unused) {
  static SEXP to_table;
  (void)unused;
  if (TYPEOF(x) == EXTPTRSXP && R_ExternalPtrAddr(x) == R_NilValue) {
    to_table = R_ExternalPtrProtected(x);
  } else if (TYPEOF(x) == EXTPTRSXP) {
    has_met_pointer |= x != to_table && R_ExternalPtrAddr(x) != NULL;
  }
  return R_NilValue;
}

/* R's binary format needs no functions for single characters. */
bool serialize_to(SEXP x, void (*write)(void *to, const void *data, int64_t bytes), void *to) {
  struct stream_end end = {write, NULL, to};
  struct R_outpstream_st stream;
  R_InitOutPStream(&stream, &end, R_pstream_binary_format, 3, NULL, write_bytes, note_pointer,
                   R_NilValue);
  has_met_pointer = false;
  R_Serialize(x, &stream);
  return has_met_pointer;
}

SEXP unserialize_from(void (*read)(void *from, void *out, int64_t bytes), void *from) {
  struct stream_end end = {NULL, read, from};
  struct R_inpstream_st stream;
  R_InitInPStream(&stream, &end, R_pstream_binary_format, NULL, read_bytes, NULL, R_NilValue);
  return R_Unserialize(&stream);
}
