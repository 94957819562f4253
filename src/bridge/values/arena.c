#include "bridge/values/arena.h"

#include "base/numbers.h"
#include "base/pages.h"

SEXP arena_close(const struct arena *arena, SEXP result) {
  /* Otherwise R would go on counting these references, and copy a result when it is changed. */
  for (SEXP cell = arena->kept;
       arena->kept_count > 1 && arena->request == NULL && cell != R_NilValue; cell = CDR(cell)) {
    SETCAR(cell, R_NilValue);
  }
  UNPROTECT(1);
  return result;
}

void *arena_memory(struct arena *arena, int64_t bytes) {
  if (arena->request != NULL) {
    void *memory = request_memory(arena->request, bytes);
    if (memory == NULL) {
      stop_no_memory("this request");
    }
    return memory;
  }
  if (bytes > arena->spare_bytes) {
    return R_alloc((size_t)bytes, 1);
  }
  bytes = round_up(bytes, 16);
  arena->spare_bytes -= bytes;
  return (arena->spare += bytes) - bytes;
}

/* The first is protected as it is, so that a small call allocates nothing but its result. */
SEXP arena_keep(struct arena *arena, SEXP x) {
  PROTECT(x);
  if (arena->kept_count == 1) {
    REPROTECT(arena->kept = Rf_cons(arena->kept, R_NilValue), arena->kept_index);
  }
  REPROTECT(arena->kept = arena->kept_count++ == 0 ? x : Rf_cons(x, arena->kept),
            arena->kept_index);
  UNPROTECT(1);
  return x;
}

void growing_enlarge(struct arena *arena, struct growing *array, int64_t bytes) {
  array->room = max64(array->bytes + bytes + 128, 2 * array->room);
  uint8_t *data = arena_memory(arena, array->room);
  pages_expect_writes(data, array->bytes + bytes);
  array->data = array->bytes > 0 ? memcpy(data, array->data, (size_t)array->bytes) : data;
}
