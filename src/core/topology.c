#include "core/topology.h"

#include <stdlib.h>

#include "base/numbers.h"

status topology_create(struct topology *topology, const struct party *party, int32_t rank) {
  const size_t size = (size_t)party->size;
  int32_t *tables = calloc(5 * size, sizeof *tables);
  int32_t *scratch = calloc((size_t)roster.size + size, sizeof *scratch);
  if (tables == NULL || scratch == NULL) {
    free(tables);
    free(scratch);
    return OUT_OF_MEMORY();
  }
  struct topology made = {.node_of = tables,
                          .local_rank_of = tables + size,
                          .leaders = tables + 2 * size,
                          .by_node = tables + 3 * size,
                          .position_of = tables + 4 * size};
  int32_t *number_of = scratch; /* by the world's name for a node; 0 until it is seen */
  int32_t *counts = scratch + roster.size;
  for (int32_t other = 0; other < party->size; other++) {
    int32_t *number = &number_of[roster.node_of[party->world_ranks[other]]];
    if (*number == 0) {
      made.leaders[made.nodes] = other;
      *number = ++made.nodes;
    }
    made.node_of[other] = *number - 1;
    made.local_rank_of[other] = counts[*number - 1]++;
    made.widest = (int32_t)max64(made.widest, counts[*number - 1]);
  }
  made.node = made.node_of[rank];
  made.local_rank = made.local_rank_of[rank];
  made.local_size = counts[made.node];

  int32_t *starts = scratch;
  for (int32_t node = 0; node < made.nodes; node++) {
    starts[node] = node == 0 ? 0 : starts[node - 1] + counts[node - 1];
  }
  for (int32_t other = 0; other < party->size; other++) {
    made.position_of[other] = starts[made.node_of[other]] + made.local_rank_of[other];
    made.by_node[made.position_of[other]] = other;
  }
  made.position = made.position_of[rank];
  free(scratch);
  *topology = made;
  return STATUS_OK;
}

struct topology topology_flat(const struct topology *real, int32_t size) {
  return (struct topology){
      size, 1, real->position, 0, 1, real->position_of, .leaders = real->by_node};
}

void topology_free(struct topology *topology) {
  free(topology->node_of);
  *topology = (struct topology){0};
}
