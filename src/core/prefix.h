#ifndef TUTTI_PREFIX_H
#define TUTTI_PREFIX_H

#include "core/round.h"

/* Reduces over the ranks up to this one, or before it. `finished` is as for comm_reduce(). */
status comm_prefix(struct comm *comm, struct intent intent, const struct plan *plan, bool exclusive,
                   int64_t *finished);

#endif
