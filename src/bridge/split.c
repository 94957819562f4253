/* comm_split() and comm_free(). */
#include "core/split.h"
#include "bridge/call.h"
#include "bridge/entry.h"
#include "bridge/handle.h"

SEXP r_comm_split(SEXP color, SEXP key, SEXP handle) {
  struct call call;
  call_begin(&call, "comm_split", handle);
  const int32_t chosen = Rf_asInteger(color) == NA_INTEGER ? NO_COLOR : Rf_asInteger(color);
  struct comm *part = NULL;
  /* The collector does not see what a dropped communicator holds, so it would let them pile up. */
  if (call.comm->split_count % 8 == 7) {
    R_gc();
  }
  check_status(&call, comm_split(call.comm, call.intent, chosen, Rf_asInteger(key), &part));
  return call_end(&call, part == NULL ? R_NilValue : handle_owning(part));
}

static SEXP check_freeable(void *handle) {
  if (handle_is_builtin(handle)) {
    call_reject(NULL, "comm_world() and comm_self() cannot be freed.");
  }
  return R_NilValue;
}

SEXP r_comm_free(SEXP handle) {
  struct call call;
  call_begin(&call, "comm_free", handle);
  call_prepare(&call, check_freeable, handle);
  check_status(&call, round_meet(call.comm, call.intent));
  /* A relative belongs to its parent, whose collectives go on using it. */
  if (handle_owns(handle)) {
    check_status(&call, comm_release(call.comm));
  }
  handle_clear(handle);
  return call_end(&call, R_NilValue);
}
