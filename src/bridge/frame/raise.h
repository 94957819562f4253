/* Turns the core's statuses into R conditions. */
#ifndef TUTTI_RAISE_H
#define TUTTI_RAISE_H

#include "core/comm.h"
#include "protocol/digest.h"

/* Does nothing for STATUS_OK. `comm`, which may be NULL, numbers the ranks at fault. */
void raise_status(status outcome, const struct comm *comm);

void raise_absence(const char *call, const struct digest *verdict);

#endif
