#include "node/board.h"

#include "base/numbers.h"

struct board board_for(int32_t size, int64_t capacity) {
  const int64_t stride = round_up((int64_t)sizeof(struct digest) + capacity, 2 * CACHE_LINE);
  return (struct board){NULL, stride, size};
}

int64_t board_bytes(const struct board *board) {
  return (2 * (int64_t)board->size + 1) * board->stride;
}

bool board_collect(const struct board *board, uint64_t round, const struct merger *merger,
                   struct digest *out, int32_t *merged) {
  for (; *merged < board->size; ++*merged) {
    const struct digest *slot = board_slot(board, *merged, round);
    if (!board_is_posted(slot, round)) {
      return false;
    }
    if (*merged > 0) {
      digest_merge(out, *merged == 1 ? board_slot(board, 0, round) : out, slot, merger);
    } else if (board->size == 1) {
      digest_copy(out, slot);
    }
  }
  return true;
}
