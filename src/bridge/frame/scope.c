#include "bridge/frame/scope.h"

#include "bridge/entry.h"
#include "bridge/frame/handle.h"
#include "bridge/frame/jump.h"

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

static bool have_another_rank_in_common(const struct comm *a, const struct comm *b) {
  for (int32_t i = 0; i < a->size; i++) {
    for (int32_t j = 0; i != a->rank && j < b->size; j++) {
      if (a->party.world_ranks[i] == b->party.world_ranks[j]) {
        return true;
      }
    }
  }
  return false;
}

status scope_check_wait(void) {
  return polling != POLLING
             ? STATUS_OK
             : FAIL(STATUS_BAD_ARGUMENT, "A handler cannot communicate while the call that it has "
                                         "interrupted still waits. Use tryCatch().");
}

status scope_check(const struct comm *comm, const char *call) {
  TRY(scope_check_wait());
  if (solos == NULL || CDR(solos) == R_NilValue || comm == current_job()->self) {
    return STATUS_OK;
  }
  for (SEXP solo = CDR(solos); solo != R_NilValue; solo = CDR(solo)) {
    struct comm *enclosing = NULL;
    TRY(handle_find(CDAR(solo), &enclosing));
    if (comm == enclosing || have_another_rank_in_common(comm, enclosing)) {
      return FAIL(STATUS_BAD_ARGUMENT,
                  "%s() cannot run inside %s(), where this rank works alone and the others take "
                  "no part.\nMove it outside, or pass `comm = comm_self()`.",
                  call, CHAR(STRING_ELT(CAAR(solo), 0)));
    }
  }
  return STATUS_OK;
}
