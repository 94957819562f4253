#include "control/cycles.h"

#include <stdlib.h>

#include "control/roster.h"

/* For Tarjan's search for strongly connected components. Vertices are visited from 1 on. */
struct vertex {
  int32_t order, lowest, below;
  int32_t cycle;
  bool is_on_stack;
};

bool keeps_waiting(const struct answer *other, const struct need *need) {
  if (other == NULL || (need->rank != EVERY_MEMBER && need->rank != other->rank)) {
    return false;
  }
  const struct position *position =
      bsearch(&need->channel, answer_positions(other), (size_t)other->position_count,
              sizeof *position, compare_channels);
  /* A rank lists every communicator that it is in, but only the partners that it has met. */
  return position == NULL ? need->rank != EVERY_MEMBER : position->step < need->step;
}

int compare_needs(const void *a, const void *b) {
  const struct need *left = a;
  const struct need *right = b;
  if (left->channel != right->channel) {
    return compare_channels(a, b);
  }
  return left->step != right->step ? (left->step > right->step ? 1 : -1) : left->rank - right->rank;
}

static int32_t vertex_of(const struct cycles *cycles, const struct need *need) {
  const struct need *first = cycles->needs.data;
  const struct need *found =
      bsearch(need, first, (size_t)cycles->need_count, sizeof *need, compare_needs);
  return roster.size + (int32_t)(found - first);
}

static void visit(struct cycles *cycles, int32_t number);

static void follow(struct cycles *cycles, struct vertex *from, int32_t number) {
  const struct vertex *to = &cycles->vertices[number];
  if (to->order == 0) {
    visit(cycles, number);
  }
  if (to->is_on_stack && to->lowest < from->lowest) {
    from->lowest = to->lowest;
  }
}

static void follow_edges(struct cycles *cycles, int32_t number) {
  struct vertex *vertex = &cycles->vertices[number];
  if (number < roster.size) {
    for (int32_t i = 0; i < cycles->answers[number]->need_count; i++) {
      follow(cycles, vertex, vertex_of(cycles, &cycles->answers[number]->needs[i]));
    }
    return;
  }
  const struct need *need = (const struct need *)cycles->needs.data + (number - roster.size);
  const bool is_for_all = need->rank == EVERY_MEMBER;
  const int32_t end = is_for_all ? roster.size : need->rank + 1;
  for (int32_t rank = is_for_all ? 0 : need->rank; rank < end; rank++) {
    if (keeps_waiting(cycles->answers[rank], need)) {
      follow(cycles, vertex, rank);
    }
  }
}

static void visit(struct cycles *cycles, int32_t number) {
  struct vertex *vertex = &cycles->vertices[number];
  cycles->visited++;
  *vertex = (struct vertex){cycles->visited, cycles->visited, cycles->top, NO_CYCLE, true};
  cycles->top = number;
  follow_edges(cycles, number);
  const int32_t cycle = cycles->top == number ? NO_CYCLE : number;
  while (vertex->lowest == vertex->order && vertex->is_on_stack) {
    struct vertex *member = &cycles->vertices[cycles->top];
    member->is_on_stack = false;
    member->cycle = cycle;
    cycles->top = member->below;
  }
}

static status list_needs(struct cycles *cycles) {
  for (int32_t rank = 0; rank < roster.size; rank++) {
    const struct answer *answer = cycles->answers[rank];
    if (answer != NULL) {
      TRY(scratch_append(&cycles->needs, answer->needs,
                         answer->need_count * (int64_t)sizeof(struct need)));
    }
  }
  struct need *needs = cycles->needs.data;
  const size_t count = (size_t)cycles->needs.used / sizeof *needs;
  if (count > 0) {
    qsort(needs, count, sizeof *needs, compare_needs);
  }
  for (size_t i = 0; i < count; i++) {
    if (i == 0 || compare_needs(&needs[i], &needs[cycles->need_count - 1]) != 0) {
      needs[cycles->need_count++] = needs[i];
    }
  }
  return STATUS_OK;
}

status cycles_find(struct cycles *cycles) {
  TRY(list_needs(cycles));
  cycles->vertices = calloc((size_t)roster.size + cycles->need_count, sizeof(struct vertex));
  if (cycles->vertices == NULL) {
    return OUT_OF_MEMORY();
  }
  for (int32_t rank = 0; rank < roster.size; rank++) {
    if (cycles->answers[rank] != NULL && cycles->vertices[rank].order == 0) {
      visit(cycles, rank);
    }
  }
  return STATUS_OK;
}

void cycles_free(struct cycles *cycles) {
  scratch_free(&cycles->needs);
  free(cycles->vertices);
}

int32_t cycle_of_rank(const struct cycles *cycles, int32_t world_rank) {
  return cycles->answers[world_rank] == NULL ? NO_CYCLE : cycles->vertices[world_rank].cycle;
}

int32_t cycle_of_need(const struct cycles *cycles, const struct need *need) {
  return cycles->vertices[vertex_of(cycles, need)].cycle;
}
