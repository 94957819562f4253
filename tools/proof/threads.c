/* The real node stage with threads as ranks, for ThreadSanitizer. Takes a number of calls. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "node/board.h"
#include "node/mailbox.h"
#include "node/mover.h"
#include "node/tree.h"

enum { MOST_RANKS = 67, LONGEST = 1200000, CAPACITY = 1024 };

struct rank {
  struct board board;
  struct ring ring;
  struct mailboxes boxes;
  uint64_t round;
  int32_t calls;
  int32_t input[LONGEST], output[LONGEST + MOST_RANKS];
  alignas(CACHE_LINE) uint8_t own[CACHE_LINE + CAPACITY], merged[CACHE_LINE + CAPACITY];
};

static void require(bool condition) {
  if (!condition) {
    fputs("A result is wrong.\n", stderr);
    abort();
  }
}

/* A round that adds the ranks up. */
static void meet(struct rank *self) {
  struct digest *own = (struct digest *)self->own;
  struct digest *merged = (struct digest *)self->merged;
  int32_t total = 0;
  struct vector vector = {kernel_for((struct reduction){.op = OP_SUM}, TYPE_INTEGER),
                          1,
                          &self->ring.rank,
                          TYPE_INTEGER,
                          .result = &total,
                          .result_type = TYPE_INTEGER,
                          .keep_to = 1};
  struct plan plan = {&vector, .vector_count = 1};
  plan_lay_out(&plan);
  own->call = ++self->round;
  own->flags = DIGEST_FOLDED;
  own->bytes = sizeof total;
  plan_load(&plan, 0, plan.bytes, own->body);
  board_post(board_slot(&self->board, self->ring.rank, self->round), own, self->round);
  const struct merger merger = {own, &plan, CAPACITY};
  if (self->ring.size <= GROUP && self->ring.nodes == 1) {
    for (int32_t count = 0; !board_collect(&self->board, self->round, &merger, merged, &count);) {
      sched_yield();
    }
  } else {
    board_arrive(&self->board, self->round, &merger);
    while (board_total(&self->board, self->round) == NULL) {
      sched_yield();
    }
    digest_copy(merged, board_total(&self->board, self->round));
  }
  plan_finish(&plan, 0, plan.bytes, merged->body);
  require(merged->flags == DIGEST_FOLDED && total == self->ring.size * (self->ring.size - 1) / 2);
}

/* Where the ring expects a network, the leader stands for one that changes nothing. */
static void drive(struct ring *ring, bool (*advance)(void *), void *stage) {
  while (!ring_is_done(ring)) {
    if (ring->nodes > 1 && ring->rank == 0 && ring_may_relay(ring, ring->own[COUNT_RELAYED])) {
      memset(ring_block(ring, 0, ring->own[COUNT_RELAYED])->padding, 1, 1);
      ring_count(ring, COUNT_RELAYED);
    }
    if (!advance(stage)) {
      sched_yield();
    }
  }
}

static void reduce(struct rank *self, int32_t count) {
  const int32_t size = self->ring.size;
  struct vector vector = {kernel_for((struct reduction){.op = OP_SUM}, TYPE_INTEGER),
                          count,
                          self->input,
                          TYPE_INTEGER,
                          .result = self->output,
                          .result_type = TYPE_INTEGER,
                          .keep_to = count};
  struct plan plan = {&vector, .vector_count = 1};
  plan_lay_out(&plan);
  struct tree tree = tree_begin(&self->ring, &plan, EVERYONE);
  drive(&self->ring, tree_advance, &tree);
  for (int32_t i = 0; i < count; i++) {
    require(self->output[i] == size * i + size * (size - 1) / 2);
  }
}

static void gather(struct rank *self, int32_t count) {
  const int64_t bytes = count * (int64_t)sizeof(int32_t);
  const struct span source = span_of(self->input, bytes);
  struct span sinks[MOST_RANKS];
  struct move moves[MOST_RANKS];
  struct queue storage[4];
  for (int32_t rank = 0; rank < self->ring.size; rank++) {
    sinks[rank] = span_of(self->output + (int64_t)rank * count, bytes);
    moves[rank] = (struct move){rank,
                                EVERYONE,
                                bytes,
                                .to_node = EVERYONE,
                                .source.span = rank == self->ring.rank ? &source : NULL,
                                .sink.span = &sinks[rank]};
  }
  struct mover mover = mover_begin(&self->ring, moves, self->ring.size, storage);
  drive(&self->ring, mover_advance, &mover);
  for (int32_t i = 0; i < self->ring.size * count; i++) {
    require(self->output[i] == i % count + i / count);
  }
}

/* The same gather through the mailboxes. */
static void swap_chunks(struct rank *self, int32_t count) {
  const int32_t size = self->ring.size;
  const int64_t bytes = count * (int64_t)sizeof(int32_t);
  const struct span span = span_of(self->input, bytes);
  struct cursor source = {&span, 0};
  int64_t received[MOST_RANKS] = {0};
  for (int32_t sent = 0, complete = 0; sent < size || complete < size; sched_yield()) {
    struct label own = {.sender = self->ring.rank};
    const uint8_t *data = NULL;
    if (sent < size && mailbox_send(&self->boxes, sent, &own, &source, bytes - source.offset) &&
        own.is_last) {
      sent++;
      source.offset = 0;
    }
    const struct label *label = mailbox_peek(&self->boxes, &data);
    if (label != NULL) {
      memcpy((uint8_t *)self->output + label->sender * bytes + received[label->sender], data,
             (size_t)label->bytes);
      received[label->sender] += label->bytes;
      complete += label->is_last;
      mailbox_discard(&self->boxes, label);
    }
  }
  for (int32_t i = 0; i < size * count; i++) {
    require(self->output[i] == i % count + i / count);
  }
}

static void *run_rank(void *argument) {
  struct rank *self = argument;
  for (int32_t i = 0; i < LONGEST; i++) {
    self->input[i] = i + self->ring.rank;
  }
  for (uint64_t call = 0; call < (uint64_t)self->calls; call++) {
    const uint64_t choice = hash_word(call, 1) >> 8;
    /* Wide nodes have deep rings, which only long vectors go round. */
    const int32_t count = 1 + (int32_t)(choice / 3 % (self->ring.size > GROUP ? LONGEST : 100000));
    meet(self);
    if (choice % 3 == 1) {
      reduce(self, count);
    } else if (choice % 3 == 2) {
      gather(self, 1 + count / self->ring.size);
    } else if (choice % 2 == 0) {
      swap_chunks(self, 1 + count / self->ring.size / self->ring.size);
    }
  }
  return NULL;
}

static void run_node(int32_t size, int32_t nodes, int32_t calls) {
  static struct rank ranks[MOST_RANKS];
  pthread_t threads[MOST_RANKS];
  struct board board = board_for(0, size, CAPACITY);
  struct ring ring = {.size = size, .nodes = nodes};
  struct mailboxes boxes = mailboxes_for(0, size);
  boxes.memory = aligned_alloc(2 * CACHE_LINE, (size_t)mailboxes_bytes(&boxes, size));
  memset(boxes.memory, 0, (size_t)mailboxes_bytes(&boxes, size));
  ring_choose_depths(&ring, size);
  board.memory = calloc((size_t)board_bytes(&board), 1);
  ring.memory = calloc((size_t)ring_bytes(&ring), 1);
  for (ring.rank = 0; ring.rank < size; ring.rank++) {
    struct rank *rank = &ranks[ring.rank];
    board.rank = boxes.rank = ring.rank;
    rank->boxes = boxes;
    rank->board = board;
    rank->ring = ring;
    rank->round = 0;
    rank->calls = calls;
    pthread_create(&threads[ring.rank], NULL, run_rank, rank);
  }
  for (int32_t rank = 0; rank < size; rank++) {
    pthread_join(threads[rank], NULL);
  }
  free(board.memory);
  free(ring.memory);
  free(boxes.memory);
}

int main(int count, char **arguments) {
  const int32_t calls = count > 1 ? (int32_t)strtol(arguments[1], NULL, 10) : 100;
  static const int32_t sizes[] = {2, 3, 5, 9, 19, MOST_RANKS};
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
    run_node(sizes[i], 1, sizes[i] > GROUP ? calls / 10 : calls);
    run_node(sizes[i], 2, sizes[i] > GROUP ? calls / 10 : calls);
  }
  printf("%d calls on 6 narrow nodes and %d on 6 wide ones, all right\n", calls, calls / 10);
  return 0;
}
