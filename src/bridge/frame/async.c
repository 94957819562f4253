#include "bridge/frame/async.h"

#include "base/numbers.h"
#include "bridge/entry.h"
#include "bridge/frame/handle.h"
#include "bridge/frame/options.h"
#include "bridge/frame/scope.h"
#include "bridge/values/copy.h"
#include "bridge/values/unpack.h"
#include "core/backlog.h"
#include "core/gaps.h"

/* In R, a request is an external pointer to one of these. The pointer protects what the call
 * keeps, and after await() the value. Its tag is a cell of the export's symbol and the user's
 * label; await() marks that cell with a tag of its own. */
struct deferred {
  struct deferral deferral;
  SEXP name, label;
  alignas(16) struct call call; /* and the rest of the collective's state */
};

enum { SPARE_BYTES = 1024 };

static SEXP model; /* has the class of a request */

/* A cell whose tail lists the requests that may be running, so that dropping one is safe. */
static SEXP running;

void async_on_load(void) {
  R_PreserveObject(running = Rf_cons(R_NilValue, R_NilValue));
  R_PreserveObject(model = R_MakeExternalPtr(NULL, R_NilValue, R_NilValue));
  Rf_setAttrib(model, R_ClassSymbol, PROTECT(Rf_mkString("tutti_request")));
  UNPROTECT(1);
}

static struct deferred *deferred_of(struct call *call) {
  return (struct deferred *)((uint8_t *)call - offsetof(struct deferred, call));
}

static void release(SEXP pointer) {
  const struct deferred *deferred = R_ExternalPtrAddr(pointer);
  if (deferred != NULL) {
    comm_drop(deferred->call.comm);
    request_free(deferred->call.arena.request);
    R_ClearExternalPtr(pointer);
  }
}

/* Drops finished requests from `running`, and gives those that were not awaited a finalizer.
 * After a pass that leaves n requests, it skips n calls, so the cost of a call stays constant. */
static void forget_finished(void) {
  static int64_t calls_to_skip;
  if (--calls_to_skip > 0) {
    return;
  }
  calls_to_skip = 0;
  for (SEXP cell = running; CDR(cell) != R_NilValue;) {
    const struct deferred *deferred = R_ExternalPtrAddr(CADR(cell));
    if (deferred != NULL && !deferred->call.arena.request->is_done) {
      cell = CDR(cell);
      calls_to_skip++;
      continue;
    }
    if (deferred != NULL) {
      R_RegisterCFinalizer(CADR(cell), release);
    }
    SETCDR(cell, CDDR(cell));
  }
}

/* The start of a dossier: a list of the export's name, a problem, and each option's name and value,
 * with one more element to come. */
static void pack_description(struct call *call, struct packer *packer, SEXP problem) {
  const int32_t count = problem == R_NilValue ? call->option_count : 0;
  pack_list_start(packer, 3 + 2 * count);
  pack_text(packer, call->frame.name);
  pack_object(packer, problem);
  for (const struct option *option = call->options; option < call->options + count; option++) {
    SEXP value = option->value;
    pack_text(packer, option->name);
    /* Packing a function would pack its environment too. */
    pack_object(packer,
                Rf_isFunction(value) ? call_keep(call, CALL_R("describe_op", value)) : value);
  }
}

/* Remembers the last few descriptions. A loop starts the same calls again and again, and
 * describing one costs more than its round. */
static void pack_known_description(struct call *call, struct packer *packer) {
  static struct known {
    uint64_t call;
    int64_t bytes;
    uint8_t head[112];
  } table[8];
  const uint64_t hash = call->intent.call;
  struct known *known = &table[hash >> 61];
  if (known->call == hash) {
    packer->head.bytes = 0;
    memcpy(growing_extend(packer->arena, &packer->head, known->bytes), known->head,
           (size_t)known->bytes);
    return;
  }
  pack_description(call, packer, R_NilValue);
  if (packer->head.bytes <= (int64_t)sizeof known->head && packer->serialized.bytes == 0) {
    *known = (struct known){hash, packer->head.bytes, {0}};
    memcpy(known->head, packer->head.data, (size_t)known->bytes);
  }
}

static void pack_dossier(struct call *call, SEXP problem, SEXP x) {
  struct packer packer = packer_begin(&call->arena, 0);
  if (problem == R_NilValue) {
    pack_known_description(call, &packer);
  } else {
    pack_description(call, &packer, problem);
  }
  pack_object(&packer, x);
  pack_list_end(&packer);
  call->arena.request->dossier = packer_end(&packer);
}

static void note_enclosed(struct call *call) {
  struct cause *enclosed = call_memory(call, sizeof *enclosed);
  *enclosed = cause_of(DIGEST_FAILED, "");
  gaps_add_requests(enclosed, call->frame.requests_before, call->arena.request->comm);
  call->arena.request->enclosed = enclosed->gap_count > 0 ? enclosed : NULL;
}

static SEXP submit(struct deferred *deferred) {
  struct call *call = &deferred->call;
  struct request *request = call->arena.request;
  forget_finished();
  if (!handle_is_builtin(call->handle)) {
    call_keep(call, call->handle);
  }
  SEXP tag = PROTECT(Rf_cons(deferred->name, deferred->label));
  SEXP pointer = PROTECT(R_MakeExternalPtr(NULL, tag, call->arena.kept));
  SHALLOW_DUPLICATE_ATTRIB(pointer, model);
  SETCDR(running, Rf_cons(pointer, CDR(running)));
  request->name = call->frame.name;
  request->intent = call_intent(call);
  request->intent.depth = frame_starts_around(&call->frame);
  if (backlog_all_started() > call->frame.requests_before) {
    note_enclosed(call);
  }
  R_SetExternalPtrAddr(pointer, deferred);
  comm_hold(call->comm);
  backlog_add(request);
  call_done(call);
  if (!current_job()->allows_threads) {
    check_status(call, frame_await(&call->frame, request->comm, request->number));
  }
  UNPROTECT(2);
  return pointer;
}

/* The problem is for await() to raise, so the export returns as usual. */
static SEXP refuse(SEXP problem, void *data) {
  struct call *call = data;
  call->is_guarded = true;
  pack_dossier(call, call_keep(call, CALL_R("portable_problem", problem)), R_NilValue);
  call->intent.flags = DIGEST_CALLS_DIFFER;
  SEXP pointer = PROTECT(submit(deferred_of(call)));
  Rf_eval(PROTECT(Rf_lang2(Rf_install("return"), pointer)), call->env);
  __builtin_unreachable();
}

static SEXP prepare(void *data) {
  struct call *call = data;
  struct deferred *deferred = deferred_of(call);
  SEXP *x = deferred->deferral.x;
  SEXP label = deferred->label;
  if (label != R_NilValue &&
      (TYPEOF(label) != STRSXP || XLENGTH(label) != 1 || STRING_ELT(label, 0) == NA_STRING)) {
    deferred->label = R_NilValue;
    call_reject(call, "`name` must be NULL or a string.");
  }
  *x = snapshot(&call->arena, *x);
  SEXP operand = deferred->deferral.prepare(call);
  for (int32_t i = 0; !call->has_defaults && i < call->option_count; i++) {
    call_keep(call, call->options[i].value);
  }
  if (label != R_NilValue) {
    call_option(call, "name", label, hash_text(0, Rf_translateCharUTF8(STRING_ELT(label, 0))));
  }
  pack_dossier(call, R_NilValue, operand);
  return R_NilValue;
}

SEXP async_start(struct call *call, struct deferral deferral) {
  struct deferred *deferred = deferred_of(call);
  deferred->deferral = deferral;
  deferred->label = call_argument(call, ARGUMENT_NAME);
  call->refuse = refuse;
  call_prepare_unless(call, is_light(*deferral.x), prepare, call);
  return submit(deferred);
}

SEXP async_run(const char *name, call_work *body, int64_t bytes, SEXP handle, SEXP env) {
  static const char *last_name;
  static SEXP symbol;
  if (name != last_name) {
    symbol = Rf_install(last_name = name);
  }
  SEXP own_symbol = symbol;
  struct comm *comm = call_admit(name, handle);
  bytes = round_up(bytes + (int64_t)offsetof(struct deferred, call), 16);
  struct request *request = request_new(comm->twin, bytes + SPARE_BYTES);
  check_status(NULL, request == NULL ? OUT_OF_MEMORY() : STATUS_OK);
  struct deferred *deferred = request_memory(request, bytes);
  deferred->name = own_symbol;
  SEXP pointer = call_run_on(&deferred->call, comm, request,
                             (struct call_kind){FRAME_START, name, body}, handle, env);
  make_visible();
  return pointer;
}

void async_offer(struct call *call, const struct delivery *delivery) {
  const struct message *own = delivery_own_messages(delivery);
  call->arena.request->from = delivery->from;
  call->arena.request->own = own == NULL ? (struct message){0} : *own;
  call->arena.request->is_foreseeable = delivery->from == call->comm->rank;
}

SEXP async_receive(struct call *call, struct delivery *delivery, call_work *unpack) {
  delivery->messages = call->arena.request->delivery.messages;
  SEXP result = unpack(call);
  for (int64_t i = 0; i < delivery->count; i++) {
    message_copy_bulk(&delivery->messages[i]);
  }
  return result;
}

/* Raises the request's error, or has R finish it from the ranks' dossiers. It does not
 * communicate. */
static SEXP finish_unusual(struct call *call) {
  const struct request *request = call->arena.request;
  if (request->status != STATUS_CALLS_DIFFER && request->status != STATUS_SHAPES_DIFFER) {
    raise_status(FAIL(request->status, "%s", request->detail == NULL ? "" : request->detail), NULL);
  }
  SEXP dossiers = unpack_arrived(&call->arena, &request->delivery);
  if (request->status == STATUS_CALLS_DIFFER) {
    CALL_R("raise_for_dossiers", dossiers);
  }
  for (R_xlen_t i = 0; i < XLENGTH(dossiers); i++) {
    SEXP dossier = VECTOR_ELT(dossiers, i);
    SET_VECTOR_ELT(dossiers, i, VECTOR_ELT(dossier, XLENGTH(dossier) - 1));
  }
  return CALL_R("finish_alone", dossiers, call_keep(call, call_options(call)),
                deferred_of(call)->deferral.survey(call, dossiers),
                call_keep(call, Rf_ScalarInteger(call->comm->rank)));
}

static SEXP finish(struct deferred *deferred) {
  struct call *call = &deferred->call;
  /* The request protects what the call has kept so far. */
  arena_open(&call->arena, NULL, call->arena.request);
  call->is_guarded = true;
  SEXP value = call->arena.request->status == STATUS_OK ? deferred->deferral.finish(call)
                                                        : finish_unusual(call);
  return arena_close(&call->arena, value);
}

struct awaiting {
  struct call call;
  struct deferred *deferred;
  SEXP label;
};

static SEXP wait_and_finish(void *data) {
  struct awaiting *awaiting = data;
  struct call *call = &awaiting->call;
  const struct request *request = awaiting->deferred->call.arena.request;
  call->frame.name = request->name;
  if (!request->is_done) {
    const double since = meter_start();
    check_status(call, frame_await(&call->frame, request->comm, request->number));
    meter_stop(&meter.waiting, since);
  }
  if (request->absent != NULL) {
    call_fail(call, request->absent);
  }
  call->frame.name = "await";
  call_done(call);
  return finish(awaiting->deferred);
}

static SEXP add_label(SEXP error, void *label) { return CALL_R("stop_in_request", error, label); }

static SEXP await(void *data) {
  SEXP label = ((const struct awaiting *)data)->label;
  return label == R_NilValue ? wait_and_finish(data)
                             : R_withCallingErrorHandler(wait_and_finish, data, add_label, label);
}

/* Advances the request as far as that takes no waiting. NULL if it has been awaited already. */
static struct deferred *find_deferred(SEXP pointer) {
  if (TYPEOF(pointer) != EXTPTRSXP || !Rf_inherits(pointer, "tutti_request")) {
    stop_bad_argument("`request` must be a request, or a list of them.");
  }
  if (R_ExternalPtrAddr(pointer) == NULL && TAG(R_ExternalPtrTag(pointer)) == R_NilValue) {
    stop_bad_argument("The request was started by another process.");
  }
  struct deferred *deferred = R_ExternalPtrAddr(pointer);
  if (deferred != NULL && !deferred->call.arena.request->is_done) {
    check_status(NULL, job_check_usable(deferred->call.comm));
    check_status(NULL, scope_check_wait());
    check_status(NULL, settle_at_once());
    backlog_advance_all();
  }
  return deferred;
}

SEXP r_await(SEXP pointer) {
  struct deferred *deferred = find_deferred(pointer);
  if (deferred == NULL) {
    return R_ExternalPtrProtected(pointer);
  }
  const struct request *request = deferred->call.arena.request;
  SEXP tag = R_ExternalPtrTag(pointer);
  struct awaiting awaiting;
  awaiting.deferred = deferred;
  awaiting.label = CDR(tag);
  /* A request that has succeeded concerns no other rank any more. */
  SEXP value = request->is_done && request->status == STATUS_OK && !meter.on
                   ? finish(deferred)
                   : call_run_on(&awaiting.call, deferred->call.comm, NULL,
                                 (struct call_kind){FRAME_AWAIT, "await", await}, R_NilValue, NULL);
  R_SetExternalPtrProtected(pointer, value);
  SET_TAG(tag, CAR(tag));
  release(pointer);
  forget_finished();
  return value;
}

SEXP r_is_ready(SEXP pointer) {
  const struct deferred *deferred = find_deferred(pointer);
  return Rf_ScalarLogical(deferred == NULL || deferred->call.arena.request->is_done);
}

/* list(export, label). */
SEXP r_request_names(SEXP pointer) {
  SEXP tag = R_ExternalPtrTag(pointer);
  return Rf_list2(CAR(tag), CDR(tag));
}
