#include "bridge/collectives/leaves.h"

#include <math.h>

#include "base/numbers.h"
#include "bridge/collectives/survey.h"

static struct leaf *facts_of(const struct leaves *leaves, int64_t leaf) {
  return (struct leaf *)leaves->facts.data + leaf;
}

static int64_t leaf_count(const struct leaves *leaves) {
  return leaves->facts.bytes / (int64_t)sizeof(struct leaf);
}

/* `value` may be NULL, or of a type below `type`. */
static void add_leaf(struct leaves *leaves, SEXP value, value_type type, int64_t length,
                     int32_t contributors) {
  const struct comm *comm = leaves->call->comm;
  struct vector vector = {kernel_for(leaves->reduction, type),
                          length,
                          value == R_NilValue ? NULL : DATAPTR_RO(value),
                          storage_of(type) == (SEXPTYPE)TYPEOF(value) ? type
                                                                      : stored_type(TYPEOF(value)),
                          contributors,
                          .result_type = result_type(leaves->reduction.op, type),
                          .keep_to = length};
  if (leaves->receivers == SCATTERED) {
    vector.keep_from = even_start(length, comm->size, comm->rank);
    vector.keep_to = even_start(length, comm->size, comm->rank + 1);
  } else if (leaves->receivers == TO_ROOT && leaves->root != comm->rank) {
    vector.keep_to = 0;
  }
  *(struct vector *)growing_extend(&leaves->call->arena, &leaves->vectors, sizeof vector) = vector;
  *(struct leaf *)growing_extend(&leaves->call->arena, &leaves->facts, sizeof(struct leaf)) =
      (struct leaf){type, NULL};
}

static int32_t contributors_of(const struct leaves *leaves) {
  const struct comm *comm = leaves->call->comm;
  return leaves->receivers < PREFIX ? comm->size : comm->rank + (leaves->receivers == PREFIX);
}

/* Whether no other variable can see `x`, given that none can see what holds it. */
static bool is_private(SEXP x, bool holder_is_private) {
  return holder_is_private && !MAYBE_SHARED(x) && !ALTREP(x);
}

/* R's reference counts do not show that two data.tables have a column in common. */
static bool holds_privately(SEXP list, bool holder_is_private) {
  return is_private(list, holder_is_private) && !Rf_inherits(list, "data.table");
}

static void collect(struct leaves *leaves, SEXP x, int32_t depth, bool in_place) {
  struct intent *intent = &leaves->call->intent;
  check_depth(depth, MOST_REDUCED_DEPTH);
  if (x == R_NilValue) {
    intent->shape = hash_word(intent->shape, NILSXP);
    return;
  }
  const struct operand operand = operand_of(leaves->call, x, leaves->reduction.op);
  if (operand.kind == OPERAND_FOREIGN) {
    leaves->is_foreign = true;
    return;
  }
  intent->shape = operand_hash(intent->shape, x);
  if (operand.kind == OPERAND_VECTOR) {
    leaves->blanks = is_blank(x) ? hash_word(leaves->blanks, intent->shape) : leaves->blanks;
    SEXP values = elements_of(x);
    add_leaf(leaves, values, operand.type, XLENGTH(values), contributors_of(leaves));
    if (is_private(x, in_place) && values == x && operand.keeps_class &&
        result_type(leaves->reduction.op, operand.type) == operand.type) {
      facts_of(leaves, leaf_count(leaves) - 1)->reused = x;
    }
  }
  for (R_xlen_t i = 0; operand.kind == OPERAND_LIST && i < XLENGTH(x); i++) {
    collect(leaves, VECTOR_ELT(x, i), depth + 1, holds_privately(x, in_place));
  }
}

void leaves_collect(struct leaves *leaves, SEXP x) { collect(leaves, x, 0, leaves->in_place); }

/* The first fields of a node of a prototype. */
enum { SAMPLE, SHAPE, LENGTH_OF_NODE, CHILDREN, RANKS };

static bool is_skipped(SEXP node) {
  return node == R_NilValue || VECTOR_ELT(node, SAMPLE) == R_NilValue;
}

static int32_t count_contributors(const struct leaves *leaves, SEXP node, int32_t inherited) {
  SEXP ranks = VECTOR_ELT(node, RANKS);
  int32_t count = 0;
  for (R_xlen_t i = 0; i < Rf_xlength(ranks); i++) {
    count += leaves->receivers < PREFIX || INTEGER_ELT(ranks, i) < contributors_of(leaves);
  }
  return ranks == R_NilValue ? inherited : count;
}

static SEXP shape_names(SEXP node) {
  SEXP shape = VECTOR_ELT(node, SHAPE);
  for (R_xlen_t i = 0; i < Rf_xlength(shape); i++) {
    if (STRING_ELT(Rf_getAttrib(shape, R_NamesSymbol), i) == PRINTNAME(R_NamesSymbol)) {
      return VECTOR_ELT(shape, i);
    }
  }
  return R_NilValue;
}

static void collect_as(struct leaves *leaves, SEXP x, SEXP node, int32_t contributors) {
  struct call *call = leaves->call;
  if (is_skipped(node)) {
    return;
  }
  contributors = count_contributors(leaves, node, contributors);
  SEXP sample = VECTOR_ELT(node, SAMPLE);
  if (TYPEOF(sample) == VECSXP) {
    SEXP children = VECTOR_ELT(node, CHILDREN);
    x = align_elements(&call->arena, x, shape_names(node));
    for (R_xlen_t i = 0; i < XLENGTH(children); i++) {
      collect_as(leaves, x == R_NilValue ? x : VECTOR_ELT(x, i), VECTOR_ELT(children, i),
                 contributors);
    }
    return;
  }
  /* The kernels promote bare numbers as they read them. */
  if (x != R_NilValue && (Rf_isObject(x) || Rf_isObject(sample)) &&
      hash_attributes(elements_of(x), is_of_class, NULL) !=
          hash_attributes(elements_of(sample), is_of_class, NULL)) {
    x = call_keep(call, CALL_R("cast_values", x, sample));
  }
  add_leaf(leaves, elements_of(x), operand_of(call, sample, leaves->reduction.op).type,
           (int64_t)REAL_ELT(VECTOR_ELT(node, LENGTH_OF_NODE), 0), contributors);
}

void leaves_collect_as(struct leaves *leaves, SEXP x, SEXP prototype) {
  leaves->vectors.bytes = leaves->facts.bytes = 0;
  collect_as(leaves, x, prototype, 0);
}

static SEXP result_of(const struct leaves *leaves, int64_t leaf) {
  return leaves->plan.vector_count == 1 ? leaves->results : VECTOR_ELT(leaves->results, leaf);
}

static void set_result(struct leaves *leaves, int64_t leaf, SEXP result) {
  if (leaves->plan.vector_count == 1) {
    leaves->results = call_keep(leaves->call, result);
  } else {
    SET_VECTOR_ELT(leaves->results, leaf, result);
  }
  leaves->plan.vectors[leaf].result = writable_bytes(result);
}

void leaves_allocate(struct leaves *leaves) {
  struct plan *plan = &leaves->plan;
  *plan = (struct plan){(struct vector *)leaves->vectors.data, leaf_count(leaves),
                        leaves->call->comm->rank, .na_rm = leaves->reduction.na_rm};
  plan_lay_out(plan);
  if (plan->vector_count != 1) {
    leaves->results = call_keep(leaves->call, Rf_allocVector(VECSXP, plan->vector_count));
  }
  for (int64_t i = 0; i < plan->vector_count; i++) {
    const struct vector *vector = &plan->vectors[i];
    SEXP reused = facts_of(leaves, i)->reused;
    set_result(leaves, i,
               reused != NULL ? reused
                              : new_vector(storage_of(vector->result_type),
                                           vector->keep_to - vector->keep_from));
  }
}

static bool sums_integers(const struct leaves *leaves, int64_t leaf) {
  return leaves->reduction.op == OP_SUM && facts_of(leaves, leaf)->type <= TYPE_INTEGER;
}

void leaves_widen(struct leaves *leaves, int64_t finished) {
  struct plan *plan = &leaves->plan;
  leaves->reduction.wide = true;
  for (int64_t i = 0; i < plan->vector_count; i++) {
    struct vector *vector = &plan->vectors[i];
    const int64_t done = vector_elements_before(vector, finished);
    const int64_t written = clamp64(done, vector->keep_from, vector->keep_to) - vector->keep_from;
    if (done < vector->count && sums_integers(leaves, i)) {
      SEXP wider = new_vector(REALSXP, vector->keep_to - vector->keep_from);
      type_convert(REAL(wider), TYPE_DOUBLE, vector->result, TYPE_INTEGER, written);
      vector->result_type = TYPE_DOUBLE;
      set_result(leaves, i, wider);
    }
    vector->kernel = kernel_for(leaves->reduction, facts_of(leaves, i)->type);
    vector_skip(vector, done);
  }
  plan_lay_out(plan);
}

bool leaves_exceed_integers(const struct leaves *leaves, int64_t leaf) {
  SEXP result = result_of(leaves, leaf);
  if (!sums_integers(leaves, leaf) || TYPEOF(result) != REALSXP) {
    return false;
  }
  const double *sums = REAL(result);
  for (const double *end = sums + XLENGTH(result); sums < end; sums++) {
    if (fabs(*sums) > INT32_MAX) {
      return true;
    }
  }
  return false;
}

void leaves_narrow(struct leaves *leaves, int64_t leaf) {
  SEXP result = result_of(leaves, leaf);
  if (sums_integers(leaves, leaf) && TYPEOF(result) == REALSXP) {
    SEXP narrower = new_vector(INTSXP, XLENGTH(result));
    type_convert(INTEGER(narrower), TYPE_INTEGER, REAL(result), TYPE_DOUBLE, XLENGTH(result));
    set_result(leaves, leaf, narrower);
  }
}

/* The next leaf's result, with the attributes that it keeps of `x`. */
static SEXP next_result(const struct leaves *leaves, SEXP x, R_xlen_t *next) {
  SEXP result = PROTECT(result_of(leaves, *next));
  /* Otherwise R would count this reference, and the user's first change would copy the result. */
  if (result != leaves->results && leaves->call->arena.request == NULL) {
    SET_VECTOR_ELT(leaves->results, *next, R_NilValue);
  }
  ++*next;
  if (result != x) {
    result = dress_result(result, x,
                          Rf_isObject(x) ? operand_of(leaves->call, x, leaves->reduction.op)
                                         : (struct operand){.keeps_class = true});
  }
  UNPROTECT(1);
  return result;
}

static SEXP rebuild(const struct leaves *leaves, SEXP x, R_xlen_t *next, bool in_place) {
  if (TYPEOF(x) != VECSXP) {
    return x == R_NilValue ? x : next_result(leaves, x, next);
  }
  SEXP list = PROTECT(holds_privately(x, in_place) ? x : Rf_allocVector(VECSXP, XLENGTH(x)));
  for (R_xlen_t i = 0; i < XLENGTH(x); i++) {
    SET_VECTOR_ELT(list, i, rebuild(leaves, VECTOR_ELT(x, i), next, list == x));
  }
  if (list != x) {
    SHALLOW_DUPLICATE_ATTRIB(list, x);
    list = renew_table(list);
  }
  UNPROTECT(1);
  return list;
}

SEXP leaves_rebuild(const struct leaves *leaves, SEXP x) {
  R_xlen_t next = 0;
  return rebuild(leaves, x, &next, leaves->in_place);
}

static SEXP rebuild_as(const struct leaves *leaves, SEXP node, R_xlen_t *next) {
  if (is_skipped(node)) {
    return R_NilValue;
  }
  SEXP sample = VECTOR_ELT(node, SAMPLE);
  SEXP children = VECTOR_ELT(node, CHILDREN);
  const bool is_list = TYPEOF(sample) == VECSXP;
  if (!is_list && leaves->receivers == PREFIX && leaves->plan.vectors[*next].contributors == 0) {
    ++*next;
    return R_NilValue;
  }
  SEXP result = PROTECT(is_list ? Rf_allocVector(VECSXP, XLENGTH(children))
                                : next_result(leaves, sample, next));
  for (R_xlen_t i = 0; is_list && i < XLENGTH(children); i++) {
    SET_VECTOR_ELT(result, i, rebuild_as(leaves, VECTOR_ELT(children, i), next));
  }
  if (is_list) {
    SHALLOW_DUPLICATE_ATTRIB(result, sample);
  }
  SEXP shape = VECTOR_ELT(node, SHAPE);
  for (R_xlen_t i = 0; i < Rf_xlength(shape); i++) {
    SEXP name = Rf_installChar(STRING_ELT(Rf_getAttrib(shape, R_NamesSymbol), i));
    Rf_setAttrib(elements_of(result), name, VECTOR_ELT(shape, i));
  }
  result = renew_table(result);
  UNPROTECT(1);
  return result;
}

SEXP leaves_rebuild_as(const struct leaves *leaves, SEXP prototype) {
  R_xlen_t next = 0;
  return rebuild_as(leaves, prototype, &next);
}
