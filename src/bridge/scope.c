#include "bridge/scope.h"

#include "bridge/call.h"
#include "bridge/entry.h"
#include "bridge/handle.h"
#include "control/poison.h"
#include "core/absence.h"

/* A cell whose tail lists the enclosing solos, innermost first, each as (name . communicator). */
static SEXP solos;

SEXP r_enter_solo(SEXP name, SEXP handle) {
  if (solos == NULL) {
    R_PreserveObject(solos = Rf_cons(R_NilValue, R_NilValue));
  }
  SETCDR(solos, Rf_cons(Rf_cons(name, handle), CDR(solos)));
  return R_NilValue;
}

SEXP r_leave_solo(void) {
  SETCDR(solos, CDDR(solos));
  return R_NilValue;
}

static bool share_another_rank(const struct comm *a, const struct comm *b) {
  uint8_t *in_a = (uint8_t *)S_alloc(roster.size, 1);
  for (int32_t rank = 0; rank < a->size; rank++) {
    in_a[a->party.world_ranks[rank]] = rank != a->rank;
  }
  for (int32_t rank = 0; rank < b->size; rank++) {
    if (in_a[b->party.world_ranks[rank]]) {
      return true;
    }
  }
  return false;
}

void scope_check(const struct comm *comm, const char *call) {
  if (solos == NULL || comm == current_job()->self) {
    return;
  }
  for (SEXP solo = CDR(solos); solo != R_NilValue; solo = CDR(solo)) {
    const struct comm *enclosing = handle_comm(CDAR(solo));
    if (comm == enclosing || share_another_rank(comm, enclosing)) {
      call_reject(NULL,
                  "%s() cannot run inside %s(), where this rank works alone and the others take "
                  "no part.\nMove it outside, or pass `comm = comm_self()`.",
                  call, CHAR(STRING_ELT(CAAR(solo), 0)));
    }
  }
}

SEXP r_is_in_step(void) { return Rf_ScalarLogical(poison_cause() == NULL); }

/* Closes a together() block that this rank completed. Returns whether any rank has warnings. */
SEXP r_together_end(SEXP has_warnings, SEXP handle) {
  struct call call;
  call_begin(&call, "together", handle);
  call_option(&call, "at", call_keep(&call, Rf_mkString("end")), 1);
  call.intent.flags = Rf_asLogical(has_warnings) ? DIGEST_RAISED : 0;
  check_status(&call, round_meet(call.comm, call.intent));
  return call_end(&call, Rf_ScalarLogical((call.comm->round.verdict->flags & DIGEST_RAISED) != 0));
}

/* Closes a block that this rank dropped out of, once every other rank has dropped out too. */
SEXP r_together_fail(SEXP handle) {
  struct call call;
  call_begin(&call, "together", handle);
  check_status(&call, stand_in(call.comm, DIGEST_FAILED));
  return call_end(&call, R_NilValue);
}
