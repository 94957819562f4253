/* global_sum() and its kin, in one round where every rank has real numbers of one plain kind. R
 * deals with the rest. */
#include <math.h>

#include "base/numbers.h"
#include "bridge/collectives/operand.h"
#include "bridge/entry.h"
#include "core/reduce.h"
#include "math/total.h"

/* In the order of `summaries`. Those from MIN on are a kernel's work, and the others sums. */
typedef enum { SUM, MEAN, VAR, MIN, MAX, ANY, ALL } summary;

static const struct {
  const char *name;
  reduce_op op;
} summaries[] = {{"global_sum", OP_SUM}, {"global_mean", OP_SUM}, {"global_var", OP_SUM},
                 {"global_min", OP_MIN}, {"global_max", OP_MAX},  {"global_any", OP_ANY},
                 {"global_all", OP_ALL}};

struct summarising {
  struct call call;
  SEXP name, x;
  summary summary;
  struct reduction reduction;
  const void *values;
  value_type type;
  int64_t length;
  /* All counts, so that the ranks add them field by field. */
  struct tally {
    int64_t length, doubles;
    struct exact_sum sum;
  } tally;
};

static SEXP find_values(void *data) {
  struct summarising *work = data;
  work->values = work->length > 0 ? DATAPTR_RO(work->x) : NULL;
  return R_NilValue;
}

/* Whether `x` can be summarised as bare doubles, and the result then given its class. */
static bool is_stored_plainly(SEXP x, summary wanted) {
  const struct kind *kind = kind_of(x, TO_REDUCE);
  const reduce_op op = wanted == MEAN ? OP_MEAN : summaries[wanted].op;
  return kind != NULL && kind->joined == AS_STORED && kind->type == 0 && is_exactly(x, kind) &&
         wanted != VAR && (kind->allowed & OP_BIT(op)) && TYPEOF(x) == REALSXP;
}

/* Whether C can summarise `x`. Extremes of a sequence are left to R, which does not expand it. */
static bool is_plain(SEXP x, summary wanted) {
  const bool is_number = wanted < ANY && (TYPEOF(x) == INTSXP || TYPEOF(x) == REALSXP);
  return x == R_NilValue ||
         ((is_number || TYPEOF(x) == LGLSXP) && (!Rf_isObject(x) || is_stored_plainly(x, wanted)) &&
          (wanted != VAR || !Rf_isMatrix(x)) && (wanted < MIN || DATAPTR_OR_NULL(x) != NULL));
}

static struct vector vector_of_counts(struct tally *tally, int64_t bytes) {
  return vector_in_place((struct reduction){.op = OP_SUM}, TYPE_INT64, tally,
                         bytes / (int64_t)sizeof(int64_t));
}

static status pool_sums(struct summarising *work) {
  struct vector vector = vector_of_counts(&work->tally, sizeof work->tally);
  if (work->reduction.na_rm) {
    total_drop_missing(&work->tally.sum);
  }
  return comm_reduce_vectors(work->call.comm, call_intent(&work->call), &vector, 1);
}

static status pool_variance(struct summarising *work, double mean, double *variance) {
  struct exact_sum *sum = &work->tally.sum;
  const bool is_unknown = sum->terms < 2 || sum->nans > 0;
  if (is_unknown || !isfinite(mean)) {
    *variance = is_unknown ? NA_F64 : NAN;
    return round_confirm(work->call.comm);
  }
  work->tally = (struct tally){0};
  total_of_squares(sum, work->values, work->type, work->length, mean);
  TRY(pool_sums(work));
  *variance = exact_quotient(sum, sum->terms - 1);
  return STATUS_OK;
}

static status by_sums(struct summarising *work, double *value) {
  struct exact_sum *sum = &work->tally.sum;
  *sum = (struct exact_sum){0};
  total_of_values(sum, work->values, work->type, work->length);
  TRY(pool_sums(work));
  *value = exact_quotient(sum, work->summary == SUM ? 1 : sum->terms);
  return work->summary == VAR ? pool_variance(work, *value, value) : STATUS_OK;
}

static status by_kernel(struct summarising *work, double *value) {
  struct vector own = {kernel_for(work->reduction, work->type), work->length, work->values,
                       .source_type = work->type};
  struct plan plan = {&own, 1, .na_rm = work->reduction.na_rm};
  double accumulator = 0;
  struct vector vectors[] = {vector_of_counts(&work->tally, offsetof(struct tally, sum)),
                             vector_in_place(work->reduction, TYPE_DOUBLE, value, 1)};
  vectors[1].source = work->length > 0 ? &accumulator : NULL;
  vectors[1].source_type = own.kernel->output;
  if (work->length > 0) {
    plan_lay_out(&plan);
    total_by_kernel(&plan, &accumulator);
  }
  return comm_reduce_vectors(work->call.comm, call_intent(&work->call), vectors, 2);
}

static SEXP as_result(const struct summarising *work, double value) {
  const bool is_real = work->summary == MEAN || work->summary == VAR || work->tally.doubles > 0;
  if (is_real || fabs(value) > INT32_MAX) {
    return Rf_ScalarReal(value);
  }
  const int whole = isnan(value) ? NA_INTEGER : (int)value;
  return work->summary >= ANY ? Rf_ScalarLogical(whole) : Rf_ScalarInteger(whole);
}

static summary summary_named(const char *name) {
  summary found = SUM;
  while (found < ALL && strcmp(summaries[found].name, name) != 0) {
    found++;
  }
  return found;
}

static SEXP summarise(void *data) {
  struct summarising *work = data;
  struct call *call = &work->call;
  SEXP x = work->x = call_argument(call, ARGUMENT_X);
  SEXP na_rm = call_argument(call, ARGUMENT_NA_RM);
  work->reduction =
      (struct reduction){summaries[work->summary].op, .na_rm = call_flag(call, "na.rm", na_rm)};

  /* A rank whose `x` needs R joins the round with no values, and says that shapes differ. */
  const bool is_usual = is_plain(x, work->summary);
  call->intent.shape = is_usual && Rf_isObject(x) ? hash_attributes(x, is_of_class, NULL) : 0;
  call->intent.flags =
      (is_usual ? 0 : DIGEST_SHAPES_DIFFER) | (work->summary == VAR ? DIGEST_CONTINUES : 0);
  work->type = is_usual && TYPEOF(x) == REALSXP ? TYPE_DOUBLE : TYPE_LOGICAL;
  work->type = is_usual && TYPEOF(x) == INTSXP ? TYPE_INTEGER : work->type;
  work->tally.length = work->length = is_usual ? Rf_xlength(x) : 0;
  work->tally.doubles = work->type == TYPE_DOUBLE;
  call_prepare_unless(call, !ALTREP(x), find_values, work);

  double value = 0;
  const status outcome = work->summary < MIN ? by_sums(work, &value) : by_kernel(work, &value);
  if (outcome == STATUS_SHAPES_DIFFER) {
    return HAND_OVER(call, "summarise_differing", work->name, x, na_rm);
  }
  check_status(call, outcome);
  call_done(call);
  const bool is_empty = work->tally.length == 0 || (work->reduction.na_rm && isnan(value));
  const bool has_no_extreme = (work->summary == MIN || work->summary == MAX) && is_empty;
  SEXP result =
      call_keep(call, has_no_extreme ? Rf_allocVector(REALSXP, 0) : as_result(work, value));
  return has_no_extreme || Rf_isObject(x) ? CALL_R("summary_like", work->name, result, x) : result;
}

/* Arguments: the communicator, and the export's name. */
SEXP r_summarise(SEXP arguments, SEXP env) {
  struct summarising work;
  work.name = CADR(arguments);
  work.summary = summary_named(CHAR(STRING_ELT(work.name, 0)));
  return call_run(&work.call,
                  (struct call_kind){FRAME_COLLECTIVE, summaries[work.summary].name, summarise},
                  CAR(arguments), env);
}
