#include "bridge/frame/handle.h"

#include "bridge/entry.h"
#include "bridge/frame/jump.h"
#include "bridge/frame/raise.h"
#include "core/create.h"

/* A handle's tag says what it is. The first two have no address, so they survive serialization. */
static SEXP world_tag, self_tag, split_tag, relative_tag, steps_tag;
SEXP bare_world;

const struct job *current_job(void) {
  const struct job *job = NULL;
  raise_status(job_get(&job), NULL);
  return job;
}

static SEXP tag_of(SEXP handle) {
  if (handle == bare_world) {
    return world_tag;
  }
  return TYPEOF(handle) == EXTPTRSXP ? R_ExternalPtrTag(handle) : R_NilValue;
}

status handle_find(SEXP handle, struct comm **comm) {
  SEXP tag = tag_of(handle);
  if (tag == world_tag || tag == self_tag) {
    const struct job *job = NULL;
    TRY(job_get(&job));
    *comm = tag == world_tag ? job->world : job->self;
    return STATUS_OK;
  }
  if (tag == steps_tag) {
    return handle_find(R_ExternalPtrProtected(handle), comm);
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
  const status found = handle_find(handle, &comm);
  if (found != STATUS_OK) {
    raise_status(found, NULL);
  }
  return comm;
}

void handle_clear(SEXP handle) {
  comm_drop(R_ExternalPtrAddr(handle));
  R_ClearExternalPtr(handle);
}

static SEXP new_handle(struct comm *comm, SEXP tag, SEXP parent) {
  SEXP handle = PROTECT(R_MakeExternalPtr(comm, tag, parent));
  Rf_setAttrib(handle, R_ClassSymbol, PROTECT(Rf_mkString("tutti_comm")));
  if (comm != NULL) {
    comm_hold(comm);
    R_RegisterCFinalizer(handle, handle_clear);
  }
  UNPROTECT(2);
  return handle;
}

void handle_on_load(void) {
  world_tag = Rf_install("tutti_world");
  self_tag = Rf_install("tutti_self");
  split_tag = Rf_install("tutti_split");
  relative_tag = Rf_install("tutti_relative");
  steps_tag = Rf_install("tutti_steps");
  R_PreserveObject(bare_world = new_handle(NULL, world_tag, R_NilValue));
}

SEXP r_builtin_comm(SEXP is_world) {
  return new_handle(NULL, Rf_asLogical(is_world) ? world_tag : self_tag, R_NilValue);
}

SEXP handle_for(struct comm *comm) { return new_handle(comm, relative_tag, R_NilValue); }

SEXP handle_owning(struct comm *comm) { return new_handle(comm, split_tag, R_NilValue); }

SEXP handle_for_steps(struct frame *frame, SEXP handle) {
  return R_MakeExternalPtr(frame, steps_tag, handle);
}

struct frame *handle_frame(SEXP handle) {
  return tag_of(handle) == steps_tag ? R_ExternalPtrAddr(handle) : NULL;
}

bool handle_is_builtin(SEXP handle) {
  return R_ExternalPtrTag(handle) == world_tag || R_ExternalPtrTag(handle) == self_tag;
}

bool handle_owns(SEXP handle) { return R_ExternalPtrTag(handle) == split_tag; }

SEXP r_comm_handle(SEXP handle) {
  if (!comm_is_exposed(handle_comm(handle))) {
    r_barrier(handle);
  }
  const int number = job_fortran_handle(handle_comm(handle));
  if (number == -1) {
    raise_status(library_check_present(), NULL);
    raise_status(FAIL(STATUS_UNUSABLE, "MPI is not running, so there is no handle. Start the job "
                                       "with mpiexec, or load the other MPI package first."),
                 NULL);
  }
  return Rf_ScalarInteger(number);
}

SEXP r_comm_from_handle(SEXP number) {
  struct comm *comm = NULL;
  const struct job *job = current_job();
  raise_status(job_adopt(Rf_asInteger(number), &comm), job->world);
  SEXP handle = handle_owning(comm);
  comm_drop(comm);
  jump_resume_held();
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
