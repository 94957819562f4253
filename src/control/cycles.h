/* The graph of who waits for whom. A rank points to each of its needs, and a need to each rank that
 * keeps it waiting. Equal needs are one vertex, so a collective adds few edges. */
#ifndef TUTTI_CYCLES_H
#define TUTTI_CYCLES_H

#include "base/scratch.h"
#include "control/answer.h"

enum { NO_CYCLE = -1 };

struct cycles {
  const struct answer *const *answers; /* by world rank; NULL for the silent */
  struct scratch needs;                /* distinct, and sorted */
  int32_t need_count;
  struct vertex *vertices; /* the ranks, and then the needs */
  int32_t visited, top;
};

status cycles_find(struct cycles *cycles);
void cycles_free(struct cycles *cycles);

/* Vertices that lie on a cycle together get the same number; the others get NO_CYCLE. */
int32_t cycle_of_rank(const struct cycles *cycles, int32_t world_rank);
int32_t cycle_of_need(const struct cycles *cycles, const struct need *need);

bool keeps_waiting(const struct answer *other, const struct need *need);
int compare_needs(const void *a, const void *b);

#endif
