#include "bridge/collectives/operand.h"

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
                "`op` must be a function, or one of \"sum\", \"prod\", \"min\", "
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
  if (custom && reduction.exact) {
    call_reject(call, "`exact` applies to the built-in ops, not to a function.");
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

static __attribute__((noreturn)) void not_defined(struct call *call, reduce_op op,
                                                  const char *what) {
  call_reject(call, "The op \"%s\" is not defined for %s values.", spellings[op].name, what);
}

struct operand operand_of(struct call *call, SEXP x, reduce_op op) {
  const struct kind *kind = kind_of(x, TO_REDUCE);
  if (kind == NULL && Rf_isObject(x)) {
    return (struct operand){.kind = OPERAND_FOREIGN};
  }
  if (TYPEOF(x) == VECSXP) {
    return (struct operand){OPERAND_LIST, .keeps_class = true};
  }
  if (kind == NULL || element_bytes(TYPEOF(elements_of(x))) == 0) {
    not_defined(call, op, Rf_type2char(TYPEOF(x)));
  }
  if (kind->joined == AS_FACTOR) {
    call_reject(call,
                "A factor cannot be reduced. To count its levels, use allreduce_by(table(x)).");
  }
  if (!(kind->allowed & OP_BIT(op))) {
    not_defined(call, op, kind->class);
  }
  const value_type type = kind->type != 0 ? kind->type : stored_type(TYPEOF(x));
  if (kernel_for((struct reduction){.op = op}, type) == NULL) {
    not_defined(call, op, Rf_type2char(TYPEOF(x)));
  }
  return (struct operand){OPERAND_VECTOR, type, (kind->keeping & OP_BIT(op)) != 0,
                          kind->type == TYPE_INTEGER};
}

static bool is_no_index(SEXP name, const void *unused) {
  (void)unused;
  return !is_table_index(name);
}

uint64_t operand_hash(uint64_t hash, SEXP x) {
  SEXP values = elements_of(x);
  hash += hash_attributes(values, Rf_inherits(x, "data.table") ? is_no_index : NULL, NULL);
  return hash_word(hash, (uint64_t)XLENGTH(values) << 5 | TYPEOF(x));
}

SEXP dress_result(SEXP result, SEXP x, struct operand operand) {
  if (!ANY_ATTRIB(x)) {
    return result;
  }
  SEXP values = elements_of(x);
  if (!operand.keeps_class) {
    SEXP dim = Rf_getAttrib(values, R_DimSymbol);
    SEXP labels = dim == R_NilValue ? R_NamesSymbol : R_DimNamesSymbol;
    Rf_setAttrib(result, R_DimSymbol, dim);
    Rf_setAttrib(result, labels, Rf_getAttrib(values, labels));
    return result;
  }
  PROTECT(result = operand.stays_whole ? Rf_coerceVector(result, INTSXP) : result);
  SHALLOW_DUPLICATE_ATTRIB(result, values);
  if (values != x) {
    result = R_do_slot_assign(PROTECT(Rf_shallow_duplicate(x)), Rf_install("Data"), result);
    UNPROTECT(1);
  }
  UNPROTECT(1);
  return result;
}

void warn_of_lost_sums(void) {
  if (type_lost_values()) {
    Rf_warning("NAs produced by integer64 overflow");
  }
}

/* For R: how a value is reduced. */
SEXP r_reduced_form(SEXP x, SEXP op) {
  static const char *const forms[] = {"vector", "list", "foreign"};
  return Rf_mkString(forms[operand_of(NULL, x, op_of(NULL, op)).kind]);
}
