#ifndef TUTTI_ADOPT_H
#define TUTTI_ADOPT_H

#include "core/comm.h"

/* Makes a communicator from a duplicate of the one that a Fortran handle names. */
status comm_adopt(int handle, struct comm **comm);

#endif
