/* Which ranks of a communicator are on which node. A node's lowest rank is its leader, and nodes
 * are numbered in that order. They may be uneven and interleaved. */
#ifndef TUTTI_TOPOLOGY_H
#define TUTTI_TOPOLOGY_H

#include "base/status.h"
#include "control/roster.h"

struct topology {
  int32_t nodes, widest;                /* widest: the most ranks on any node */
  int32_t node, local_rank, local_size; /* of this rank */
  int32_t *node_of, *local_rank_of;     /* by rank */
  int32_t *leaders;                     /* by node */
  int32_t *by_node;                     /* all ranks, node after node */
  int32_t *position_of, position;       /* in by_node: of each rank, and of this one */
};

status topology_create(struct topology *topology, const struct party *party, int32_t rank);

/* As if each rank were a node. It borrows the tables, and has only those that a transfer needs. */
struct topology topology_flat(const struct topology *real, int32_t size);

void topology_free(struct topology *topology);

#endif
