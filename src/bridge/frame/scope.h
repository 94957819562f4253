/* Solos: R code in which a rank works alone, as inside on_root(). */
#ifndef TUTTI_SCOPE_H
#define TUTTI_SCOPE_H

#include "core/comm.h"

/* Fails in a handler that R runs in the middle of a wait. */
status scope_check_wait(void);

/* The same, and fails if the collective needs ranks that are waiting for this one to work alone. */
status scope_check(const struct comm *comm, const char *call);

#endif
