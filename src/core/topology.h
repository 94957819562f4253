/* Which ranks of a communicator share a node. Nodes are numbered by their lowest rank, their
 * leader; they may be uneven and interleaved. */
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
  int32_t position;                     /* of this rank in by_node */
};

status topology_create(struct topology *topology, const struct party *party, int32_t rank);
void topology_free(struct topology *topology);

#endif
