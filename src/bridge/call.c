#include "bridge/call.h"

#include <stdarg.h>

#include "base/numbers.h"
#include "bridge/entry.h"
#include "bridge/handle.h"
#include "bridge/scope.h"

void call_begin_locally(struct call *call) {
  call->option_count = 0;
  call->arena_used = call->kept_count = 0;
  call->is_guarded = true;
  call->intent = (struct intent){0};
  call->mark.started = 0;
  PROTECT_WITH_INDEX(call->kept = R_NilValue, &call->kept_index);
}

void call_begin(struct call *call, const char *name, SEXP handle) {
  struct comm *comm = handle_comm(handle);
  check_status(NULL, job_check_usable(comm));
  check_status(NULL, scope_check(comm, name));
  call_begin_locally(call);
  comm->call = call->name = name;
  call->handle = handle;
  call->comm = comm;
  call->intent.call = hash_text(0, name);
  call->is_guarded = false;
  call->mark = (struct trace_mark){meter_start(), meter};
}

SEXP call_end(const struct call *call, SEXP result) {
  if (call->mark.started > 0 && meter.on) {
    trace_record(call->name, &call->mark);
  }
  /* What was kept must not look shared afterwards. */
  for (SEXP cell = call->kept; call->kept_count > 1 && cell != R_NilValue; cell = CDR(cell)) {
    SETCAR(cell, R_NilValue);
  }
  UNPROTECT(1);
  return result;
}

void *call_memory(struct call *call, int64_t bytes) {
  if (bytes > ARENA_BYTES - call->arena_used) {
    return R_alloc((size_t)bytes, 1);
  }
  void *start = call->arena + call->arena_used;
  call->arena_used += (bytes + 15) & -16;
  return start;
}

/* The first is protected as it is, so that a small call allocates nothing but its result. */
SEXP call_keep(struct call *call, SEXP x) {
  PROTECT(x);
  if (call->kept_count == 1) {
    REPROTECT(call->kept = Rf_cons(call->kept, R_NilValue), call->kept_index);
  }
  REPROTECT(call->kept = call->kept_count++ == 0 ? x : Rf_cons(x, call->kept), call->kept_index);
  UNPROTECT(1);
  return x;
}

SEXP call_options(const struct call *call) {
  const char *names[MOST_OPTIONS + 1];
  memcpy(names, call->option_names, (size_t)call->option_count * sizeof *names);
  names[call->option_count] = "";
  SEXP options = Rf_mkNamed(VECSXP, names);
  for (int32_t i = 0; i < call->option_count; i++) {
    SET_VECTOR_ELT(options, i, call->options[i]);
  }
  return options;
}

static void raise_disagreement(const struct call *call, SEXP problem) {
  SEXP name = PROTECT(Rf_mkString(call->name));
  SEXP options = PROTECT(call_options(call));
  CALL_R("raise_disagreement", name, options, problem, call->handle);
  UNPROTECT(2);
}

static SEXP refuse(SEXP problem, void *data) {
  struct call *call = data;
  const status outcome = round_refuse(call->comm);
  if (outcome == STATUS_CALLS_DIFFER) {
    raise_disagreement(call, problem);
  }
  check_status(call, outcome);
  return R_NilValue;
}

SEXP call_prepare(struct call *call, SEXP (*work)(void *), void *data) {
  call->is_guarded = true;
  SEXP result = R_withCallingErrorHandler(work, data, refuse, call);
  call->is_guarded = false;
  return result;
}

void call_prepare_unless(struct call *call, bool is_safe, SEXP (*work)(void *), void *data) {
  if (is_safe) {
    work(data);
  } else {
    call_prepare(call, work, data);
  }
}

static SEXP raise_bad_argument(void *text) { call_reject(NULL, "%s", (const char *)text); }

void call_reject(struct call *call, const char *format, ...) {
  char text[STATUS_DETAIL_BYTES];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  if (call != NULL && !call->is_guarded) {
    call_prepare(call, raise_bad_argument, text);
  }
  CALL_R("stop_bad_argument", PROTECT(Rf_mkString(text)));
  __builtin_unreachable();
}

void check_status(struct call *call, status outcome) {
  if (outcome == STATUS_OK) {
    return;
  }
  if (outcome == STATUS_CALLS_DIFFER && call != NULL) {
    raise_disagreement(call, R_NilValue);
  } else if (outcome == STATUS_ABSENT && call != NULL) {
    raise_absence(call->name, call->comm->round.verdict);
  }
  raise_status(outcome, call == NULL ? NULL : call->comm);
}

void call_option(struct call *call, const char *name, SEXP value, uint64_t meaning) {
  call->option_names[call->option_count] = name;
  call->options[call->option_count++] = value;
  call->intent.call = hash_word(call->intent.call, meaning);
}

bool call_flag(struct call *call, const char *name, SEXP value) {
  if (TYPEOF(value) != LGLSXP || XLENGTH(value) != 1 || LOGICAL_ELT(value, 0) == NA_LOGICAL) {
    call_reject(call, "`%s` must be TRUE or FALSE.", name);
  }
  const bool flag = LOGICAL_ELT(value, 0);
  call_option(call, name, value, flag);
  return flag;
}

int32_t as_rank(struct call *call, const struct comm *comm, const char *name, SEXP value) {
  const bool is_number = (TYPEOF(value) == REALSXP || Rf_isInteger(value)) && XLENGTH(value) == 1;
  const double rank = is_number ? Rf_asReal(value) : -1;
  if (!(rank >= 0 && rank < comm->size && rank == (int32_t)rank)) {
    call_reject(call, "`%s` must be one rank: a whole number from 0 to %d.", name, comm->size - 1);
  }
  return (int32_t)rank;
}

int32_t call_root(struct call *call, SEXP root) {
  const int32_t rank = as_rank(call, call->comm, "root", root);
  call_option(call, "root", root, (uint64_t)rank);
  return rank;
}

arrangement call_arrangement(struct call *call, const char *name, SEXP value) {
  static const char *const choices[] = {"rows", "columns", "list"};
  for (int32_t i = 0; i <= AS_LIST && TYPEOF(value) == STRSXP && XLENGTH(value) == 1; i++) {
    if (strcmp(CHAR(STRING_ELT(value, 0)), choices[i]) == 0) {
      call_option(call, name, value, (uint64_t)i);
      return (arrangement)i;
    }
  }
  call_reject(call, "`%s` must be \"rows\", \"columns\" or \"list\".", name);
}

struct opening {
  struct call call;
  SEXP work;
};

static SEXP run_work(void *data) {
  struct opening *opening = data;
  SEXP prepared = call_keep(&opening->call,
                            Rf_eval(call_keep(&opening->call, Rf_lang1(opening->work)), R_BaseEnv));
  SEXP options = VECTOR_ELT(prepared, 0);
  SEXP names = Rf_getAttrib(options, R_NamesSymbol);
  for (R_xlen_t i = 0; i < Rf_xlength(options); i++) {
    call_option(&opening->call, CHAR(STRING_ELT(names, i)), VECTOR_ELT(options, i),
                hash_value(0, VECTOR_ELT(options, i)));
  }
  return VECTOR_ELT(prepared, 1);
}

/* Opens a collective that is written in R. `work` returns its options and a value. */
SEXP r_agree(SEXP name, SEXP work, SEXP handle) {
  struct opening opening;
  opening.work = work;
  call_begin(&opening.call, CHAR(STRING_ELT(name, 0)), handle);
  SEXP value = call_prepare(&opening.call, run_work, &opening);
  check_status(&opening.call, round_meet(opening.call.comm, opening.call.intent));
  return call_end(&opening.call, value);
}

SEXP r_barrier(SEXP handle) {
  struct call call;
  call_begin(&call, "barrier", handle);
  check_status(&call, round_meet(call.comm, call.intent));
  return call_end(&call, R_NilValue);
}

SEXP r_as_rank(SEXP value, SEXP name, SEXP handle) {
  return Rf_ScalarInteger(as_rank(NULL, handle_comm(handle), CHAR(STRING_ELT(name, 0)), value));
}
