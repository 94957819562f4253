/* Communicators as R sees them: external pointers of class tutti_comm. */
#ifndef TUTTI_HANDLE_H
#define TUTTI_HANDLE_H

#include "bridge/values.h"
#include "core/job.h"

void handle_on_load(void);

/* Starts the job if need be. */
status handle_find(SEXP handle, struct comm **comm);

/* comm_free() releases the communicator of an owning handle, and only clears any other. */
SEXP handle_for(struct comm *comm);
SEXP handle_owning(struct comm *comm);
bool handle_owns(SEXP handle);
bool handle_is_builtin(SEXP handle);
void handle_clear(SEXP handle);

/* Each starts the job if need be, and raises an error on this rank alone. */
const struct job *current_job(void);
struct comm *handle_comm(SEXP handle);

#endif
