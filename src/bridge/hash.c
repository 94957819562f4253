#include "bridge/hash.h"

#include "base/numbers.h"

static uint64_t hash_string(uint64_t hash, SEXP string) {
  if (string == NA_STRING) {
    return hash_word(hash, UINT64_MAX);
  }
  const char *text = CHAR(string);
  const int32_t length = LENGTH(string);
  char high_bits = 0;
  for (int32_t i = 0; i < length; i++) {
    high_bits |= text[i] & 0x80;
  }
  if (high_bits == 0 || Rf_getCharCE(string) == CE_BYTES) {
    return hash_bytes(hash, text, length);
  }
  const void *mark = vmaxget();
  hash = hash_text(hash, Rf_translateCharUTF8(string));
  vmaxset(mark);
  return hash;
}

/* A loop passes the same names again and again, and comparing addresses is far faster than
 * hashing. What is remembered is a copy, as data.table renames in place. */
static uint64_t hash_strings(SEXP x) {
  enum { SHORTEST = 6, LONGEST = 1 << 18, SIZE_CLASSES = 19 };
  static SEXP copies;
  static uint64_t hashes[SIZE_CLASSES];
  const SEXP *strings = STRING_PTR_RO(x);
  const R_xlen_t length = XLENGTH(x);
  const bool is_remembered = length >= SHORTEST && length < LONGEST;
  const int32_t place = is_remembered ? 64 - __builtin_clzll((uint64_t)length) : 0;
  if (copies == NULL) {
    R_PreserveObject(copies = Rf_allocVector(VECSXP, SIZE_CLASSES));
  }
  SEXP copy = VECTOR_ELT(copies, place);
  if (is_remembered && Rf_xlength(copy) == length &&
      memcmp(STRING_PTR_RO(copy), strings, (size_t)length * sizeof(SEXP)) == 0) {
    return hashes[place];
  }
  uint64_t hash = 0;
  /* Each string is hashed apart, so that the processor can overlap them. */
  for (R_xlen_t i = 0; i < length; i++) {
    hash = hash_word(hash, hash_string(0, strings[i]));
  }
  if (is_remembered) {
    copy = SET_VECTOR_ELT(copies, place, Rf_allocVector(STRSXP, length));
    Rf_copyVector(copy, x);
    hashes[place] = hash;
  }
  return hash;
}

static uint64_t hash_nested(uint64_t hash, SEXP x, int32_t depth) {
  const SEXPTYPE type = TYPEOF(x);
  check_depth(depth, MOST_DEPTH);
  hash = hash_word(hash, type);
  switch (type) {
  case STRSXP:
    return hash_word(hash, hash_strings(x));
  case VECSXP:
    for (R_xlen_t i = 0; i < XLENGTH(x); i++) {
      hash = hash_nested(hash, VECTOR_ELT(x, i), depth + 1);
    }
    return hash_nested(hash, Rf_getAttrib(x, R_NamesSymbol), depth);
  case SYMSXP:
    return hash_string(hash, PRINTNAME(x));
  case CLOSXP:
    return hash_nested(hash, R_ClosureExpr(x), depth);
  case LANGSXP:
    /* Beyond this depth code counts as equal, rather than as an error. */
    for (SEXP cell = x; cell != R_NilValue && depth < MOST_DEPTH / 2; cell = CDR(cell)) {
      const bool is_source = Rf_inherits(CAR(cell), "srcref");
      hash = hash_nested(hash, is_source ? R_NilValue : CAR(cell), depth + 1);
    }
    return hash;
  default:
    return element_bytes(type) == 0
               ? hash
               : hash_bytes(hash, DATAPTR_RO(x), XLENGTH(x) * element_bytes(type));
  }
}

uint64_t hash_value(uint64_t hash, SEXP x) {
  hash = hash_nested(hash, PROTECT(x), 0);
  UNPROTECT(1);
  return hash;
}
