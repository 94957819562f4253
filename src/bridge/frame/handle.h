/* Communicators as R sees them: external pointers of class tutti_comm. */
#ifndef TUTTI_HANDLE_H
#define TUTTI_HANDLE_H

#include "bridge/values/values.h"
#include "core/frame.h"
#include "core/job.h"

void handle_on_load(void);

/* The world, for an export that was given nothing but `x`. R never sees it. */
extern SEXP bare_world;

/* An entry point gets no arguments from such an export, and otherwise the communicator first. */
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

/* The same communicator, on which calls are steps of the frame until the pointer is cleared. */
SEXP handle_for_steps(struct frame *frame, SEXP handle);

/* That frame, or NULL. */
struct frame *handle_frame(SEXP handle);

/* Each starts the job if need be, and raises an error on this rank alone. */
const struct job *current_job(void);
struct comm *handle_comm(SEXP handle);

#endif
