/* Communicators as R sees them: external pointers of class tutti_comm. */
#ifndef TUTTI_HANDLE_H
#define TUTTI_HANDLE_H

#include "bridge/values/values.h"
#include "core/frame.h"
#include "core/job.h"

void handle_on_load(void);

/* Stands for the world where an export was given nothing but `x`. R never sees it. */
extern SEXP bare_world;

/* Such an export passes its entry point no arguments. Otherwise the communicator comes first. */
static inline SEXP handle_in(SEXP arguments) {
  return arguments == R_NilValue ? bare_world : CAR(arguments);
}

/* Starts the job if need be. */
status handle_find(SEXP handle, struct comm **comm);

/* comm_free() releases the communicator of an owning handle, and only clears any other. */
SEXP handle_for(struct comm *comm);
SEXP handle_owning(struct comm *comm);
bool handle_owns(SEXP handle);
bool handle_is_builtin(SEXP handle);
void handle_clear(SEXP handle);

/* A handle of the same communicator. Calls on it are steps of the frame, until it is cleared. */
SEXP handle_for_steps(struct frame *frame, SEXP handle);

/* The frame of such a handle; NULL for any other. */
struct frame *handle_frame(SEXP handle);

/* Each starts the job if need be, and raises an error on this rank alone. */
const struct job *current_job(void);
struct comm *handle_comm(SEXP handle);

#endif
