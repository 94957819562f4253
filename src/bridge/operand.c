#include "bridge/operand.h"

#include <strings.h>

#include "base/numbers.h"
#include "bridge/entry.h"

/* The first OP_COUNT are in the order of reduce_op. `is_function` marks base functions. */
static const struct spelling {
  const char *name;
  reduce_op op;
  bool is_function;
} spellings[] = {
    {"sum", OP_SUM, true},
    {"prod", OP_PROD, true},
    {"min", OP_MIN, true},
    {"max", OP_MAX, true},
    {"mean", OP_MEAN, true},
    {"all", OP_ALL, true},
    {"any", OP_ANY, true},
    {"band", OP_BAND, false},
    {"bor", OP_BOR, false},
    {"bxor", OP_BXOR, false},
    {"rank.min", OP_RANK_MIN, false},
    {"rank.max", OP_RANK_MAX, false},
    {"land", OP_ALL, false},
    {"lor", OP_ANY, false},
    {"+", OP_SUM, true},
    {"*", OP_PROD, true},
    {"pmin", OP_MIN, true},
    {"pmax", OP_MAX, true},
    {"pmin.int", OP_MIN, true},
    {"pmax.int", OP_MAX, true},
    {"&", OP_ALL, true},
    {"|", OP_ANY, true},
    {"&&", OP_ALL, true},
    {"||", OP_ANY, true},
    {"bitwAnd", OP_BAND, true},
    {"bitwOr", OP_BOR, true},
    {"bitwXor", OP_BXOR, true},
};

enum { SPELLINGS = sizeof spellings / sizeof *spellings };

static reduce_op op_named(SEXP name) {
  for (int32_t i = 0; i < SPELLINGS && TYPEOF(name) == STRSXP && XLENGTH(name) == 1; i++) {
    if (strcasecmp(CHAR(STRING_ELT(name, 0)), spellings[i].name) == 0) {
      return spellings[i].op;
    }
  }
  return OP_CUSTOM;
}

static reduce_op op_of_function(SEXP function) {
  static SEXP base_functions[SPELLINGS];
  for (int32_t i = 0; i < SPELLINGS; i++) {
    if (base_functions[i] == NULL && spellings[i].is_function) {
      base_functions[i] = Rf_findFun(Rf_install(spellings[i].name), R_BaseEnv);
    }
    if (function == base_functions[i]) {
      return spellings[i].op;
    }
  }
  /* Packages such as Matrix mask base functions with S4 generics of the same meaning. */
  return op_named(Rf_getAttrib(function, Rf_install("generic")));
}

reduce_op op_of(struct call *call, SEXP op) {
  if (Rf_isFunction(op)) {
    return op_of_function(op);
  }
  const reduce_op named = op_named(op);
  if (named == OP_CUSTOM) {
    call_reject(call,
                "`op` must be a function of two arguments, or one of \"sum\", \"prod\", \"min\", "
                "\"max\", \"mean\", \"all\", \"any\", \"band\", \"bor\", \"bxor\", \"rank.min\" "
                "and \"rank.max\".");
  }
  return named;
}

SEXP r_op_name(SEXP op) {
  const reduce_op known = op_of(NULL, op);
  return known == OP_CUSTOM ? R_NilValue : Rf_mkString(spellings[known].name);
}

struct reduction call_reduction(struct call *call, SEXP op, SEXP na_rm, SEXP exact) {
  struct reduction reduction = {.op = op_of(call, op)};
  const bool custom = reduction.op == OP_CUSTOM;
  call_option(call, "op", op,
              custom ? hash_value(0, CALL_R("function_identity", op)) : reduction.op);
  reduction.na_rm = call_flag(call, "na.rm", na_rm);
  reduction.exact = call_flag(call, "exact", exact);
  if (custom && (reduction.na_rm || reduction.exact)) {
    call_reject(call, "`na.rm` and `exact` apply to the built-in ops, not to a function.");
  }
  if (reduction.exact && reduction.op == OP_PROD) {
    call_reject(call,
                "`exact = TRUE` applies to sums and means; a product cannot be rounded once.");
  }
  return reduction;
}

struct reduction call_default_reduction(struct call *call) {
  call_option(call, "op", argument_defaults[ARGUMENT_OP], OP_SUM);
  call_option(call, "na.rm", argument_defaults[ARGUMENT_NA_RM], false);
  call_option(call, "exact", argument_defaults[ARGUMENT_EXACT], false);
  return (struct reduction){.op = OP_SUM};
}

#define BIT(op) (1U << (op))
#define EXTREMES (BIT(OP_MIN) | BIT(OP_MAX))
#define RANKS (BIT(OP_RANK_MIN) | BIT(OP_RANK_MAX))
#define BITWISE (BIT(OP_BAND) | BIT(OP_BOR) | BIT(OP_BXOR))
#define ARITHMETIC (BIT(OP_SUM) | BIT(OP_PROD) | BIT(OP_MEAN) | EXTREMES)
#define EVERY_OP (BIT(OP_COUNT) - 1)

/* Classes whose values are reduced as they are stored. */
static const struct known_class {
  const char *name;
  uint32_t allowed, keeping; /* ops that it allows, and ops whose result has the class */
  value_type type;           /* TYPE_COUNT for that of its storage */
} known_classes[] = {
    {"Date", EXTREMES | BIT(OP_MEAN) | RANKS, ARITHMETIC, TYPE_COUNT},
    {"POSIXct", EXTREMES | BIT(OP_MEAN) | RANKS, ARITHMETIC, TYPE_COUNT},
    {"difftime", EXTREMES | BIT(OP_MEAN) | BIT(OP_SUM) | RANKS, ARITHMETIC, TYPE_COUNT},
    {"integer64", EVERY_OP & ~BITWISE, BIT(OP_SUM) | EXTREMES, TYPE_INT64},
    {"float32_bits", EVERY_OP & ~BITWISE, ARITHMETIC, TYPE_FLOAT},
    {"float32", EVERY_OP & ~BITWISE, ARITHMETIC, TYPE_FLOAT},
    {"table", EVERY_OP, ARITHMETIC | BITWISE, TYPE_COUNT},
    {"ts", EVERY_OP, EVERY_OP, TYPE_COUNT},
    {"AsIs", EVERY_OP, EVERY_OP, TYPE_COUNT},
};

value_type stored_type(SEXPTYPE storage) {
  switch (storage) {
  case LGLSXP:
    return TYPE_LOGICAL;
  case INTSXP:
    return TYPE_INTEGER;
  case REALSXP:
    return TYPE_DOUBLE;
  case CPLXSXP:
    return TYPE_COMPLEX;
  default:
    return TYPE_RAW;
  }
}

SEXPTYPE storage_of(value_type type) {
  static const SEXPTYPE storage[TYPE_COUNT] = {LGLSXP, INTSXP,  REALSXP, CPLXSXP,
                                               RAWSXP, REALSXP, INTSXP};
  return storage[type];
}

static __attribute__((noreturn)) void not_defined(struct call *call, reduce_op op,
                                                  const char *what) {
  call_reject(call, "The op \"%s\" is not defined for %s values.", spellings[op].name, what);
}

SEXP operand_values(SEXP x) {
  return TYPEOF(x) == S4SXP && Rf_inherits(x, "float32") ? R_do_slot(x, Rf_install("Data")) : x;
}

static struct operand classed_operand(struct call *call, SEXP x, reduce_op op) {
  if (Rf_inherits(x, "factor")) {
    call_reject(call,
                "A factor cannot be reduced. To count its levels, use allreduce_by(table(x)).");
  }
  if (Rf_inherits(x, "data.frame")) {
    return (struct operand){Rf_inherits(x, "data.table") ? OPERAND_FOREIGN : OPERAND_LIST, 0, true};
  }
  const SEXPTYPE storage = TYPEOF(operand_values(x));
  const size_t count =
      element_bytes(storage) > 0 ? sizeof known_classes / sizeof *known_classes : 0;
  for (const struct known_class *class = known_classes; class < known_classes + count; class ++) {
    if (Rf_inherits(x, class->name)) {
      if (!(class->allowed & BIT(op))) {
        not_defined(call, op, class->type == TYPE_FLOAT ? "float32" : class->name);
      }
      const value_type type = class->type == TYPE_COUNT ? stored_type(storage) : class->type;
      return (struct operand){storage_of(type) == storage ? OPERAND_VECTOR : OPERAND_FOREIGN, type,
                              (class->keeping & BIT(op)) != 0};
    }
  }
  return (struct operand){OPERAND_FOREIGN, 0, true};
}

struct operand operand_of(struct call *call, SEXP x, reduce_op op) {
  struct operand operand = {OPERAND_VECTOR, stored_type(TYPEOF(x)), true};
  if (Rf_isObject(x)) {
    operand = classed_operand(call, x, op);
  } else if (TYPEOF(x) == VECSXP) {
    operand.kind = OPERAND_LIST;
  } else if (element_bytes(TYPEOF(x)) == 0) {
    not_defined(call, op, Rf_type2char(TYPEOF(x)));
  }
  if (operand.kind == OPERAND_VECTOR &&
      kernel_for((struct reduction){.op = op}, operand.type) == NULL) {
    not_defined(call, op, Rf_type2char(TYPEOF(x)));
  }
  return operand;
}

static SEXP hash_pairing_attribute(SEXP name, SEXP value, void *sum) {
  static SEXP units;
  units = units == NULL ? Rf_install("units") : units;
  /* Automatic row names are stored as c(NA, -n), and say nothing that the lengths do not. */
  const bool automatic = name == R_RowNamesSymbol && TYPEOF(value) == INTSXP &&
                         (XLENGTH(value) == 0 || INTEGER_ELT(value, 0) == NA_INTEGER);
  if (name == R_NamesSymbol || name == R_DimSymbol || name == R_DimNamesSymbol ||
      name == R_ClassSymbol || name == units || name == R_TspSymbol ||
      (name == R_RowNamesSymbol && !automatic)) {
    *(uint64_t *)sum += hash_value(hash_value(0, name), value);
  }
  return NULL;
}

uint64_t operand_hash(uint64_t hash, SEXP x) {
  SEXP values = operand_values(x);
  uint64_t attributes = 0;
  R_mapAttrib(values, hash_pairing_attribute, &attributes);
  return hash_word(hash + attributes, (uint64_t)XLENGTH(values) << 5 | TYPEOF(x));
}

SEXP dress_result(SEXP result, SEXP x, bool keeps_class) {
  if (!ANY_ATTRIB(x)) {
    return result;
  }
  SEXP values = operand_values(x);
  if (!keeps_class) {
    SEXP dim = Rf_getAttrib(values, R_DimSymbol);
    SEXP labels = dim == R_NilValue ? R_NamesSymbol : R_DimNamesSymbol;
    Rf_setAttrib(result, R_DimSymbol, dim);
    Rf_setAttrib(result, labels, Rf_getAttrib(values, labels));
    return result;
  }
  SHALLOW_DUPLICATE_ATTRIB(result, values);
  if (values != x) {
    result = R_do_slot_assign(PROTECT(Rf_shallow_duplicate(x)), Rf_install("Data"), result);
    UNPROTECT(1);
  }
  return result;
}

void warn_of_lost_sums(void) {
  if (type_lost_values()) {
    Rf_warning("NAs produced by integer64 overflow");
  }
}

/* For R: NULL unless `x` is reduced as it is stored; then its type, and whether its class is kept.
 */
SEXP r_vector_operand(SEXP x, SEXP op) {
  const struct operand operand = operand_of(NULL, x, op_of(NULL, op));
  if (operand.kind != OPERAND_VECTOR) {
    return R_NilValue;
  }
  SEXP facts = PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"type", "keeps_class", ""}));
  SET_VECTOR_ELT(facts, 0, Rf_ScalarInteger((int)operand.type));
  SET_VECTOR_ELT(facts, 1, Rf_ScalarLogical(operand.keeps_class));
  UNPROTECT(1);
  return facts;
}
