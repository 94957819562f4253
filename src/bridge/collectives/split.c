/* comm_split() and comm_free(). */
#include "bridge/entry.h"
#include "bridge/frame/call.h"
#include "bridge/frame/handle.h"
#include "core/backlog.h"
#include "core/lifetime.h"

struct splitting {
  struct call call;
  SEXP ranks;
};

static SEXP split(void *data) {
  struct splitting *splitting = data;
  struct call *call = &splitting->call;
  struct comm *child = NULL;
  /* The collector does not see what a dropped communicator holds, so it would let them pile up. */
  if (comm_child_count(call->comm) % 8 == 7) {
    R_gc();
  }
  check_status(call, comm_split(call->comm, call_intent(call), INTEGER(splitting->ranks),
                                LENGTH(splitting->ranks), &child));
  call_done(call);
  return child == NULL ? R_NilValue : handle_owning(child);
}

SEXP r_comm_split(SEXP ranks, SEXP steps) {
  struct splitting splitting;
  splitting.ranks = ranks;
  return call_run(&splitting.call, (struct call_kind){FRAME_COLLECTIVE, "split", split}, steps,
                  NULL);
}

static SEXP free_comm(void *data) {
  struct call *call = data;
  struct comm *comm = call->comm;
  if (handle_is_builtin(call->handle)) {
    call_reject(call, "comm_world() and comm_self() cannot be freed.");
  }
  struct comm *const family[] = {comm, comm->within, comm->between};
  /* In a deadlock, this tells a rank that waits for its requests from one that waits in the round.
   */
  const char *name = call->frame.name;
  call->frame.name = "await";
  for (int32_t i = 0; i < 3; i++) {
    struct comm *twin = family[i] == NULL ? comm->twin : family[i]->twin;
    check_status(call, frame_await(&call->frame, twin, backlog_started(twin)));
  }
  call->frame.name = name;
  call->intent.flags = DIGEST_CONTINUES;
  check_status(call, round_meet(comm, call_intent(call)));
  check_status(call, round_confirm(comm));
  call_done(call);
  /* A relative belongs to its parent, whose collectives go on using it. */
  if (handle_owns(call->handle)) {
    check_status(call, comm_release(comm));
  }
  handle_clear(call->handle);
  return R_NilValue;
}

SEXP r_comm_free(SEXP handle) {
  struct call call;
  return call_run(&call, (struct call_kind){FRAME_COLLECTIVE, "comm_free", free_comm}, handle,
                  NULL);
}
