#include "bridge/values/kind.h"

#include "bridge/entry.h"

#define EXTREMES (OP_BIT(OP_MIN) | OP_BIT(OP_MAX))
#define BITWISE (OP_BIT(OP_BAND) | OP_BIT(OP_BOR) | OP_BIT(OP_BXOR))
#define ARITHMETIC (OP_BIT(OP_SUM) | OP_BIT(OP_PROD) | OP_BIT(OP_MEAN) | EXTREMES)
#define OF_TIMES (EXTREMES | OP_BIT(OP_MEAN) | OP_BIT(OP_RANK_MIN) | OP_BIT(OP_RANK_MAX))
#define EVERY_OP (OP_BIT(OP_COUNT) - 1)

static const struct kind kinds[] = {
    {"", NULL, NULL, AS_STORED, EVERY_OP, EVERY_OP, 0},
    {"factor", NULL, "levels", AS_FACTOR, 0, 0, TYPE_INTEGER},
    {"ordered", NULL, "levels", AS_FACTOR, 0, 0, TYPE_INTEGER},
    {"data.frame", NULL, NULL, AS_FRAME, EVERY_OP, EVERY_OP, 0},
    {"tbl_df", "tibble", NULL, AS_FRAME, EVERY_OP, EVERY_OP, 0},
    {"data.table", "data.table", NULL, AS_FRAME, EVERY_OP, EVERY_OP, 0},
    {"Date", NULL, NULL, AS_STORED, OF_TIMES, ARITHMETIC, 0},
    {"IDate", "data.table", NULL, AS_STORED, OF_TIMES, ARITHMETIC, TYPE_INTEGER},
    {"POSIXct", NULL, "tzone", AS_STORED, OF_TIMES, ARITHMETIC, 0},
    {"difftime", NULL, "units", AS_STORED, OF_TIMES | OP_BIT(OP_SUM), ARITHMETIC, 0},
    {"integer64", "bit64", NULL, AS_STORED, EVERY_OP & ~BITWISE, ARITHMETIC, TYPE_INT64},
    {"float32", "float", NULL, BY_METHODS, EVERY_OP & ~BITWISE, ARITHMETIC, TYPE_FLOAT},
    {"table", NULL, NULL, AS_BARE, EVERY_OP, ARITHMETIC | BITWISE, 0},
    {"ts", NULL, NULL, AS_BARE, EVERY_OP, EVERY_OP, 0},
    {"AsIs", NULL, NULL, AS_STORED, EVERY_OP, EVERY_OP, 0},
};

enum { KINDS = sizeof kinds / sizeof *kinds, BARE = 0, AS_IS = KINDS - 1 };

value_type stored_type(SEXPTYPE storage) {
  static const value_type types[] = {[LGLSXP] = TYPE_LOGICAL,
                                     [INTSXP] = TYPE_INTEGER,
                                     [REALSXP] = TYPE_DOUBLE,
                                     [CPLXSXP] = TYPE_COMPLEX};
  return storage <= CPLXSXP ? types[storage] : TYPE_RAW;
}

SEXPTYPE storage_of(value_type type) {
  static const SEXPTYPE storage[TYPE_COUNT] = {LGLSXP, INTSXP,  REALSXP, CPLXSXP,
                                               RAWSXP, REALSXP, INTSXP};
  return storage[type];
}

SEXP elements_of(SEXP x) {
  return TYPEOF(x) == S4SXP && Rf_inherits(x, "float32") ? R_do_slot(x, Rf_install("Data")) : x;
}

/* The kind of the first class that has one, and how many classes come before that. I() only marks
 * the class that follows it. */
static const struct kind *find_kind(SEXP classes, R_xlen_t *before) {
  static bool is_loaded[KINDS];
  for (*before = 0; *before < XLENGTH(classes); ++*before) {
    const char *class = CHAR(STRING_ELT(classes, *before));
    for (int32_t i = BARE + 1; i < (*before + 1 == XLENGTH(classes) ? KINDS : AS_IS); i++) {
      if (class[0] == kinds[i].class[0] && strcmp(class, kinds[i].class) == 0) {
        if (kinds[i].package != NULL && !is_loaded[i]) {
          CALL_R("load_package", PROTECT(Rf_mkString(kinds[i].package)));
          UNPROTECT(1);
          is_loaded[i] = true;
        }
        return &kinds[i];
      }
    }
  }
  return NULL;
}

static bool has_storage_of(SEXP x, const struct kind *kind) {
  if (kind->type != 0) {
    return (SEXPTYPE)TYPEOF(elements_of(x)) == storage_of(kind->type);
  }
  const bool may_be_list =
      kind == &kinds[BARE] || kind == &kinds[AS_IS] || kind->joined == AS_FRAME;
  return TYPEOF(x) == VECSXP ? may_be_list : Rf_isVectorAtomic(x) && kind->joined != AS_FRAME;
}

const struct kind *kind_of(SEXP x, purpose wanted) {
  R_xlen_t before = 0;
  SEXP classes = Rf_isObject(x) ? Rf_getAttrib(x, R_ClassSymbol) : NULL;
  const struct kind *kind = classes == NULL ? &kinds[BARE] : find_kind(classes, &before);
  if (kind == NULL || !has_storage_of(x, kind) ||
      (wanted == TO_JOIN && kind->joined == BY_METHODS)) {
    return NULL;
  }
  if (before == 0) {
    return kind;
  }
  SEXP own = PROTECT(Rf_xlengthgets(classes, before));
  SEXP to_join = PROTECT(Rf_ScalarLogical(wanted == TO_JOIN));
  const bool overrides = Rf_asLogical(CALL_R("is_foreign_subclass", x, own, to_join));
  UNPROTECT(2);
  return overrides ? NULL : kind;
}

bool is_exactly(SEXP x, const struct kind *kind) {
  return !Rf_isObject(x) ||
         strcmp(CHAR(STRING_ELT(Rf_getAttrib(x, R_ClassSymbol), 0)), kind->class) == 0;
}

bool may_need_package(SEXP x) {
  R_xlen_t before = 0;
  const struct kind *kind = find_kind(Rf_getAttrib(x, R_ClassSymbol), &before);
  return kind == NULL || before > 0 || kind->package != NULL;
}

bool is_blank(SEXP x) {
  bool blank = TYPEOF(x) == LGLSXP && !Rf_isObject(x);
  for (R_xlen_t i = 0; blank && i < XLENGTH(x); i++) {
    blank = LOGICAL_ELT(x, i) == NA_LOGICAL;
  }
  return blank;
}

SEXP r_is_blank(SEXP x) { return Rf_ScalarLogical(is_blank(x)); }

/* For R: how a value is joined. */
SEXP r_joined_form(SEXP x) {
  static const char *const forms[] = {"vector", "vector", "list", "bare"};
  const struct kind *kind = kind_of(x, TO_JOIN);
  return Rf_mkString(kind == NULL ? "foreign" : forms[kind->joined]);
}
