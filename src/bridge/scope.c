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
  for (int32_t i = 0; i < a->size; i++) {
    for (int32_t j = 0; i != a->rank && j < b->size; j++) {
      if (a->party.world_ranks[i] == b->party.world_ranks[j]) {
        return true;
      }
    }
  }
  return false;
}

status scope_check(const struct comm *comm, const char *call) {
  if (solos == NULL || CDR(solos) == R_NilValue || comm == current_job()->self) {
    return STATUS_OK;
  }
  for (SEXP solo = CDR(solos); solo != R_NilValue; solo = CDR(solo)) {
    struct comm *enclosing = NULL;
    TRY(handle_find(CDAR(solo), &enclosing));
    if (comm == enclosing || share_another_rank(comm, enclosing)) {
      return FAIL(STATUS_BAD_ARGUMENT,
                  "%s() cannot run inside %s(), where this rank works alone and the others take "
                  "no part.\nMove it outside, or pass `comm = comm_self()`.",
                  call, CHAR(STRING_ELT(CAAR(solo), 0)));
    }
  }
  return STATUS_OK;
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
