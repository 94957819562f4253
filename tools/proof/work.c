/* One reduction of doubles through the real node stage, with all ranks in one thread and in
 * lockstep. Prints how many steps it takes, and has callgrind count one rank's instructions.
 * Arguments: the number of ranks, of doubles, and the rank to count. */
#include <stdio.h>
#include <stdlib.h>

#include "node/tree.h"

enum { MOST_RANKS = 512, LONGEST = 1 << 19 };

static __attribute__((noinline)) void advance_counted(struct tree *tree) { tree_advance(tree); }

int main(int count, char **arguments) {
  static double input[LONGEST];
  static double output[LONGEST];
  static struct ring rings[MOST_RANKS];
  static struct tree trees[MOST_RANKS];
  if (count != 4) {
    return 2;
  }
  const int32_t size = (int32_t)clamp64(strtol(arguments[1], NULL, 10), 1, MOST_RANKS);
  const int64_t length = clamp64(strtol(arguments[2], NULL, 10), 1, LONGEST);
  const int64_t counted = strtol(arguments[3], NULL, 10);
  struct vector vector =
      vector_in_place((struct reduction){.op = OP_SUM}, TYPE_DOUBLE, output, length);
  struct plan plan = {&vector, .vector_count = 1};
  vector.source = input;
  input[length - 1] = 1;
  plan_lay_out(&plan);
  struct ring ring = {.size = size, .nodes = 1};
  ring_choose_depths(&ring, size);
  ring.memory = calloc((size_t)ring_bytes(&ring), 1);
  for (ring.rank = 0; ring.rank < size; ring.rank++) {
    rings[ring.rank] = ring;
    trees[ring.rank] = tree_begin(&rings[ring.rank], &plan, EVERYONE);
  }
  int32_t steps = 0;
  for (bool is_done = false; !is_done; steps++) {
    is_done = true;
    /* From the last rank down, so that none sees what the one before it does in the same step. */
    for (int32_t rank = size - 1; rank >= 0; rank--) {
      if (rank == counted) {
        advance_counted(&trees[rank]);
      } else {
        tree_advance(&trees[rank]);
      }
      is_done &= ring_is_done(&rings[rank]);
    }
  }
  free(ring.memory);
  printf("%d\n", steps);
  return output[length - 1] != size;
}
