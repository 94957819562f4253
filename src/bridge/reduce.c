/* allreduce() and its kin. Operands that conform as they are never leave C; for the rest, R works
 * out what the ranks have in common and comes back with the bare vectors. */
#include "core/reduce.h"

#include "base/numbers.h"
#include "bridge/async.h"
#include "bridge/entry.h"
#include "bridge/handle.h"
#include "bridge/leaves.h"
#include "bridge/promote.h"
#include "core/prefix.h"

struct reducing {
  struct call call;
  struct leaves leaves;
  SEXP x, op, na_rm, exact;
  SEXP where;         /* `root` or `exclusive` */
  SEXP variable, env; /* to assign to; R_NilValue for none */
  PROTECT_INDEX x_index;
  SEXP pieces;       /* for each piece in this process, a list of its leaves; or R_NilValue */
  int32_t dot_count; /* how many arguments it was given in `...` */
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
  if (Rf_xlength(reducing->pieces) > 1) {
    return run_locally(reducing);
  }
  if (leaves->delivery >= PREFIX) {
    return comm_prefix(call->comm, call_intent(call), &leaves->plan,
                       leaves->delivery == EXCLUSIVE_PREFIX, &reducing->finished);
  }
  return comm_reduce(call->comm, call_intent(call), &leaves->plan,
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
  check_status(call, round_meet(call->comm, call_intent(call)));
  call_done(call);
  warn_of_lost_sums();
}

static void read_options(struct reducing *reducing) {
  struct leaves *leaves = &reducing->leaves;
  if (leaves->call->has_defaults) {
    leaves->reduction = call_default_reduction(leaves->call);
    return;
  }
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
  if (reducing->dot_count > 0) {
    call_reject(leaves->call, "`...` must be empty. The arguments after it are `na.rm`, `exact` "
                              "and `comm`, by full name.");
  }
  read_options(reducing);
  if (reducing->variable != R_NilValue) {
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
  leaves->call->intent.flags = leaves->is_unusual ? DIGEST_SHAPES_DIFFER : 0;
  return R_NilValue;
}

static SEXP reduce_in_r(struct reducing *reducing) {
  static const char *const deliveries[] = {"all", "root", "scattered", "prefix", "prefix"};
  struct call *call = &reducing->call;
  SEXP options = call_keep(call, call_options(call));
  SEXP mode = call_keep(call, Rf_mkString(deliveries[reducing->leaves.delivery]));
  return CALL_R("reduce_unusual", reducing->x, options, mode, call_steps(call));
}

static void begin(struct reducing *reducing, delivery mode) {
  reducing->leaves = (struct leaves){&reducing->call, .delivery = mode};
  reducing->variable = reducing->pieces = R_NilValue;
  reducing->dot_count = 0;
}

static void read_arguments(struct reducing *reducing) {
  struct call *call = &reducing->call;
  const delivery mode = reducing->leaves.delivery;
  if (reducing->variable == R_NilValue) {
    reducing->x = call_argument(call, ARGUMENT_X);
  } else {
    /* A promise, or call_keep(), would make the value look shared. */
    REPROTECT(reducing->x = call_evaluate(call, reducing->variable, reducing->env),
              reducing->x_index);
  }
  reducing->op = call_argument(call, ARGUMENT_OP);
  if (mode == TO_ROOT || mode == PREFIX) {
    reducing->where = call_argument(call, mode == TO_ROOT ? ARGUMENT_ROOT : ARGUMENT_EXCLUSIVE);
  }
  reducing->na_rm = call_argument(call, ARGUMENT_NA_RM);
  reducing->exact = call_argument(call, ARGUMENT_EXACT);
}

static void complete(struct reducing *reducing, status outcome) {
  check_status(&reducing->call, outcome);
  if (reducing->finished < reducing->leaves.plan.bytes) {
    redo_wide(reducing);
  }
  call_done(&reducing->call);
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

static SEXP reduce(void *data) {
  struct reducing *reducing = data;
  struct call *call = &reducing->call;
  struct leaves *leaves = &reducing->leaves;
  read_arguments(reducing);
  call_prepare_unless(call, is_light(reducing->x), prepare, reducing);
  status outcome =
      leaves->is_unusual ? round_meet(call->comm, call_intent(call)) : run_plan(reducing);

  const bool conforms = outcome != STATUS_SHAPES_DIFFER;
  if (!conforms && !promotes(reducing)) {
    return reduce_in_r(reducing);
  }
  if (!conforms) {
    call_prepare(call, prepare_promoted, reducing);
    outcome = run_plan(reducing);
  }
  complete(reducing, outcome);
  if (leaves->delivery == TO_ROOT && leaves->root != call->comm->rank) {
    return R_NilValue;
  }
  return conforms ? leaves_rebuild(leaves, reducing->x) : leaves->results;
}

static SEXP run(struct reducing *reducing, const char *name, SEXP handle, SEXP env) {
  return call_run(&reducing->call, (struct call_kind){FRAME_COLLECTIVE, name, reduce}, handle, env);
}

SEXP r_allreduce(SEXP arguments, SEXP env) {
  struct reducing reducing;
  begin(&reducing, TO_ALL);
  return run(&reducing, "allreduce", handle_in(arguments), env);
}

/* Arguments: the communicator, and the length of `...`. */
static SEXP run_with_dots(const char *name, delivery mode, SEXP arguments, SEXP env) {
  struct reducing reducing;
  begin(&reducing, mode);
  reducing.dot_count = INTEGER_ELT(CADR(arguments), 0);
  return run(&reducing, name, CAR(arguments), env);
}

SEXP r_reduce_to(SEXP arguments, SEXP env) {
  return run_with_dots("reduce_to", TO_ROOT, arguments, env);
}

SEXP r_reduce_scatter(SEXP arguments, SEXP env) {
  return run_with_dots("reduce_scatter", SCATTERED, arguments, env);
}

SEXP r_prefix_reduce(SEXP arguments, SEXP env) {
  return run_with_dots("prefix_reduce", PREFIX, arguments, env);
}

/* Arguments: the expression of `x` and the caller's frame; and unless there is nothing but `x`, the
 * communicator and the length of `...`. */
SEXP r_allreduce_in_place(SEXP arguments, SEXP env) {
  struct reducing reducing;
  begin(&reducing, TO_ALL);
  reducing.variable = CAR(arguments);
  reducing.env = CADR(arguments);
  arguments = CDDR(arguments);
  reducing.dot_count = arguments == R_NilValue ? 0 : INTEGER_ELT(CADR(arguments), 0);
  PROTECT_WITH_INDEX(R_NilValue, &reducing.x_index);
  SEXP result = PROTECT(run(&reducing, "allreduce_in_place", handle_in(arguments), env));
  if (TYPEOF(reducing.variable) == SYMSXP) {
    Rf_defineVar(reducing.variable, result, reducing.env);
  } else {
    CALL_R("assign_part", reducing.variable, result, reducing.env);
  }
  UNPROTECT(2);
  return result;
}

static SEXP prepare_request(void *data) {
  struct reducing *reducing = data;
  prepare(reducing);
  reducing->call.request->plan = &reducing->leaves.plan;
  reducing->call.request->is_foreseeable = reducing->x != R_NilValue;
  return reducing->x;
}

static SEXP finish_request(void *data) {
  const struct reducing *reducing = data;
  return leaves_rebuild(&reducing->leaves, reducing->x);
}

static SEXP start(void *data) {
  struct reducing *reducing = data;
  begin(reducing, TO_ALL);
  read_arguments(reducing);
  return async_start(&reducing->call,
                     (struct deferral){&reducing->x, prepare_request, finish_request});
}

SEXP r_allreduce_async(SEXP arguments, SEXP env) {
  return async_run("allreduce_async", start, sizeof(struct reducing), handle_in(arguments), env);
}

static SEXP prepare_conformed(void *data) {
  struct reducing *reducing = data;
  SEXP values = VECTOR_ELT(reducing->pieces, 0);
  read_options(reducing);
  for (R_xlen_t i = 0; i < XLENGTH(values); i++) {
    leaves_add(&reducing->leaves, VECTOR_ELT(values, i),
               (value_type)INTEGER_ELT(VECTOR_ELT(reducing->x, 0), i),
               (int64_t)REAL_ELT(VECTOR_ELT(reducing->x, 1), i),
               INTEGER_ELT(VECTOR_ELT(reducing->x, 2), i));
  }
  leaves_allocate(&reducing->leaves);
  return R_NilValue;
}

static SEXP reduce_conformed(void *data) {
  struct reducing *reducing = data;
  call_prepare(&reducing->call, prepare_conformed, reducing);
  complete(reducing, run_plan(reducing));
  return leaves_as_list(&reducing->leaves);
}

/* Reduces leaves to a list of bare vectors. The ranks have agreed on `layout`, which is list(types,
 * lengths, contributors). Each has one piece, unless it is alone. `options` are list(op, na.rm,
 * exact, root, exclusive), with NULL for those that do not apply. */
SEXP r_reduce_conformed(SEXP pieces, SEXP layout, SEXP options, SEXP steps) {
  struct reducing reducing;
  SEXP root = VECTOR_ELT(options, 3);
  SEXP exclusive = VECTOR_ELT(options, 4);
  begin(&reducing, root != R_NilValue ? TO_ROOT : exclusive != R_NilValue ? PREFIX : TO_ALL);
  reducing.pieces = pieces;
  reducing.x = layout;
  reducing.op = VECTOR_ELT(options, 0);
  reducing.na_rm = VECTOR_ELT(options, 1);
  reducing.exact = VECTOR_ELT(options, 2);
  reducing.where = root != R_NilValue ? root : exclusive;
  return call_run(&reducing.call, (struct call_kind){FRAME_COLLECTIVE, "reduce", reduce_conformed},
                  steps, NULL);
}
