#ifndef TUTTI_SPLIT_H
#define TUTTI_SPLIT_H

#include "core/round.h"

enum { NO_COLOR = -1 };

/* Collective. The parent holds `part`, which is NULL for NO_COLOR. Earlier parts that every rank
 * has let go of are released here: a finalizer cannot know what the other ranks have collected. */
status comm_split(struct comm *comm, struct intent intent, int32_t color, int32_t key,
                  struct comm **part);

#endif
