#ifndef TUTTI_SPLIT_H
#define TUTTI_SPLIT_H

#include "core/round.h"

/* Collective. The parent holds the `part` of those ranks, which is NULL for none. Earlier parts
 * that every rank has let go of are released here: a finalizer cannot know what the other ranks
 * have collected. */
status comm_split(struct comm *comm, struct intent intent, const int32_t *ranks, int32_t count,
                  struct comm **part);

#endif
