#include "bridge/stored.h"

#include <string.h>

#include "bridge/entry.h"

static const char *const stored_classes[][2] = {
    {"factor"},   {"ordered", "factor"}, {"Date"},         {"IDate", "Date"}, {"POSIXct", "POSIXt"},
    {"difftime"}, {"integer64"},         {"float32_bits"}, {"AsIs"}};

static bool is_class(SEXP class, const char *const names[2]) {
  const R_xlen_t count = names[1] == NULL ? 1 : 2;
  bool equal = XLENGTH(class) == count;
  for (R_xlen_t i = 0; equal && i < count; i++) {
    equal = strcmp(CHAR(STRING_ELT(class, i)), names[i]) == 0;
  }
  return equal;
}

bool is_stored(SEXP x) {
  const bool is_vector = x == R_NilValue || TYPEOF(x) == VECSXP || Rf_isVectorAtomic(x);
  if (!is_vector || !Rf_isObject(x)) {
    return is_vector;
  }
  SEXP class = Rf_getAttrib(x, R_ClassSymbol);
  for (size_t i = 0; i < sizeof stored_classes / sizeof *stored_classes; i++) {
    if (is_class(class, stored_classes[i])) {
      return true;
    }
  }
  return false;
}

static SEXP find_dropped_attribute(SEXP name, SEXP value, void *x) {
  const char *text = CHAR(PRINTNAME(name));
  const bool is_of_class = name == R_ClassSymbol || name == R_LevelsSymbol ||
                           strcmp(text, "tzone") == 0 || strcmp(text, "units") == 0;
  return name == R_NamesSymbol || (is_of_class && Rf_isObject(x)) ? NULL : value;
}

bool has_only_joined_attributes(SEXP x) {
  return R_mapAttrib(x, find_dropped_attribute, x) == NULL;
}

SEXP r_are_stored(SEXP list) {
  SEXP answers = PROTECT(Rf_allocVector(LGLSXP, XLENGTH(list)));
  for (R_xlen_t i = 0; i < XLENGTH(list); i++) {
    LOGICAL(answers)[i] = is_stored(VECTOR_ELT(list, i));
  }
  UNPROTECT(1);
  return answers;
}
