#include "bridge/raise.h"

#include <signal.h>

#include "bridge/values.h"

void raise_absence(const char *call, const struct digest *verdict) {
  const R_xlen_t count = verdict->bytes / record_size(0);
  SEXP ranks = PROTECT(Rf_allocVector(INTSXP, count));
  SEXP left = PROTECT(Rf_allocVector(LGLSXP, count));
  const struct record *record = NULL;
  for (R_xlen_t i = 0; i < count; i++) {
    record = digest_next_record(verdict, record);
    INTEGER(ranks)[i] = record->rank;
    LOGICAL(left)[i] = record->head_bytes == DIGEST_LEFT;
  }
  SEXP name = PROTECT(Rf_mkString(call));
  CALL_R("raise_absence", name, ranks, left);
  UNPROTECT(3);
}

static SEXP missing_ranks(const struct comm *comm) {
  SEXP ranks = PROTECT(Rf_allocVector(INTSXP, comm->size));
  R_xlen_t count = 0;
  for (int32_t rank = 0; rank < comm->size; rank++) {
    if (roll_call_missed(comm->party.world_ranks[rank])) {
      INTEGER(ranks)[count++] = rank;
    }
  }
  ranks = Rf_xlengthgets(ranks, count);
  UNPROTECT(1);
  return ranks;
}

static const char *class_for(status outcome) {
  switch (outcome) {
  case STATUS_SHAPES_DIFFER:
    return "tutti_mismatch";
  case STATUS_TIMEOUT:
    return "tutti_timeout";
  case STATUS_BAD_ARGUMENT:
    return "tutti_bad_argument";
  case STATUS_ABSENT:
  case STATUS_NO_MEMORY:
    return "tutti_rank_error";
  default:
    return "tutti_mpi_error";
  }
}

void raise_status(status outcome, const struct comm *comm) {
  if (outcome == STATUS_OK) {
    return;
  }
  if (outcome == STATUS_INTERRUPTED) {
    /* The wait used the interrupt up; R's own handlers should see it too. */
    raise(SIGINT);
    R_CheckUserInterrupt();
  } else if (outcome == STATUS_SHAPES_DIFFER) {
    status_explain("The ranks' values of `x` have attributes that cannot be reconciled.");
  }
  SEXP message = PROTECT(Rf_mkString(status_detail()));
  SEXP class = PROTECT(Rf_mkString(class_for(outcome)));
  SEXP ranks = PROTECT(outcome == STATUS_TIMEOUT && comm != NULL ? missing_ranks(comm)
                                                                 : Rf_allocVector(INTSXP, 0));
  CALL_R("stop_tutti", class, message, ranks);
  UNPROTECT(3);
}
