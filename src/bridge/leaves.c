#include "bridge/leaves.h"

#include <math.h>

#include "base/numbers.h"

static struct leaf *facts_of(const struct leaves *leaves, int64_t leaf) {
  return (struct leaf *)leaves->facts.data + leaf;
}

static int64_t leaf_count(const struct leaves *leaves) {
  return leaves->facts.bytes / (int64_t)sizeof(struct leaf);
}

static void set_source(struct run *run, SEXP value, value_type type) {
  run->source = value == R_NilValue ? NULL : DATAPTR_RO(value);
  run->source_type = type;
  if (storage_of(type) != (SEXPTYPE)TYPEOF(value)) {
    run->source_type = TYPEOF(value) == REALSXP ? TYPE_DOUBLE : TYPE_INTEGER;
  }
}

void leaves_set_sources(const struct leaves *leaves, SEXP values) {
  for (int64_t i = 0; i < leaves->plan.run_count; i++) {
    set_source(&leaves->plan.runs[i], VECTOR_ELT(values, i), facts_of(leaves, i)->type);
  }
}

void leaves_add(struct leaves *leaves, SEXP value, value_type type, int64_t length,
                int32_t contributors) {
  const struct comm *comm = leaves->call->comm;
  struct run run = {kernel_for(leaves->reduction, type),
                    length,
                    .source_type = type,
                    contributors,
                    .result_type = result_type(leaves->reduction.op, type),
                    .keep_to = length};
  set_source(&run, value, type);
  if (leaves->delivery == SCATTERED) {
    run.keep_from = share_start(length, comm->size, comm->rank);
    run.keep_to = share_start(length, comm->size, comm->rank + 1);
  } else if (leaves->delivery == TO_ROOT && leaves->root != comm->rank) {
    run.keep_to = 0;
  }
  *(struct run *)growing_extend(leaves->call, &leaves->runs, sizeof run) = run;
  *(struct leaf *)growing_extend(leaves->call, &leaves->facts, sizeof(struct leaf)) =
      (struct leaf){type, NULL};
}

static int32_t contributors_of(const struct leaves *leaves) {
  const struct comm *comm = leaves->call->comm;
  return leaves->delivery < PREFIX ? comm->size : comm->rank + (leaves->delivery == PREFIX);
}

/* Whether no other variable can see `x`, given that none can see what holds it. */
static bool is_private(SEXP x, bool holder_is_private) {
  return holder_is_private && !MAYBE_SHARED(x) && !ALTREP(x);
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
    leaves->is_unusual = true;
    return;
  }
  intent->shape = operand_hash(intent->shape, x);
  if (operand.kind == OPERAND_VECTOR) {
    SEXP values = operand_values(x);
    leaves_add(leaves, values, operand.type, XLENGTH(values), contributors_of(leaves));
    if (is_private(x, in_place) && values == x && operand.keeps_class &&
        result_type(leaves->reduction.op, operand.type) == operand.type) {
      facts_of(leaves, leaf_count(leaves) - 1)->reused = x;
    }
  }
  for (R_xlen_t i = 0; operand.kind == OPERAND_LIST && i < XLENGTH(x); i++) {
    collect(leaves, VECTOR_ELT(x, i), depth + 1, is_private(x, in_place));
  }
}

void leaves_collect(struct leaves *leaves, SEXP x) { collect(leaves, x, 0, leaves->in_place); }

static SEXP result_of(const struct leaves *leaves, int64_t leaf) {
  return leaves->plan.run_count == 1 ? leaves->results : VECTOR_ELT(leaves->results, leaf);
}

static void set_result(struct leaves *leaves, int64_t leaf, SEXP result) {
  if (leaves->plan.run_count == 1) {
    leaves->results = call_keep(leaves->call, result);
  } else {
    SET_VECTOR_ELT(leaves->results, leaf, result);
  }
  leaves->plan.runs[leaf].result = writable_bytes(result);
}

void leaves_allocate(struct leaves *leaves) {
  struct plan *plan = &leaves->plan;
  *plan = (struct plan){(struct run *)leaves->runs.data, leaf_count(leaves),
                        leaves->call->comm->rank, .na_rm = leaves->reduction.na_rm};
  plan_lay_out(plan);
  if (plan->run_count != 1) {
    leaves->results = call_keep(leaves->call, Rf_allocVector(VECSXP, plan->run_count));
  }
  for (int64_t i = 0; i < plan->run_count; i++) {
    const struct run *run = &plan->runs[i];
    SEXP reused = facts_of(leaves, i)->reused;
    set_result(leaves, i,
               reused != NULL
                   ? reused
                   : new_vector(storage_of(run->result_type), run->keep_to - run->keep_from));
  }
}

static bool sums_integers(const struct leaves *leaves, int64_t leaf) {
  return leaves->reduction.op == OP_SUM && facts_of(leaves, leaf)->type <= TYPE_INTEGER;
}

void leaves_widen(struct leaves *leaves, int64_t finished) {
  struct plan *plan = &leaves->plan;
  leaves->reduction.wide = true;
  for (int64_t i = 0; i < plan->run_count; i++) {
    struct run *run = &plan->runs[i];
    const int64_t done = run_elements_before(run, finished);
    const int64_t written = clamp64(done, run->keep_from, run->keep_to) - run->keep_from;
    if (done < run->count && sums_integers(leaves, i)) {
      SEXP wider = new_vector(REALSXP, run->keep_to - run->keep_from);
      type_convert(REAL(wider), TYPE_DOUBLE, run->result, TYPE_INTEGER, written);
      run->result_type = TYPE_DOUBLE;
      set_result(leaves, i, wider);
    }
    run->kernel = kernel_for(leaves->reduction, facts_of(leaves, i)->type);
    run_skip(run, done);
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

static SEXP rebuild(const struct leaves *leaves, SEXP x, R_xlen_t *next, bool in_place) {
  if (x == R_NilValue) {
    return x;
  }
  if (TYPEOF(x) != VECSXP) {
    SEXP result = PROTECT(result_of(leaves, *next));
    /* Or the result would look shared, and the user's first change to it would copy it. */
    if (result != leaves->results && leaves->call->request == NULL) {
      SET_VECTOR_ELT(leaves->results, *next, R_NilValue);
    }
    ++*next;
    if (result != x) {
      result = dress_result(result, x,
                            !Rf_isObject(x) ||
                                operand_of(leaves->call, x, leaves->reduction.op).keeps_class);
    }
    UNPROTECT(1);
    return result;
  }
  SEXP list = PROTECT(is_private(x, in_place) ? x : Rf_allocVector(VECSXP, XLENGTH(x)));
  for (R_xlen_t i = 0; i < XLENGTH(x); i++) {
    SET_VECTOR_ELT(list, i, rebuild(leaves, VECTOR_ELT(x, i), next, list == x));
  }
  if (list != x) {
    dress_result(list, x, true);
  }
  UNPROTECT(1);
  return list;
}

SEXP leaves_rebuild(const struct leaves *leaves, SEXP x) {
  R_xlen_t next = 0;
  return rebuild(leaves, x, &next, leaves->in_place);
}

SEXP leaves_as_list(const struct leaves *leaves) {
  if (leaves->plan.run_count != 1) {
    return leaves->results;
  }
  SEXP list = Rf_allocVector(VECSXP, 1);
  SET_VECTOR_ELT(list, 0, leaves->results);
  return list;
}
