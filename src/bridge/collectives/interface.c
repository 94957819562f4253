/* The C interface of inst/include/tutti.h. */
#include "bridge/collectives/interface.h"

#include "base/numbers.h"
#include "bridge/frame/call.h"
#include "bridge/frame/handle.h"
#include "bridge/frame/jump.h"
#include "bridge/frame/scope.h"
#include "core/buffers.h"
#include "core/create.h"
#include "core/reduce.h"
#include "core/settle.h"

_Static_assert((int)TUTTI_FLOAT == (int)TYPE_FLOAT && (int)TUTTI_BXOR == (int)OP_BXOR &&
                   TUTTI_EVERY_RANK == EVERYONE,
               "The public constants are the core's.");

static char message[4 * STATUS_DETAIL_BYTES];

/* One call's arguments, as far as the ranks must agree on them. */
struct terms {
  const char *name;
  struct comm *comm;
  int64_t count, type, op, root;
  const char *problem; /* NULL if the arguments are sound */
  struct frame frame;  /* open if it has a communicator */
};

static const char *status_text(tutti_status code) {
  static const char *const texts[] = {
      "success",  "the ranks disagree", "bad argument", "another rank has left or failed",
      "time-out", "MPI error",          "interrupted",  "integer overflow"};
  return (size_t)code < sizeof texts / sizeof *texts ? texts[code] : "unknown status";
}

static const char *last_message(void) { return message; }

static tutti_status fail(tutti_status code, const char *text) {
  snprintf(message, sizeof message, "%s", text);
  return code;
}

struct conference {
  struct call call;
  const struct terms *terms;
  tutti_status code;
};

static SEXP swap_terms(void *data) {
  struct call *call = data;
  const struct terms *terms = ((const struct conference *)data)->terms;
  const int64_t numbers[] = {terms->count, terms->type, terms->op, terms->root};
  SEXP options = call_keep(call, Rf_allocVector(REALSXP, 4));
  for (int32_t i = 0; i < 4; i++) {
    REAL(options)[i] = (double)numbers[i];
  }
  SEXP own = CALL_R("describe_c_call", call_keep(call, Rf_mkString(terms->name)), options,
                    call_keep(call, Rf_mkString(terms->problem == NULL ? "" : terms->problem)));
  SEXP calls = swap_objects(call, call_keep(call, own));
  call_done(call);
  return calls;
}

/* The other ranks may be in exports, so this takes the steps that those take to word the error. */
static SEXP raise_disagreement(void *data) {
  const struct terms *terms = ((const struct conference *)data)->terms;
  struct frame whole = terms->frame;
  SEXP steps = PROTECT(handle_for_steps(&whole, PROTECT(handle_for(terms->comm))));
  const struct call_kind kind = {FRAME_COLLECTIVE, terms->name, swap_terms};
  return CALL_R("raise_for_calls", PROTECT(call_run(data, kind, steps, NULL)));
}

static SEXP note_error(SEXP error, void *conference) {
  SEXP verdict = CALL_R("status_for_c", error);
  ((struct conference *)conference)->code = fail((tutti_status)Rf_asInteger(VECTOR_ELT(verdict, 0)),
                                                 CHAR(STRING_ELT(VECTOR_ELT(verdict, 1), 0)));
  return R_NilValue;
}

static void confer(void *data) { R_tryCatchError(raise_disagreement, data, note_error, data); }

static tutti_status code_for(const struct terms *terms, status outcome) {
  switch (outcome) {
  case STATUS_OK:
    return TUTTI_OK;
  case STATUS_CALLS_DIFFER: {
    struct conference conference = {.terms = terms,
                                    .code = fail(TUTTI_MISMATCH, "The ranks disagree.")};
    R_ToplevelExec(confer, &conference);
    return conference.code;
  }
  case STATUS_DEADLOCK:
    return fail(TUTTI_MISMATCH, status_detail());
  case STATUS_INTERRUPTED:
    return fail(TUTTI_INTERRUPTED, status_detail());
  case STATUS_ABSENT:
    return fail(TUTTI_RANK_ERROR, status_detail());
  case STATUS_TIMEOUT:
    return fail(TUTTI_TIMEOUT, status_detail());
  case STATUS_BAD_ARGUMENT:
    return fail(TUTTI_BAD_ARGUMENT, status_detail());
  default:
    return fail(TUTTI_MPI_ERROR, status_detail());
  }
}

/* Closes the frame, as call_run() does for an export. */
static tutti_status conclude(struct terms *terms, status outcome) {
  struct frame *frame = &terms->frame;
  if (frame->comm == NULL) {
    return code_for(terms, outcome);
  }
  outcome = outcome == STATUS_ABSENT ? frame_fail(frame, frame->comm->round->verdict) : outcome;
  jump_resume_held();
  polling = POLL_AND_HOLD;
  const tutti_status code = code_for(terms, outcome);
  if (code != TUTTI_OK) {
    const struct cause cause = cause_of(DIGEST_FAILED, message);
    frame_abandon(frame, &cause, true);
  }
  frame_pop(frame);
  return code;
}

static void require(struct terms *terms, bool condition, const char *problem) {
  terms->problem = terms->problem == NULL && !condition ? problem : terms->problem;
}

/* Opens the frame and gives the call's intent. If the arguments are bad, refuses the round. */
static status begin(struct terms *terms, struct intent *intent) {
  struct comm *comm = terms->comm;
  if (comm == NULL || comm->released) {
    return FAIL(STATUS_BAD_ARGUMENT, "The communicator is NULL, or has been freed.");
  }
  TRY(job_check_usable(comm));
  TRY(scope_check(comm, terms->name));
  require(terms, terms->count >= 0 && terms->count < INT64_C(1) << 52,
          "`count` must be from 0 to 2^52.");
  require(terms, terms->root >= EVERYONE && terms->root < comm->size, "`root` is not a rank.");
  frame_push(&terms->frame, FRAME_COLLECTIVE, comm, terms->name, NULL);
  polling = POLL_AT_TOP;
  TRY(frame_begin(&terms->frame));
  TRY(frame_ready(&terms->frame));
  *intent = (struct intent){
      .call = hash_bytes(terms->frame.call,
                         (const int64_t[]){terms->count, terms->type, terms->op, terms->root},
                         4 * sizeof(int64_t))};
  return terms->problem == NULL ? STATUS_OK : round_refuse(comm);
}

static void require_buffers(struct terms *terms, const void *in, const void *out) {
  const bool receives =
      terms->comm != NULL && (terms->root == EVERYONE || terms->root == terms->comm->rank);
  require(terms, terms->count == 0 || (in != NULL && (out != NULL || !receives)),
          "A buffer is NULL.");
}

static bool require_type(struct terms *terms) {
  require(terms, terms->type >= 0 && terms->type < TYPE_COUNT, "`type` is not a tutti_type.");
  return terms->problem == NULL;
}

static tutti_status comm_of(SEXP object, tutti_comm **comm) {
  *comm = NULL;
  return code_for(NULL, handle_find(object, (struct comm **)comm));
}

static int rank_of(const tutti_comm *comm) { return ((const struct comm *)comm)->rank; }
static int size_of(const tutti_comm *comm) { return ((const struct comm *)comm)->size; }

static tutti_status barrier(tutti_comm *comm) {
  struct terms terms = {"tutti_barrier", .comm = (struct comm *)comm};
  struct intent intent;
  const status begun = begin(&terms, &intent);
  return conclude(&terms, begun == STATUS_OK ? round_meet(terms.comm, intent) : begun);
}

static int fortran_handle(const tutti_comm *handle) {
  struct comm *comm = (struct comm *)handle;
  return comm_is_exposed(comm) || barrier((tutti_comm *)comm) == TUTTI_OK ? job_fortran_handle(comm)
                                                                          : -1;
}

static status run_reduction(const struct terms *terms, struct intent intent, const void *in,
                            void *out, bool *lost) {
  struct comm *comm = terms->comm;
  const value_type type = (value_type)terms->type;
  const bool receives = terms->root == EVERYONE || terms->root == comm->rank;
  struct reduction reduction = {.op = (reduce_op)terms->op};
  struct vector vector = {
      kernel_for(reduction, type),           terms->count, in, type, comm->size, out, type,
      .keep_to = receives ? terms->count : 0};
  struct plan plan = {&vector, 1, .rank = comm->rank};
  int64_t finished = 0;
  plan_lay_out(&plan);
  TRY(comm_reduce(comm, intent, &plan, (int32_t)terms->root, &finished));
  if (finished == plan.bytes) {
    return STATUS_OK;
  }
  reduction.wide = true;
  vector_skip(&vector, vector_elements_before(&vector, finished));
  vector.kernel = kernel_for(reduction, type);
  plan_lay_out(&plan);
  type_lost_values();
  TRY(comm_reduce(comm, intent, &plan, (int32_t)terms->root, &finished));
  return round_vote(comm, type_lost_values(), lost);
}

static tutti_status reduce(const void *in, void *out, int64_t count, tutti_type type, tutti_op op,
                           int root, tutti_comm *comm) {
  struct terms terms = {root == EVERYONE ? "tutti_allreduce" : "tutti_reduce",
                        (struct comm *)comm,
                        count,
                        type,
                        op,
                        root,
                        .problem = NULL};
  require(&terms, terms.op >= 0 && terms.op <= OP_BXOR, "`op` is not a tutti_op.");
  if (require_type(&terms)) {
    const bool is_defined =
        kernel_for((struct reduction){.op = (reduce_op)op}, (value_type)type) != NULL;
    require(&terms, is_defined && result_type((reduce_op)op, (value_type)type) == (value_type)type,
            "`op` does not give a result of this type.");
  }
  require_buffers(&terms, in, out);
  struct intent intent;
  bool lost = false;
  const status begun = begin(&terms, &intent);
  const tutti_status code =
      conclude(&terms, begun == STATUS_OK ? run_reduction(&terms, intent, in, out, &lost) : begun);
  return code == TUTTI_OK && lost ? fail(TUTTI_OVERFLOW, "An integer sum does not fit its type.")
                                  : code;
}

static tutti_status fold(const void *in, void *out, int64_t count, int64_t element_bytes,
                         tutti_function *function, void *context, int root, tutti_comm *comm) {
  struct terms terms = {"tutti_reduce_with", (struct comm *)comm, count, element_bytes, 0, root,
                        .problem = NULL};
  require(&terms, element_bytes > 0 && element_bytes <= MIB,
          "`element_bytes` must be from 1 to 2^20.");
  require(&terms, function != NULL, "`function` is NULL.");
  require_buffers(&terms, in, out);
  struct intent intent;
  const struct folding folding = {count, element_bytes, function, context};
  const status begun = begin(&terms, &intent);
  return conclude(&terms, begun == STATUS_OK ? comm_fold(terms.comm, intent, in, out, folding, root)
                                             : begun);
}

static tutti_status bcast(void *data, int64_t count, tutti_type type, int root, tutti_comm *comm) {
  struct terms terms = {"tutti_bcast", (struct comm *)comm, count, type, 0, root, .problem = NULL};
  require_type(&terms);
  require(&terms, root >= 0, "`root` is not a rank.");
  require_buffers(&terms, data, data);
  struct intent intent;
  status outcome = begin(&terms, &intent);
  if (outcome == STATUS_OK) {
    outcome = comm_spread(
        terms.comm, intent,
        (struct spread){data, data, NULL, count, type_size((value_type)type), root, EVERYONE});
  }
  return conclude(&terms, outcome);
}

static tutti_status allgatherv(const void *in, void *out, const int64_t *counts, tutti_type type,
                               tutti_comm *comm) {
  struct terms terms = {"tutti_allgatherv", (struct comm *)comm, 0, type, 0,
                        EVERYONE,           .problem = NULL};
  require_type(&terms);
  require(&terms, counts != NULL, "`counts` is NULL.");
  for (int32_t rank = 0; comm != NULL && terms.problem == NULL && rank < terms.comm->size; rank++) {
    require(&terms, counts[rank] >= 0 && counts[rank] < INT64_C(1) << 40,
            "`counts` must be from 0 to 2^40.");
    require(&terms, rank != terms.comm->rank || counts[rank] == 0 || in != NULL,
            "A buffer is NULL.");
    terms.count += terms.problem == NULL ? counts[rank] : 0;
    /* There is no op, so its place holds a hash of the counts. */
    terms.op = (int64_t)(hash_word((uint64_t)terms.op, (uint64_t)counts[rank]) >> 12);
  }
  require_buffers(&terms, out, out);
  struct intent intent;
  status outcome = begin(&terms, &intent);
  if (outcome == STATUS_OK) {
    outcome = comm_spread(
        terms.comm, intent,
        (struct spread){in, out, counts, 0, type_size((value_type)type), EVERYONE, EVERYONE});
  }
  return conclude(&terms, outcome);
}

const struct tutti_interface *interface_for(int version) {
  static const struct tutti_interface interface = {TUTTI_INTERFACE_VERSION,
                                                   status_text,
                                                   last_message,
                                                   comm_of,
                                                   rank_of,
                                                   size_of,
                                                   barrier,
                                                   reduce,
                                                   fold,
                                                   bcast,
                                                   allgatherv,
                                                   fortran_handle};
  if (version > interface.version) {
    stop_tutti("tutti_error",
               "This package needs version %d of tutti's C interface, but the installed tutti has "
               "version %d.",
               version, interface.version);
  }
  return &interface;
}
