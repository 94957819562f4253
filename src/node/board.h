/* Where the ranks of a node post their digests, and the leader the verdict.
 *
 * Rounds alternate between two sets of slots. That is enough: a rank posts round r + 2
 * only after all have posted r + 1, which each does only when it has finished reading round r.
 * The verdict needs one slot, as the leader writes it only after all have posted again. */
#ifndef TUTTI_BOARD_H
#define TUTTI_BOARD_H

#include "node/groups.h"
#include "protocol/digest.h"

struct board {
  uint8_t *memory;
  int64_t stride;
  int32_t rank, size;
};

struct board board_for(int32_t rank, int32_t size, int64_t capacity);
int64_t board_bytes(const struct board *board);

static inline struct digest *board_slot(const struct board *board, int32_t rank, uint64_t round) {
  /* Neighbours swap slots on each lap. A rank then writes lines that it has just read, which are in
   * its cache and, unlike those that it wrote last, not in the reader's. */
  const int64_t swapped = rank ^ (int32_t)(round >> 1 & 1);
  const int64_t place = swapped < board->size ? swapped : rank;
  return (struct digest *)(board->memory + (2 * place + (int64_t)(round & 1)) * board->stride);
}

static inline struct digest *board_verdict(const struct board *board) {
  return (struct digest *)(board->memory + 2 * board->stride * board->size);
}

static inline void board_post(struct digest *slot, const struct digest *digest, uint64_t round) {
  digest_copy(slot, digest);
  atomic_store_explicit(&slot->round, round, memory_order_release);
}

static inline bool board_is_posted(const struct digest *slot, uint64_t round) {
  return atomic_load_explicit(&slot->round, memory_order_acquire) == round;
}

/* Settles a race: a rank that has waited long may leave a round, but a transfer needs every
 * rank. The first caller's `may_leave` holds for the round. Returns whether this caller's does. */
bool board_decide(const struct board *board, uint64_t round, bool may_leave);

/* For a node of one group, where every rank merges for itself. Merges the slots into `out` as far
 * as they are posted. `merged` counts them from one call to the next. True once all are in. */
bool board_collect(const struct board *board, uint64_t round, const struct merger *merger,
                   struct digest *out, int32_t *merged);

/* For a wider node, after posting. The last rank of a group to arrive merges the group's slots
 * into its first, and then arrives for the group at the level above. So no rank waits for its
 * turn. */
void board_arrive(const struct board *board, uint64_t round, const struct merger *merger);

/* The digest that board_arrive() has merged from all slots; NULL until that is done. */
const struct digest *board_total(const struct board *board, uint64_t round);

#endif
