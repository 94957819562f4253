#include "core/frame.h"

#include "base/numbers.h"
#include "core/backlog.h"

static struct frame *innermost;
static bool is_cleanup;
static uint64_t current_turn;

struct frame *frame_innermost(void) {
  return innermost;
}

void frame_set_cleanup(bool is_on) { is_cleanup = is_on; }
void frame_set_turn(int32_t turn) { current_turn = (uint64_t)turn; }

void frame_push(struct frame *frame, frame_kind kind, struct comm *comm, const char *name,
                struct frame *whole) {
  /* Calls on one rank do not count, as the other ranks need not make them. */
  const int32_t depth = (innermost == NULL ? 0 : innermost->depth) + (comm->size > 1);
  *frame =
      (struct frame){kind,
                     comm_hold(comm),
                     whole == NULL ? name : whole->name,
                     hash_text(whole == NULL ? 2 * current_turn + is_cleanup : whole->call, name),
                     innermost,
                     whole == NULL ? frame : whole->export,
                     (uint16_t)depth,
                     .opened_at = comm->round->number,
                     .requests_before = backlog_all_started(),
                     .to = NO_RANK,
                     .from = NO_RANK};
  innermost = frame;
}

void frame_pop(struct frame *frame) {
  innermost = frame->outer;
  comm_drop(frame->comm);
}

uint64_t frame_identity(const struct frame *frame) {
  uint64_t identity = hash_word(frame->call, frame->opened_at);
  /* allreduce(allreduce(x)) opens two frames that are otherwise alike. */
  for (const struct frame *outer = frame->outer; outer != NULL; outer = outer->outer) {
    identity += outer->comm == frame->comm && outer->call == frame->call &&
                outer->opened_at == frame->opened_at;
  }
  return identity;
}

struct need frame_need(const struct frame *frame, uint64_t channel, uint64_t step, int32_t rank) {
  struct need need = {channel, step, frame_identity(frame->export), rank, frame->export->depth, 0};
  for (const struct frame *outer = frame->outer; outer != NULL; outer = outer->outer) {
    need.is_in_start |= outer->kind == FRAME_START;
  }
  return need;
}

bool frame_is_open(const struct comm *comm, const struct need *need) {
  for (const struct frame *frame = innermost; frame != NULL; frame = frame->outer) {
    if (frame->comm == comm && frame->kind == FRAME_COLLECTIVE && !frame->is_done &&
        frame_identity(frame) == need->identity) {
      return true;
    }
  }
  return false;
}

uint16_t frame_starts_around(const struct frame *frame) {
  uint16_t count = 0;
  for (const struct frame *outer = frame->outer; outer != NULL; outer = outer->outer) {
    count += outer->kind == FRAME_START && outer->comm == frame->comm;
  }
  return count;
}
