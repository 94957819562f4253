/* Memory and R values that last until a call ends, however it ends. */
#ifndef TUTTI_ARENA_H
#define TUTTI_ARENA_H

#include "bridge/values/values.h"
#include "core/request.h"

/* On the caller's stack. It spares a small call all allocation. */
struct arena_room {
  alignas(16) uint8_t bytes[24 * 1024];
};

struct arena {
  uint8_t *spare;
  int64_t spare_bytes;
  struct request *request; /* that the call starts, which then holds its memory; or NULL */
  SEXP kept;
  PROTECT_INDEX kept_index;
  int64_t kept_count;
};

/* `room` and `request` may be NULL. An open arena uses one slot of R's protection stack.
 * arena_close() returns `result`. */
static inline void arena_open(struct arena *arena, struct arena_room *room,
                              struct request *request) {
  *arena = (struct arena){room == NULL ? NULL : room->bytes, room == NULL ? 0 : sizeof room->bytes,
                          request, .kept = R_NilValue};
  PROTECT_WITH_INDEX(arena->kept, &arena->kept_index);
}
SEXP arena_close(const struct arena *arena, SEXP result);

void *arena_memory(struct arena *arena, int64_t bytes);
SEXP arena_keep(struct arena *arena, SEXP x);

/* An array that grows in an arena. */
struct growing {
  uint8_t *data;
  int64_t bytes, room;
};

void growing_enlarge(struct arena *arena, struct growing *array, int64_t bytes);

/* Returns the start of the new bytes. */
static inline void *growing_extend(struct arena *arena, struct growing *array, int64_t bytes) {
  if (array->bytes + bytes > array->room) {
    growing_enlarge(arena, array, bytes);
  }
  array->bytes += bytes;
  return array->data + array->bytes - bytes;
}

#endif
