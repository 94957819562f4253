#include "bridge/handle.h"

#include "base/numbers.h"
#include "bridge/call.h"
#include "bridge/entry.h"
#include "control/mpi_call.h"
#include "core/split.h"
#include "network/link.h"

/* A handle's tag says what it is. The first two have no address, so they survive serialization. */
static SEXP world_tag, self_tag, split_tag, relative_tag;

void handle_on_load(void) {
  world_tag = Rf_install("tutti_world");
  self_tag = Rf_install("tutti_self");
  split_tag = Rf_install("tutti_split");
  relative_tag = Rf_install("tutti_relative");
}

const struct job *current_job(void) {
  const struct job *job = NULL;
  check_status(NULL, job_get(&job));
  return job;
}

status handle_find(SEXP handle, struct comm **comm) {
  SEXP tag = TYPEOF(handle) == EXTPTRSXP ? R_ExternalPtrTag(handle) : R_NilValue;
  if (tag == world_tag || tag == self_tag) {
    const struct job *job = NULL;
    TRY(job_get(&job));
    *comm = tag == world_tag ? job->world : job->self;
    return STATUS_OK;
  }
  if (handle == R_NilValue) {
    return FAIL(STATUS_BAD_ARGUMENT,
                "`comm` is NULL: this rank is not a member of that communicator.");
  }
  if (tag != split_tag && tag != relative_tag) {
    return FAIL(STATUS_BAD_ARGUMENT, "`comm` must be a communicator, such as comm_world().");
  }
  *comm = R_ExternalPtrAddr(handle);
  return *comm != NULL && !(*comm)->released
             ? STATUS_OK
             : FAIL(STATUS_BAD_ARGUMENT, "`comm` has been freed, or was made by another process.");
}

struct comm *handle_comm(SEXP handle) {
  struct comm *comm = NULL;
  check_status(NULL, handle_find(handle, &comm));
  return comm;
}

static void let_go(SEXP handle) {
  comm_drop(R_ExternalPtrAddr(handle));
  R_ClearExternalPtr(handle);
}

static SEXP new_handle(struct comm *comm, SEXP tag, SEXP parent) {
  SEXP handle = PROTECT(R_MakeExternalPtr(comm, tag, parent));
  Rf_setAttrib(handle, R_ClassSymbol, PROTECT(Rf_mkString("tutti_comm")));
  if (comm != NULL) {
    comm_hold(comm);
    R_RegisterCFinalizer(handle, let_go);
  }
  UNPROTECT(2);
  return handle;
}

SEXP r_builtin_comm(SEXP is_world) {
  return new_handle(NULL, Rf_asLogical(is_world) ? world_tag : self_tag, R_NilValue);
}

SEXP handle_for(struct comm *comm) { return new_handle(comm, relative_tag, R_NilValue); }

SEXP r_comm_handle(SEXP handle) {
  const int number = job_fortran_handle(handle_comm(handle));
  if (number == -1) {
    check_status(NULL,
                 FAIL(STATUS_UNUSABLE, "MPI is not running, so there is no handle. Start the job "
                                       "with mpiexec, or load the other MPI package first."));
  }
  return Rf_ScalarInteger(number);
}

SEXP r_comm_from_handle(SEXP number) {
  struct comm *comm = NULL;
  const struct job *job = current_job();
  raise_status(job_adopt(Rf_asInteger(number), &comm), job->world);
  SEXP handle = new_handle(comm, split_tag, R_NilValue);
  comm_drop(comm);
  return handle;
}

SEXP r_comm_rank(SEXP handle) { return Rf_ScalarInteger(handle_comm(handle)->rank); }
SEXP r_comm_size(SEXP handle) { return Rf_ScalarInteger(handle_comm(handle)->size); }

SEXP r_comm_relative(SEXP handle, SEXP within) {
  struct comm *comm = handle_comm(handle);
  struct comm *relative = Rf_asLogical(within) ? comm->within : comm->between;
  if (comm->size == 1 && !Rf_asLogical(within)) {
    return new_handle(NULL, self_tag, R_NilValue);
  }
  return relative == NULL ? R_NilValue : new_handle(relative, relative_tag, handle);
}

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
  return call_end(&call, part == NULL ? R_NilValue : new_handle(part, split_tag, R_NilValue));
}

static SEXP check_freeable(void *handle) {
  SEXP tag = R_ExternalPtrTag(handle);
  if (tag == world_tag || tag == self_tag) {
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
  if (R_ExternalPtrTag(handle) == split_tag) {
    check_status(&call, comm_release(call.comm));
  }
  let_go(handle);
  return call_end(&call, R_NilValue);
}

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
                   Rf_mkChar(roster.members[comm->party.world_ranks[rank]].host));
  }
  UNPROTECT(1);
  return columns;
}

SEXP r_job_facts(SEXP handle) {
  const struct comm *comm = handle_comm(handle);
  const struct job *job = current_job();
  const struct traffic traffic = link_traffic();
  SEXP facts = PROTECT(Rf_mkNamed(
      VECSXP, (const char *[]){"library", "started", "launcher", "why_plain", "host_ranks",
                               "host_cores", "messages_sent", "bytes_sent", "own_cores", ""}));
  SET_VECTOR_ELT(facts, 0, Rf_mkString(library_version()));
  SET_VECTOR_ELT(facts, 1, Rf_ScalarLogical(job->uses_mpi));
  SET_VECTOR_ELT(facts, 2, Rf_mkString(job->launcher.name));
  SET_VECTOR_ELT(facts, 3, comm->tuned ? R_NilValue : Rf_mkString(comm->why_plain));
  SET_VECTOR_ELT(facts, 4, Rf_ScalarInteger(job->machine.ranks));
  SET_VECTOR_ELT(facts, 5, Rf_ScalarInteger(job->machine.cores));
  SET_VECTOR_ELT(facts, 6, Rf_ScalarReal((double)traffic.messages));
  SET_VECTOR_ELT(facts, 7, Rf_ScalarReal((double)traffic.bytes));
  SET_VECTOR_ELT(facts, 8, Rf_ScalarInteger(job->machine.own_cores));
  UNPROTECT(1);
  return facts;
}

SEXP r_owns_mpi(void) { return Rf_ScalarLogical(job_owns_mpi()); }

SEXP r_finalize(void) {
  check_status(NULL, job_finish());
  return R_NilValue;
}
