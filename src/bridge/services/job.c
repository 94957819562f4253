/* Facts about the job, and its end. */
#include <inttypes.h>
#include <stdio.h>

#include "base/platform.h"
#include "bridge/entry.h"
#include "bridge/frame/handle.h"
#include "bridge/frame/jump.h"
#include "bridge/frame/raise.h"
#include "bridge/frame/scope.h"
#include "control/notice.h"
#include "control/poison.h"

SEXP r_topology(SEXP handle) {
  const struct comm *comm = handle_comm(handle);
  SEXP columns =
      PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"rank", "node", "local_rank", "host", ""}));
  for (int32_t column = 0; column < 4; column++) {
    SET_VECTOR_ELT(columns, column, Rf_allocVector(column < 3 ? INTSXP : STRSXP, comm->size));
  }
  for (int32_t rank = 0; rank < comm->size; rank++) {
    INTEGER(VECTOR_ELT(columns, 0))[rank] = rank;
    INTEGER(VECTOR_ELT(columns, 1))[rank] = comm->topology.node_of[rank];
    INTEGER(VECTOR_ELT(columns, 2))[rank] = comm->topology.local_rank_of[rank];
    SET_STRING_ELT(VECTOR_ELT(columns, 3), rank,
                   Rf_mkChar(roster_host(comm->party.world_ranks[rank])));
  }
  UNPROTECT(1);
  return columns;
}

SEXP r_job_facts(SEXP handle) {
  const struct comm *comm = handle_comm(handle);
  const struct job *job = current_job();
  const struct traffic traffic = link_traffic();
  SEXP facts =
      PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"library", "started", "launcher", "why_plain",
                                                  "host_ranks", "host_cores", "messages_sent",
                                                  "bytes_sent", "own_cores", "notices_sent", ""}));
  SET_VECTOR_ELT(facts, 0, Rf_mkString(library_version()));
  SET_VECTOR_ELT(facts, 1, Rf_ScalarLogical(job->uses_mpi));
  SET_VECTOR_ELT(facts, 2, Rf_mkString(job->launcher.name));
  SET_VECTOR_ELT(facts, 3, comm->tuned ? R_NilValue : Rf_mkString(comm->why_plain));
  SET_VECTOR_ELT(facts, 4, Rf_ScalarInteger(job->machine.ranks));
  SET_VECTOR_ELT(facts, 5, Rf_ScalarInteger(job->machine.cores));
  SET_VECTOR_ELT(facts, 6, Rf_ScalarReal((double)traffic.messages));
  SET_VECTOR_ELT(facts, 7, Rf_ScalarReal((double)traffic.bytes));
  SET_VECTOR_ELT(facts, 8, Rf_ScalarInteger(job->machine.own_cores));
  SET_VECTOR_ELT(facts, 9, Rf_ScalarReal((double)notices_sent()));
  UNPROTECT(1);
  return facts;
}

/* The job's numbers for the ranks of the call under way. */
SEXP r_job_ranks(void) {
  const struct party *party = frame_innermost() == NULL ? NULL : &frame_innermost()->comm->party;
  SEXP ranks = Rf_allocVector(INTSXP, party == NULL || party->size == 1 ? 0 : party->size);
  for (R_xlen_t i = 0; party != NULL && i < XLENGTH(ranks); i++) {
    INTEGER(ranks)[i] = party->world_ranks[i];
  }
  return ranks;
}

SEXP r_owns_mpi(void) { return Rf_ScalarLogical(job_owns_mpi()); }

SEXP r_finalize(void) {
  raise_status(scope_check_wait(), NULL);
  raise_status(job_finish(), NULL);
  jump_resume_held();
  return R_NilValue;
}

SEXP r_own_cores(void) { return Rf_ScalarInteger(census_own_cores()); }

SEXP r_process_space(void) {
  char digits[17];
  snprintf(digits, sizeof digits, "%016" PRIx64, platform_process_space());
  return Rf_mkString(digits);
}

SEXP r_check_library(void) {
  raise_status(library_check_present(), NULL);
  return R_NilValue;
}

SEXP r_is_forked(void) { return Rf_ScalarLogical(job_is_forked()); }
SEXP r_library_version(void) { return Rf_mkString(library_version()); }

SEXP r_is_in_step(void) { return Rf_ScalarLogical(poison_cause() == NULL); }
