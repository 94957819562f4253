/* Starting requests, and collecting them. */
#include "bridge/entry.h"
#include "bridge/handle.h"
#include "bridge/join.h"
#include "bridge/leaves.h"
#include "core/request.h"

/* What a request's pointer protects, as the worker reads and writes it. */
enum { HELD_X, HELD_RESULTS, HELD_DESCRIPTION, HELD_NAME, HELD_HANDLE, HELD_COUNT };

/* A cell whose tail lists the requests that may be running, so that dropping one is safe. */
static SEXP running;

static void forget_finished(void) {
  if (running == NULL) {
    R_PreserveObject(running = Rf_cons(R_NilValue, R_NilValue));
  }
  for (SEXP cell = running; CDR(cell) != R_NilValue;) {
    if (((const struct request *)R_ExternalPtrAddr(CADR(cell)))->task.done) {
      SETCDR(cell, CDDR(cell));
    } else {
      cell = CDR(cell);
    }
  }
}

static void release(SEXP pointer) {
  if (R_ExternalPtrAddr(pointer) != NULL) {
    request_free(R_ExternalPtrAddr(pointer));
  }
  R_ClearExternalPtr(pointer);
  for (int32_t i = 0; i < HELD_COUNT; i++) {
    SET_VECTOR_ELT(R_ExternalPtrProtected(pointer), i, R_NilValue);
  }
}

static void *checked(void *memory) {
  check_status(NULL, memory == NULL ? OUT_OF_MEMORY() : STATUS_OK);
  return memory;
}

static struct part lasting_part(struct request *request, struct packer *packer) {
  struct part part = packer_end(packer);
  part.head = checked(request_copy(request, part.head, part.head_bytes));
  part.source = checked(request_copy(request, part.source, packer->spans.bytes));
  return part;
}

static struct part lasting_object(struct call *call, struct request *request, SEXP x) {
  struct packer packer = packer_begin(call, 0);
  pack_object(&packer, x);
  return lasting_part(request, &packer);
}

static void plan_join(struct call *call, struct request *request, SEXP x, SEXP combine) {
  const arrangement by = call_arrangement(call, "combine", combine);
  if (by != AS_LIST && is_one_column(x, by)) {
    const struct joining joining = joining_of_one(call, x, by);
    struct packer packer = packer_begin(call, 0);
    join_pack(&joining, &packer);
    request->aim = HOLDS_PIECES;
    request->piece = lasting_part(request, &packer);
    call->intent.shape = join_hash(&joining);
  } else if (by != AS_LIST) {
    call->intent.flags = DIGEST_SHAPES_DIFFER;
  }
}

static void plan_reduction(struct call *call, struct request *request, SEXP held, SEXP options) {
  struct leaves leaves = {call, .delivery = TO_ALL};
  leaves.reduction =
      call_reduction(call, VECTOR_ELT(options, 0), VECTOR_ELT(options, 1), VECTOR_ELT(options, 2));
  leaves.is_unusual = leaves.reduction.op == OP_CUSTOM;
  if (!leaves.is_unusual) {
    leaves_collect(&leaves, VECTOR_ELT(held, HELD_X));
  }
  request->aim = HOLDS_REDUCTION;
  if (leaves.is_unusual) {
    call->intent.flags = DIGEST_SHAPES_DIFFER;
    return;
  }
  leaves_allocate(&leaves);
  SET_VECTOR_ELT(held, HELD_RESULTS, leaves.results);
  request->plan = leaves.plan;
  request->plan.runs = checked(request_copy(request, leaves.runs.data, leaves.runs.bytes));
}

/* `description` is list(name, options, problem), as raise_disagreement() makes it; with a problem,
 * the request only refuses. `options` are the arguments themselves. An error here starts nothing.
 */
SEXP r_start_request(SEXP x, SEXP description, SEXP options, SEXP handle) {
  struct call call;
  SEXP name = VECTOR_ELT(description, 0);
  call_begin(&call, CHAR(STRING_ELT(name, 0)), handle);
  call.is_guarded = true;
  forget_finished();
  SEXP held = call_keep(&call, Rf_allocVector(VECSXP, HELD_COUNT));
  SET_VECTOR_ELT(held, HELD_X, x);
  SET_VECTOR_ELT(held, HELD_DESCRIPTION, description);
  SET_VECTOR_ELT(held, HELD_NAME, name);
  SET_VECTOR_ELT(held, HELD_HANDLE, handle);
  SEXP pointer = call_keep(&call, R_MakeExternalPtr(NULL, R_NilValue, held));
  SEXP entry = call_keep(&call, Rf_cons(pointer, CDR(running)));
  R_RegisterCFinalizer(pointer, release);
  struct request *request = checked(request_new());
  R_SetExternalPtrAddr(pointer, request);

  request->comm = call.comm->twin;
  request->name = call.name;
  request->from = EVERYONE;
  request->aim = HOLDS_OBJECTS;
  request->description = lasting_object(&call, request, description);
  if (VECTOR_ELT(description, 2) != R_NilValue) {
    call.intent.flags = DIGEST_CALLS_DIFFER;
  } else if (strcmp(call.name, "allreduce_async") == 0) {
    plan_reduction(&call, request, held, options);
  } else if (strcmp(call.name, "bcast_async") == 0) {
    request->from = call_root(&call, VECTOR_ELT(options, 0));
  } else {
    plan_join(&call, request, x, VECTOR_ELT(options, 0));
  }
  if (request->from == EVERYONE || request->from == call.comm->rank) {
    request->object = lasting_object(&call, request, x);
  }
  request->intent = call.intent;
  request->intent.call = hash_value(call.intent.call, VECTOR_ELT(options, XLENGTH(options) - 1));
  check_status(NULL, request_start(request, current_job()->allows_threads));
  SETCDR(running, entry);
  return call_end(&call, pointer);
}

static struct request *request_of(SEXP pointer) {
  if (R_ExternalPtrAddr(pointer) == NULL) {
    call_reject(NULL, "The request was started by another process.");
  }
  return R_ExternalPtrAddr(pointer);
}

SEXP r_request_is_done(SEXP pointer) { return Rf_ScalarLogical(request_of(pointer)->task.done); }

static void deliver_bulk(const struct request *request) {
  for (const struct part *part = request->parts; part < request->parts + request->part_count;
       part++) {
    if (part->sink != NULL) {
      cursor_copy(&(struct cursor){part->sink, 0}, &(struct cursor){part->source, 0},
                  part->bulk_bytes);
    }
  }
}

static SEXP unpack_objects(struct call *call, const struct request *request, SEXP own,
                           int32_t rank) {
  SEXP objects = call_keep(call, Rf_allocVector(VECSXP, request->part_count));
  for (int64_t i = 0; i < request->part_count; i++) {
    const bool is_own =
        (request->part_count > 1 || request->from == EVERYONE ? i : request->from) == rank;
    SET_VECTOR_ELT(objects, i, is_own ? own : unpack_part(call, &request->parts[i]));
  }
  return objects;
}

/* Returns a list with one of `value`, `objects` and `calls`. It involves no other rank's R.
 * `how` is the request's `op` or `combine`. */
SEXP r_await_request(SEXP pointer, SEXP how, SEXP rank, SEXP alone) {
  const struct request *request = request_of(pointer);
  SEXP held = R_ExternalPtrProtected(pointer);
  check_status(NULL, request->task.done ? STATUS_OK : job_check_usable(request->comm));
  const struct trace_mark mark = {meter_start(), meter};
  const status outcome = request_wait(request);
  meter_stop(&meter.waiting, mark.started);
  if (outcome == STATUS_ABSENT && request->absent != NULL) {
    raise_absence(request->name, request->absent);
  }
  raise_status(outcome, request->comm);

  struct call call;
  call_begin(&call, "await", alone);
  call.mark = mark;
  static const char *const contents[] = {"value", "value", "objects", "calls"};
  SEXP result =
      call_keep(&call, Rf_mkNamed(VECSXP, (const char *[]){contents[request->holds], ""}));
  SEXP own = VECTOR_ELT(held, request->holds == HOLDS_CALLS ? HELD_DESCRIPTION : HELD_X);
  if (request->holds == HOLDS_REDUCTION) {
    const struct leaves leaves = {&call, .reduction.op = op_of(NULL, how), .plan = request->plan,
                                  .results = VECTOR_ELT(held, HELD_RESULTS)};
    SET_VECTOR_ELT(result, 0, leaves_rebuild(&leaves, own));
  } else if (request->holds == HOLDS_PIECES) {
    const struct joining joining =
        joining_of_one(&call, own, call_arrangement(&call, "combine", how));
    SET_VECTOR_ELT(result, 0,
                   join_parts(&call, &joining, request->parts, (int32_t)request->part_count,
                              Rf_asInteger(rank)));
  } else {
    SET_VECTOR_ELT(result, 0, unpack_objects(&call, request, own, Rf_asInteger(rank)));
  }
  deliver_bulk(request);
  forget_finished();
  release(pointer);
  return call_end(&call, result);
}
