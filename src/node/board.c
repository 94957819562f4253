#include "node/board.h"

#include "base/numbers.h"

struct board board_for(int32_t rank, int32_t size, int64_t capacity) {
  const int64_t stride = round_up((int64_t)sizeof(struct digest) + capacity, 2 * CACHE_LINE);
  return (struct board){NULL, stride, rank, size};
}

static int64_t slots_bytes(const struct board *board) {
  return (2 * (int64_t)board->size + 1) * board->stride;
}

/* After the slots come these counters, each in a cache line of its own. A group counts its
 * arrivals at ARRIVALS + the rank of its second member, which no other group uses. */
enum { DECISIONS, TOTAL_ROUND, ARRIVALS };

int64_t board_bytes(const struct board *board) {
  return slots_bytes(board) + (ARRIVALS + board->size) * CACHE_LINE;
}

static _Atomic uint64_t *word_at(const struct board *board, int64_t line) {
  return (_Atomic uint64_t *)(board->memory + slots_bytes(board) + line * CACHE_LINE);
}

/* A decision is twice the round, plus one if ranks may leave. They alternate as the slots do. */
bool board_decide(const struct board *board, uint64_t round, bool may_leave) {
  _Atomic uint64_t *word = word_at(board, DECISIONS) + (round & 1);
  const uint64_t wanted = 2 * round + may_leave;
  uint64_t found = atomic_load(word);
  return found / 2 < round && atomic_compare_exchange_strong(word, &found, wanted)
             ? true
             : found == wanted;
}

/* A rank never reads its own slot back, as the others' reads take those lines out of its cache. */
static const struct digest *digest_of(const struct board *board, int32_t rank, uint64_t round,
                                      const struct merger *merger) {
  return rank == board->rank ? merger->own : board_slot(board, rank, round);
}

bool board_collect(const struct board *board, uint64_t round, const struct merger *merger,
                   struct digest *out, int32_t *merged) {
  for (; *merged < board->size; ++*merged) {
    const struct digest *next = digest_of(board, *merged, round, merger);
    if (*merged != board->rank && !board_is_posted(next, round)) {
      return false;
    }
    if (*merged > 0) {
      digest_merge(out, *merged == 1 ? digest_of(board, 0, round, merger) : out, next, merger);
    }
  }
  return true;
}

void board_arrive(const struct board *board, uint64_t round, const struct merger *merger) {
  for (int32_t stride = 1; stride < board->size; stride *= GROUP) {
    const int32_t first = board->rank - board->rank % (stride * GROUP);
    const uint64_t members = (uint64_t)min64(divide_up(board->size - first, stride), GROUP);
    if (members > 1 &&
        (atomic_fetch_add(word_at(board, ARRIVALS + first + stride), 1) + 1) % members != 0) {
      return;
    }
    struct digest *total = board_slot(board, first, round);
    for (int32_t member = 1; member < (int32_t)members; member++) {
      digest_merge(total, total, board_slot(board, first + member * stride, round), merger);
    }
  }
  atomic_store_explicit(word_at(board, TOTAL_ROUND), round, memory_order_release);
}

const struct digest *board_total(const struct board *board, uint64_t round) {
  return atomic_load_explicit(word_at(board, TOTAL_ROUND), memory_order_acquire) == round
             ? board_slot(board, 0, round)
             : NULL;
}
