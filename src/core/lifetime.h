/* When communicators end. Relatives end with their parent. A child, which a split has made, is held
 * by its parent until every rank has let go of it: a finalizer cannot release it, as it does not
 * know what the other ranks have collected. */
#ifndef TUTTI_LIFETIME_H
#define TUTTI_LIFETIME_H

#include "core/round.h"

/* Collective. Makes the child of those ranks, or NULL for none, and releases unused children. */
status comm_split(struct comm *comm, struct intent intent, const int32_t *ranks, int32_t count,
                  struct comm **child);

int32_t comm_child_count(const struct comm *comm);

/* Frees a communicator's resources. Every rank of it must be done with it and its requests. */
status comm_release(struct comm *comm);

#endif
