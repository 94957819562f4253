/* A checksum of a value that is the same in another run of the script. It is part of the stored
 * format. The functions, environments and formulas in the value are only listed, for R to
 * follow. */
#include <string.h>

#include "bridge/entry.h"
#include "bridge/values/values.h"
#include "math/checksum.h"

enum { CHECKSUM, REFERENCES, SYMBOLS };

struct fingerprint {
  struct checksum checksum;
  SEXP found; /* the result; references and symbols are pairlists */
  SEXP owner; /* of the attributes under way */
};

static void add_number(struct fingerprint *print, int64_t number) {
  checksum_add(&print->checksum, &number, sizeof number);
}

/* Native text counts by its bytes, so that the locale makes no difference. */
static void add_string(struct fingerprint *print, SEXP string) {
  const void *mark = vmaxget();
  const char *text =
      Rf_getCharCE(string) == CE_LATIN1 ? Rf_translateCharUTF8(string) : CHAR(string);
  add_number(print, string == NA_STRING ? -1 : (int64_t)strlen(text));
  checksum_add(&print->checksum, text, (int64_t)strlen(text));
  vmaxset(mark);
}

static void note(const struct fingerprint *print, int32_t kind, SEXP x) {
  SET_VECTOR_ELT(print->found, kind, Rf_cons(x, VECTOR_ELT(print->found, kind)));
}

static void add_value(struct fingerprint *print, SEXP x);

/* Source references, addresses, and what data.table and Matrix cache as they work. */
static bool is_incidental(const char *name, SEXP owner) {
  static const char *const names[] = {"srcref", "srcfile", "wholeSrcref", ".Environment",
                                      ".internal.selfref"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    if (strcmp(name, names[i]) == 0) {
      return true;
    }
  }
  return (strcmp(name, "index") == 0 && Rf_inherits(owner, "data.table")) ||
         (strcmp(name, "factors") == 0 && Rf_isS4(owner) &&
          Rf_getAttrib(owner, Rf_install("Dim")) != R_NilValue);
}

static SEXP add_attribute(SEXP name, SEXP value, void *data) {
  struct fingerprint *print = data;
  SEXP owner = print->owner;
  if (!is_incidental(CHAR(PRINTNAME(name)), owner)) {
    add_string(print, PRINTNAME(name));
    add_value(print, value);
  }
  print->owner = owner;
  return NULL;
}

static void add_cells(struct fingerprint *print, SEXP x) {
  const bool names_field = CAR(x) == R_DollarSymbol || CAR(x) == Rf_install("@");
  int32_t position = 0;
  for (SEXP cell = x; cell != R_NilValue; cell = CDR(cell), position++) {
    add_string(print, TAG(cell) == R_NilValue ? NA_STRING : PRINTNAME(TAG(cell)));
    if (names_field && position == 2 && TYPEOF(CAR(cell)) == SYMSXP) {
      add_string(print, PRINTNAME(CAR(cell)));
    } else {
      add_value(print, Rf_inherits(CAR(cell), "srcref") ? R_NilValue : CAR(cell));
    }
  }
}

static void add_value(struct fingerprint *print, SEXP x) {
  const SEXPTYPE type = TYPEOF(x);
  R_CheckStack();
  add_number(print, type);
  add_number(print, Rf_isVector(x) || Rf_isPairList(x) ? Rf_xlength(x) : 0);
  if (type == SYMSXP) {
    add_string(print, PRINTNAME(x));
    note(print, SYMBOLS, x);
  } else if (type == LANGSXP || type == LISTSXP) {
    add_cells(print, x);
  } else if (element_bytes(type) > 0 && XLENGTH(x) > 0) {
    checksum_add(&print->checksum, DATAPTR_RO(x), XLENGTH(x) * element_bytes(type));
  }
  for (R_xlen_t i = 0; type == STRSXP && i < XLENGTH(x); i++) {
    add_string(print, STRING_ELT(x, i));
  }
  for (R_xlen_t i = 0; (type == VECSXP || type == EXPRSXP) && i < XLENGTH(x); i++) {
    add_value(print, VECTOR_ELT(x, i));
  }
  if (Rf_isFunction(x) || type == ENVSXP || (type == LANGSXP && Rf_inherits(x, "formula"))) {
    note(print, REFERENCES, x);
  }
  print->owner = x;
  R_mapAttrib(x, add_attribute, print);
}

/* list(checksum, references, symbols). */
SEXP r_fingerprint(SEXP x) {
  SEXP found =
      PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"checksum", "references", "symbols", ""}));
  struct fingerprint print = {.found = found};
  add_value(&print, x);
  SET_VECTOR_ELT(found, CHECKSUM, Rf_mkString(checksum_text(&print.checksum).text));
  UNPROTECT(1);
  return found;
}
