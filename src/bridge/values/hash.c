#include "bridge/values/hash.h"

#include "base/numbers.h"
#include "bridge/entry.h"

static uint64_t hash_string(uint64_t hash, SEXP string) {
  return string == NA_STRING
             ? hash_word(hash, UINT64_MAX)
             : hash_bytes(hash + Rf_getCharCE(string), CHAR(string), LENGTH(string));
}

/* A loop passes the same names again and again, so the last vector of each size class is
 * remembered with its hash. It is remembered as a copy, as data.table renames in place. */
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

static uint64_t hash_nested(uint64_t hash, SEXP x, int32_t depth);

struct attribute_hash {
  attribute_filter *counts;
  const void *context;
  int32_t depth;
  uint64_t sum;
};

static SEXP add_attribute(SEXP name, SEXP value, void *data) {
  struct attribute_hash *attributes = data;
  if (attributes->counts == NULL || attributes->counts(name, attributes->context)) {
    attributes->sum += hash_nested(hash_string(0, PRINTNAME(name)), value, attributes->depth);
  }
  return NULL;
}

static uint64_t sum_attributes(SEXP x, struct attribute_hash attributes) {
  R_mapAttrib(x, add_attribute, &attributes);
  return attributes.sum;
}

uint64_t hash_attributes(SEXP x, attribute_filter *counts, const void *context) {
  return ANY_ATTRIB(x) ? sum_attributes(x, (struct attribute_hash){counts, context, 0, 0}) : 0;
}

static uint64_t hash_nested(uint64_t hash, SEXP x, int32_t depth) {
  const SEXPTYPE type = TYPEOF(x);
  check_depth(depth, MOST_DEPTH);
  hash = hash_word(hash, type);
  if ((Rf_isVector(x) || type == S4SXP) && ANY_ATTRIB(x)) {
    hash += sum_attributes(x, (struct attribute_hash){.depth = depth + 1});
  }
  switch (type) {
  case STRSXP:
    return hash_word(hash, hash_strings(x));
  case VECSXP:
  case EXPRSXP:
    for (R_xlen_t i = 0; i < XLENGTH(x); i++) {
      hash = hash_nested(hash, VECTOR_ELT(x, i), depth + 1);
    }
    return hash;
  case SYMSXP:
    return hash_string(hash, PRINTNAME(x));
  case CLOSXP:
    return hash_nested(hash, R_ClosureExpr(x), depth);
  case LANGSXP:
    /* Code that is nested deeper is ignored, so that it is no error. */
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

static SEXP comparable_string(SEXP string) {
  const cetype_t encoding = Rf_getCharCE(string);
  char high_bits = 0;
  for (const char *next = CHAR(string); encoding == CE_NATIVE && *next != 0; next++) {
    high_bits |= *next & 0x80;
  }
  if (encoding != CE_LATIN1 && (high_bits == 0 || native_encoding() != CE_LATIN1)) {
    return high_bits == 0 ? string : Rf_mkCharCE(CHAR(string), CE_UTF8);
  }
  const void *mark = vmaxget();
  string = Rf_mkCharCE(Rf_translateCharUTF8(string), CE_UTF8);
  vmaxset(mark);
  return string;
}

/* The index of the first string that comparable_string() changes, or else the length. */
static R_xlen_t first_incomparable(const SEXP *strings, R_xlen_t length) {
  enum { BITS = 10 };
  SEXP seen[1 << BITS];
  const bool remembers = length > 1 << BITS;
  memset(seen, 0, remembers ? sizeof seen : 0);
  for (R_xlen_t i = 0; i < length; i++) {
    SEXP *place = &seen[hash_address(strings[i], BITS)];
    if (!remembers || *place != strings[i]) {
      prefetch_string(strings, i, length);
      if (comparable_string(*place = strings[i]) != strings[i]) {
        return i;
      }
    }
  }
  return length;
}

SEXP comparable_text(SEXP strings) {
  if (first_incomparable(STRING_PTR_RO(strings), XLENGTH(strings)) == XLENGTH(strings)) {
    return strings;
  }
  SEXP copy = PROTECT(Rf_allocVector(STRSXP, XLENGTH(strings)));
  for (R_xlen_t i = 0; i < XLENGTH(copy); i++) {
    SET_STRING_ELT(copy, i, comparable_string(STRING_ELT(strings, i)));
  }
  UNPROTECT(1);
  return copy;
}

SEXP r_comparable_text(SEXP strings) { return comparable_text(strings); }
