/* Stretches of R code in which a rank works alone: on_root() and its kin. */
#ifndef TUTTI_SCOPE_H
#define TUTTI_SCOPE_H

#include "core/comm.h"

/* Fails if the collective needs ranks that are waiting for this one to work alone. */
status scope_check(const struct comm *comm, const char *call);

#endif
