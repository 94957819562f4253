/* allreduce() and its kin. Plain operands never leave C once their prototype is known. */
#include "core/reduce.h"

#include "base/numbers.h"
#include "bridge/collectives/leaves.h"
#include "bridge/collectives/survey.h"
#include "bridge/entry.h"
#include "bridge/frame/async.h"
#include "bridge/frame/handle.h"
#include "bridge/values/temporary.h"
#include "core/prefix.h"

struct reducing {
  struct call call;
  struct leaves leaves;
  SEXP x, op, na_rm, exact;
  SEXP where;         /* `root` or `exclusive` */
  SEXP variable, env; /* to assign to; R_NilValue for none */
  PROTECT_INDEX x_index;
  SEXP prototype;
  struct vector **others; /* the vectors of further pieces in this process */
  int32_t other_count;
  int32_t dot_count; /* how many arguments it was given in `...` */
  int64_t finished;
};

static status run_locally(struct reducing *reducing) {
  const struct plan *plan = &reducing->leaves.plan;
  const int64_t chunk = 8 * KIB;
  alignas(CACHE_LINE) uint8_t total[8 * KIB];
  alignas(CACHE_LINE) uint8_t next[8 * KIB];
  bool overflowed = false;
  for (int64_t from = 0; from < plan->bytes && !overflowed; from += chunk) {
    const int64_t to = min64(from + chunk, plan->bytes);
    plan_load(plan, from, to, total);
    for (int32_t i = 0; i < reducing->other_count; i++) {
      struct plan piece = *plan;
      piece.vectors = reducing->others[i];
      piece.rank = i + 1;
      for (int64_t vector = 0; from == 0 && vector < plan->vector_count; vector++) {
        piece.vectors[vector].kernel = plan->vectors[vector].kernel;
        piece.vectors[vector].offset = plan->vectors[vector].offset;
      }
      plan_load(&piece, from, to, next);
      overflowed |= plan_combine(plan, from, to, total, total, next);
    }
    plan_finish(plan, from, to, total);
  }
  reducing->finished = overflowed ? 0 : plan->bytes;
  return STATUS_OK;
}

static status run_plan(struct reducing *reducing) {
  const struct leaves *leaves = &reducing->leaves;
  struct call *call = &reducing->call;
  if (reducing->other_count > 0) {
    return run_locally(reducing);
  }
  if (leaves->receivers >= PREFIX) {
    return comm_prefix(call->comm, call_intent(call), &leaves->plan,
                       leaves->receivers == EXCLUSIVE_PREFIX, &reducing->finished);
  }
  return comm_reduce(call->comm, call_intent(call), &leaves->plan,
                     leaves->receivers == TO_ROOT ? leaves->root : EVERYONE, &reducing->finished);
}

static SEXP widen(void *data) {
  struct reducing *reducing = data;
  leaves_widen(&reducing->leaves, reducing->finished);
  return R_NilValue;
}

static SEXP narrow_all(void *data) {
  struct leaves *leaves = data;
  for (int64_t i = 0; i < leaves->plan.vector_count; i++) {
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
  /* All ranks' pieces of the result must have one type. */
  if (leaves->receivers == SCATTERED) {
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
  if (leaves->receivers == TO_ROOT) {
    leaves->root = call_root(leaves->call, reducing->where);
  } else if (leaves->receivers == PREFIX && call_flag(leaves->call, "exclusive", reducing->where)) {
    leaves->receivers = EXCLUSIVE_PREFIX;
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
  } else if (leaves->receivers == TO_ALL && leaves->call->arena.request == NULL) {
    leaves->in_place = is_large_temporary(reducing->x, leaves->call->env);
  }
  leaves->is_foreign = leaves->reduction.op == OP_CUSTOM;
  if (!leaves->is_foreign) {
    leaves_collect(leaves, reducing->x);
  }
  /* R's subsetting knows what becomes of attributes. */
  leaves->is_foreign |=
      leaves->receivers == SCATTERED && (ANY_ATTRIB(reducing->x) || TYPEOF(reducing->x) == VECSXP);
  if (!leaves->is_foreign) {
    leaves_allocate(leaves);
  }
  leaves->call->intent.flags = leaves->is_foreign ? DIGEST_SHAPES_DIFFER : 0;
  return R_NilValue;
}

static void begin(struct reducing *reducing, receivers mode) {
  reducing->leaves = (struct leaves){&reducing->call, .receivers = mode};
  reducing->variable = R_NilValue;
  reducing->dot_count = reducing->other_count = 0;
}

static void read_arguments(struct reducing *reducing) {
  struct call *call = &reducing->call;
  const receivers mode = reducing->leaves.receivers;
  if (reducing->variable == R_NilValue) {
    reducing->x = call_argument(call, ARGUMENT_X);
  } else {
    /* A promise or call_keep() would add a reference, and the value could not be written over. */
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

/* Returns whether this rank gets the result. */
static bool complete(struct reducing *reducing, status outcome) {
  check_status(&reducing->call, outcome);
  if (reducing->finished < reducing->leaves.plan.bytes) {
    redo_wide(reducing);
  }
  call_done(&reducing->call);
  return reducing->leaves.receivers != TO_ROOT ||
         reducing->leaves.root == reducing->call.comm->rank;
}

static SEXP complete_as(struct reducing *reducing, status outcome) {
  return complete(reducing, outcome) ? leaves_rebuild_as(&reducing->leaves, reducing->prototype)
                                     : R_NilValue;
}

static SEXP prepare_as(void *data) {
  struct reducing *reducing = data;
  leaves_collect_as(&reducing->leaves, reducing->x, reducing->prototype);
  leaves_allocate(&reducing->leaves);
  return R_NilValue;
}

static struct sketch sketch_of(const struct leaves *leaves) {
  const uint64_t shape = hash_word(leaves->call->intent.shape, leaves->blanks);
  return (struct sketch){leaves->is_foreign ? FOREIGN : shape, 0};
}

static struct topic topic_of(const struct leaves *leaves) {
  const bool is_prefix = leaves->receivers >= PREFIX;
  return (struct topic){hash_text(leaves->reduction.op, is_prefix ? "prefix" : "reduce"),
                        is_prefix || leaves->reduction.op == OP_MEAN};
}

static SEXP reduce_differing(struct reducing *reducing) {
  struct call *call = &reducing->call;
  const struct leaves *leaves = &reducing->leaves;
  SEXP for_r = R_NilValue;
  if (leaves->reduction.op != OP_CUSTOM) {
    const struct survey survey = take_survey(call, sketch_of(leaves), topic_of(leaves));
    const bool is_known = (reducing->prototype = survey.prototype) != R_NilValue;
    if (is_known) {
      call_prepare(call, prepare_as, reducing);
    }
    const status outcome = is_known ? run_plan(reducing) : survey_decline(call, &survey);
    if (outcome != STATUS_SHAPES_DIFFER) {
      return complete_as(reducing, outcome);
    }
    for_r = survey_for_r(call, &survey);
  }
  SEXP options = call_keep(call, call_options(call));
  return leaves->receivers == SCATTERED
             ? HAND_OVER(call, "reduce_and_cut", reducing->x, options)
             : HAND_OVER(call, "reduce_differing", reducing->x, options, for_r);
}

static SEXP reduce(void *data) {
  struct reducing *reducing = data;
  struct call *call = &reducing->call;
  read_arguments(reducing);
  call_prepare_unless(call, is_light(reducing->x), prepare, reducing);
  const status outcome =
      reducing->leaves.is_foreign ? round_meet(call->comm, call_intent(call)) : run_plan(reducing);
  if (outcome == STATUS_SHAPES_DIFFER) {
    return reduce_differing(reducing);
  }
  return complete(reducing, outcome) ? leaves_rebuild(&reducing->leaves, reducing->x) : R_NilValue;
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
static SEXP run_with_dots(const char *name, receivers mode, SEXP arguments, SEXP env) {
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
  reducing->call.arena.request->plan = &reducing->leaves.plan;
  reducing->call.arena.request->is_foreseeable = reducing->x != R_NilValue;
  return reducing->x;
}

static SEXP finish_request(void *data) {
  const struct reducing *reducing = data;
  return leaves_rebuild(&reducing->leaves, reducing->x);
}

static struct sketch sketch_piece(void *data, SEXP piece) {
  struct leaves leaves = {data, .reduction = ((struct reducing *)data)->leaves.reduction};
  leaves.call->intent.shape = 0;
  leaves_collect(&leaves, piece);
  return sketch_of(&leaves);
}

static SEXP survey_request(void *data, SEXP pieces) {
  const struct leaves *leaves = &((struct reducing *)data)->leaves;
  return leaves->reduction.op == OP_CUSTOM
             ? R_NilValue
             : survey_pieces(data, pieces, sketch_piece, topic_of(leaves));
}

static SEXP start(void *data) {
  struct reducing *reducing = data;
  begin(reducing, TO_ALL);
  read_arguments(reducing);
  return async_start(&reducing->call, (struct deferral){&reducing->x, prepare_request,
                                                        finish_request, survey_request});
}

SEXP r_allreduce_async(SEXP arguments, SEXP env) {
  return async_run("allreduce_async", start, sizeof(struct reducing), handle_in(arguments), env);
}

static SEXP prepare_pieces(void *data) {
  struct reducing *reducing = data;
  SEXP pieces = reducing->x;
  read_options(reducing);
  reducing->other_count = LENGTH(pieces) - 1;
  reducing->others = call_memory(data, XLENGTH(pieces) * (int64_t)sizeof *reducing->others);
  for (int32_t i = 0; i < reducing->other_count; i++) {
    struct leaves other = reducing->leaves;
    leaves_collect_as(&other, VECTOR_ELT(pieces, i + 1), reducing->prototype);
    reducing->others[i] = (struct vector *)other.vectors.data;
  }
  reducing->x = VECTOR_ELT(pieces, 0);
  return prepare_as(reducing);
}

static SEXP reduce_as(void *data) {
  call_prepare(data, prepare_pieces, data);
  return complete_as(data, run_plan(data));
}

/* Casts pieces to a prototype and reduces them. Each rank has one piece, unless it is alone.
 * `options` are list(op, na.rm, exact, root, exclusive), with NULL for those that do not apply. */
SEXP r_reduce_as(SEXP pieces, SEXP prototype, SEXP options, SEXP steps) {
  struct reducing reducing;
  SEXP root = VECTOR_ELT(options, 3);
  SEXP exclusive = VECTOR_ELT(options, 4);
  begin(&reducing, root != R_NilValue ? TO_ROOT : exclusive != R_NilValue ? PREFIX : TO_ALL);
  reducing.x = pieces;
  reducing.prototype = prototype;
  reducing.op = VECTOR_ELT(options, 0);
  reducing.na_rm = VECTOR_ELT(options, 1);
  reducing.exact = VECTOR_ELT(options, 2);
  reducing.where = root != R_NilValue ? root : exclusive;
  return call_run(&reducing.call, (struct call_kind){FRAME_COLLECTIVE, "reduce", reduce_as}, steps,
                  NULL);
}
