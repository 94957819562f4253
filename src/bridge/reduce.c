/* allreduce() and its kin. Operands that conform as they are never leave C; for the rest, R works
 * out what the ranks have in common and comes back with the bare vectors. */
#include "core/reduce.h"

#include "base/numbers.h"
#include "bridge/entry.h"
#include "bridge/leaves.h"
#include "bridge/promote.h"
#include "core/prefix.h"

struct reducing {
  struct call call;
  struct leaves leaves;
  SEXP x, op, na_rm, exact;
  SEXP where;         /* `root` or `exclusive` */
  SEXP variable, env; /* to assign to; NULL, in C's sense, for none */
  SEXP pieces; /* every rank's leaves, where they are all in this process; or NULL, in C's sense */
  struct promotion promotion;
  int64_t finished;
};

static status run_locally(struct reducing *reducing) {
  const struct plan *plan = &reducing->leaves.plan;
  const int64_t window = 8 * KIB;
  alignas(CACHE_LINE) uint8_t total[8 * KIB];
  alignas(CACHE_LINE) uint8_t next[8 * KIB];
  struct plan piece = *plan;
  bool overflowed = false;
  for (int64_t from = 0; from < plan->bytes && !overflowed; from += window) {
    const int64_t to = min64(from + window, plan->bytes);
    for (piece.rank = 0; piece.rank < XLENGTH(reducing->pieces); piece.rank++) {
      leaves_set_sources(&reducing->leaves, VECTOR_ELT(reducing->pieces, piece.rank));
      plan_load(&piece, from, to, piece.rank == 0 ? total : next);
      overflowed |= piece.rank > 0 && plan_combine(plan, from, to, total, total, next);
    }
    plan_finish(plan, from, to, total);
  }
  reducing->finished = overflowed ? 0 : plan->bytes;
  return STATUS_OK;
}

static status run_plan(struct reducing *reducing) {
  const struct leaves *leaves = &reducing->leaves;
  struct call *call = &reducing->call;
  if (reducing->pieces != NULL) {
    return run_locally(reducing);
  }
  if (leaves->delivery >= PREFIX) {
    return comm_prefix(call->comm, call->intent, &leaves->plan,
                       leaves->delivery == EXCLUSIVE_PREFIX, &reducing->finished);
  }
  return comm_reduce(call->comm, call->intent, &leaves->plan,
                     leaves->delivery == TO_ROOT ? leaves->root : EVERYONE, &reducing->finished);
}

static SEXP widen(void *data) {
  struct reducing *reducing = data;
  leaves_widen(&reducing->leaves, reducing->finished);
  return R_NilValue;
}

static SEXP narrow_all(void *data) {
  struct leaves *leaves = data;
  for (int64_t i = 0; i < leaves->plan.run_count; i++) {
    if (!leaves_exceed_integers(leaves, i)) {
      leaves_narrow(leaves, i);
    }
  }
  return R_NilValue;
}

static void redo_wide(struct reducing *reducing) {
  struct leaves *leaves = &reducing->leaves;
  struct call *call = &reducing->call;
  bool exceeds = false;
  type_lost_values();
  call_prepare(call, widen, reducing);
  check_status(call, run_plan(reducing));
  /* The parts of one result have one type. */
  if (leaves->delivery == SCATTERED) {
    check_status(call, round_vote(call->comm, leaves_exceed_integers(leaves, 0), &exceeds));
  }
  if (!exceeds) {
    call_prepare(call, narrow_all, leaves);
  }
  check_status(call, round_meet(call->comm, call->intent));
  warn_of_lost_sums();
}

static void read_options(struct reducing *reducing) {
  struct leaves *leaves = &reducing->leaves;
  leaves->reduction = call_reduction(leaves->call, reducing->op, reducing->na_rm, reducing->exact);
  if (leaves->delivery == TO_ROOT) {
    leaves->root = call_root(leaves->call, reducing->where);
  } else if (leaves->delivery == PREFIX && call_flag(leaves->call, "exclusive", reducing->where)) {
    leaves->delivery = EXCLUSIVE_PREFIX;
  }
}

static void check_assignable(struct call *call, SEXP variable, SEXP env) {
  while (TYPEOF(variable) == LANGSXP && CAR(variable) != R_NilValue &&
         CDR(variable) != R_NilValue) {
    variable = CADR(variable);
  }
  if (TYPEOF(variable) != SYMSXP) {
    call_reject(call, "`x` must be a variable, or a part of one such as `fit$coef`.");
  }
  if (R_existsVarInFrame(env, variable) && R_BindingIsLocked(variable, env)) {
    call_reject(call, "`x` is a locked variable.");
  }
}

static SEXP prepare(void *data) {
  struct reducing *reducing = data;
  struct leaves *leaves = &reducing->leaves;
  read_options(reducing);
  if (reducing->variable != NULL) {
    check_assignable(leaves->call, reducing->variable, reducing->env);
    leaves->in_place =
        TYPEOF(reducing->variable) == SYMSXP && binds_value(reducing->variable, reducing->env);
  }
  leaves->is_unusual = leaves->reduction.op == OP_CUSTOM;
  if (!leaves->is_unusual) {
    leaves_collect(leaves, reducing->x);
  }
  /* R's subsetting knows what becomes of attributes. */
  leaves->is_unusual |=
      leaves->delivery == SCATTERED && (ANY_ATTRIB(reducing->x) || TYPEOF(reducing->x) == VECSXP);
  if (!leaves->is_unusual) {
    leaves_allocate(leaves);
  }
  return R_NilValue;
}

static SEXP reduce_in_r(struct reducing *reducing) {
  static const char *const deliveries[] = {"all", "root", "scattered", "prefix", "prefix"};
  struct call *call = &reducing->call;
  SEXP options = call_keep(call, call_options(call));
  SEXP mode = call_keep(call, Rf_mkString(deliveries[reducing->leaves.delivery]));
  return CALL_R("reduce_unusual", reducing->x, options, mode, call->handle);
}

static void begin(struct reducing *reducing, const char *name, delivery mode, SEXP op, SEXP na_rm,
                  SEXP exact, SEXP handle) {
  reducing->leaves = (struct leaves){&reducing->call, .delivery = mode};
  reducing->op = op;
  reducing->na_rm = na_rm;
  reducing->exact = exact;
  reducing->variable = reducing->pieces = NULL;
  call_begin(&reducing->call, name, handle);
}

static void complete(struct reducing *reducing, status outcome) {
  check_status(&reducing->call, outcome);
  if (reducing->finished < reducing->leaves.plan.bytes) {
    redo_wide(reducing);
  }
}

static SEXP prepare_promoted(void *data) {
  struct reducing *reducing = data;
  struct leaves *leaves = &reducing->leaves;
  const struct promotion *promotion = &reducing->promotion;
  leaves->runs.bytes = leaves->facts.bytes = 0;
  leaves_add(leaves, reducing->x, stored_type(promotion->type), promotion->longest,
             promotion->contributors);
  leaves_allocate(leaves);
  return R_NilValue;
}

static bool promotes(struct reducing *reducing) {
  if (reducing->leaves.reduction.op == OP_CUSTOM || reducing->leaves.delivery >= PREFIX) {
    return false;
  }
  const struct promotion found = reducing->promotion = promote(&reducing->call, reducing->x);
  return element_bytes(found.type) > 0 && found.shortest == found.longest;
}

static SEXP reduce(struct reducing *reducing, SEXP x, SEXP where) {
  struct call *call = &reducing->call;
  struct leaves *leaves = &reducing->leaves;
  reducing->x = x;
  reducing->where = where;
  call_prepare_unless(call, is_light(x), prepare, reducing);
  call->intent.flags = leaves->is_unusual ? DIGEST_SHAPES_DIFFER : 0;
  status outcome = leaves->is_unusual ? round_meet(call->comm, call->intent) : run_plan(reducing);

  const bool conforms = outcome != STATUS_SHAPES_DIFFER;
  if (!conforms && !promotes(reducing)) {
    return call_end(call, reduce_in_r(reducing));
  }
  if (!conforms) {
    call_prepare(call, prepare_promoted, reducing);
    outcome = run_plan(reducing);
  }
  complete(reducing, outcome);
  if (leaves->delivery == TO_ROOT && leaves->root != call->comm->rank) {
    return call_end(call, R_NilValue);
  }
  return call_end(call, conforms ? leaves_rebuild(leaves, x) : leaves->results);
}

SEXP r_allreduce(SEXP x, SEXP op, SEXP na_rm, SEXP exact, SEXP handle) {
  struct reducing reducing;
  begin(&reducing, "allreduce", TO_ALL, op, na_rm, exact, handle);
  return reduce(&reducing, x, NULL);
}

SEXP r_reduce_to(SEXP x, SEXP op, SEXP root, SEXP na_rm, SEXP exact, SEXP handle) {
  struct reducing reducing;
  begin(&reducing, "reduce_to", TO_ROOT, op, na_rm, exact, handle);
  return reduce(&reducing, x, root);
}

SEXP r_reduce_scatter(SEXP x, SEXP op, SEXP na_rm, SEXP exact, SEXP handle) {
  struct reducing reducing;
  begin(&reducing, "reduce_scatter", SCATTERED, op, na_rm, exact, handle);
  return reduce(&reducing, x, NULL);
}

SEXP r_prefix_reduce(SEXP x, SEXP op, SEXP exclusive, SEXP na_rm, SEXP exact, SEXP handle) {
  struct reducing reducing;
  begin(&reducing, "prefix_reduce", PREFIX, op, na_rm, exact, handle);
  return reduce(&reducing, x, exclusive);
}

/* `variable` is evaluated here, not as an argument, as a promise would make its value shared. */
SEXP r_allreduce_in_place(SEXP variable, SEXP env, SEXP op, SEXP na_rm, SEXP exact, SEXP handle) {
  struct reducing reducing;
  SEXP x = PROTECT(Rf_eval(variable, env));
  begin(&reducing, "allreduce_in_place", TO_ALL, op, na_rm, exact, handle);
  reducing.variable = variable;
  reducing.env = env;
  SEXP result = PROTECT(reduce(&reducing, x, NULL));
  if (TYPEOF(variable) == SYMSXP) {
    Rf_defineVar(variable, result, env);
  } else {
    CALL_R("assign_part", variable, result, env);
  }
  UNPROTECT(2);
  return result;
}

static SEXP prepare_conformed(void *data) {
  struct reducing *reducing = data;
  SEXP values = VECTOR_ELT(reducing->x, 0);
  read_options(reducing);
  for (R_xlen_t i = 0; i < XLENGTH(values); i++) {
    leaves_add(&reducing->leaves, VECTOR_ELT(values, i),
               (value_type)INTEGER_ELT(VECTOR_ELT(reducing->x, 1), i),
               (int64_t)REAL_ELT(VECTOR_ELT(reducing->x, 2), i),
               INTEGER_ELT(VECTOR_ELT(reducing->x, 3), i));
  }
  leaves_allocate(&reducing->leaves);
  return R_NilValue;
}

static SEXP reduce_conformed(struct reducing *reducing, SEXP conformed) {
  reducing->x = conformed;
  call_prepare(&reducing->call, prepare_conformed, reducing);
  complete(reducing, run_plan(reducing));
  return call_end(&reducing->call, leaves_as_list(&reducing->leaves));
}

/* Reduces list(values, types, lengths, contributors), on which the ranks have agreed, to a list of
 * bare vectors. `root` and `exclusive` are NULL where they do not apply. */
SEXP r_reduce_conformed(SEXP conformed, SEXP op, SEXP na_rm, SEXP exact, SEXP root, SEXP exclusive,
                        SEXP handle) {
  struct reducing reducing;
  const delivery mode = root != R_NilValue ? TO_ROOT : exclusive != R_NilValue ? PREFIX : TO_ALL;
  begin(&reducing, "allreduce", mode, op, na_rm, exact, handle);
  reducing.where = root != R_NilValue ? root : exclusive;
  return reduce_conformed(&reducing, conformed);
}

/* The same with no other rank, given every rank's values. */
SEXP r_reduce_locally(SEXP conformed, SEXP pieces, SEXP op, SEXP na_rm, SEXP exact, SEXP alone) {
  struct reducing reducing;
  begin(&reducing, "await", TO_ALL, op, na_rm, exact, alone);
  reducing.pieces = pieces;
  return reduce_conformed(&reducing, conformed);
}
