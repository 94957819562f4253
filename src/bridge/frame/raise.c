#include "bridge/frame/raise.h"

#include "bridge/frame/jump.h"
#include "control/attendance.h"
#include "protocol/cause.h"

void raise_absence(const char *call, const struct digest *verdict) {
  R_xlen_t count = 0;
  for (const struct record *record = digest_next_record(verdict, NULL); record != NULL;
       record = digest_next_record(verdict, record)) {
    count += record->rank >= 0;
  }
  SEXP ranks = PROTECT(Rf_allocVector(INTSXP, count));
  SEXP left = PROTECT(Rf_allocVector(LGLSXP, count));
  count = 0;
  for (const struct record *record = digest_next_record(verdict, NULL); record != NULL;
       record = digest_next_record(verdict, record)) {
    if (record->rank >= 0) {
      INTEGER(ranks)[count] = record->rank;
      LOGICAL(left)[count++] = record->head_bytes == DIGEST_LEFT;
    }
  }
  const struct cause cause = cause_read(verdict);
  SEXP name = PROTECT(Rf_mkString(call));
  SEXP reason = PROTECT(Rf_mkString(cause.reason));
  CALL_R("raise_absence", name, ranks, left, reason);
  UNPROTECT(4);
}

static SEXP ranks_at_fault(status outcome, const struct comm *comm) {
  SEXP ranks = PROTECT(Rf_allocVector(INTSXP, comm == NULL ? 0 : comm->size));
  R_xlen_t count = 0;
  for (int32_t rank = 0; rank < XLENGTH(ranks); rank++) {
    if (outcome == STATUS_DEADLOCK ||
        (outcome == STATUS_TIMEOUT && attendance_missed(comm->party.world_ranks[rank]))) {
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
  case STATUS_DEADLOCK:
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
    jump_resume_held();
  } else if (outcome == STATUS_SHAPES_DIFFER) {
    status_explain("The ranks' values of `x` have attributes that cannot be reconciled.");
  }
  SEXP message = PROTECT(Rf_mkString(status_detail()));
  SEXP class = PROTECT(Rf_mkString(class_for(outcome)));
  SEXP ranks = PROTECT(ranks_at_fault(outcome, comm));
  CALL_R("stop_tutti", class, message, ranks);
  UNPROTECT(3);
}
