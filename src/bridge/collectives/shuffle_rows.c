/* Moves rows between ranks. Each rank sends its first counts[0] rows to rank 0, the next
 * counts[1] to rank 1 and so on, and joins those that it gets. The ranks' columns must be alike
 * already. */
#include "base/numbers.h"
#include "bridge/collectives/columns.h"
#include "bridge/entry.h"
#include "bridge/frame/receive.h"
#include "core/shuffle.h"

struct shuffling {
  struct call call;
  SEXP x, counts;
  struct joining kept;
  struct delivery delivery;
};

static uint64_t take_rows_apart(struct dissection *dissection, struct arena *arena, SEXP x) {
  *dissection = (struct dissection){arena, BY_ROWS, .levels_from = NO_RANK};
  take_apart(dissection, x, NULL);
  return hash_word(dissection->shape, dissection->levels);
}

/* A number that is equal on ranks whose rows are alike; NA if only R can tell. */
SEXP r_rows_shape(SEXP x) {
  struct arena_room room;
  struct arena arena;
  struct dissection dissection;
  arena_open(&arena, &room, NULL);
  const uint64_t shape = take_rows_apart(&dissection, &arena, x);
  return arena_close(&arena,
                     Rf_ScalarReal(dissection.is_foreign ? NA_REAL : (double)(shape >> 11)));
}

static void select_rows(struct column *columns, int64_t count, int64_t start, int64_t extent) {
  for (struct column *column = columns; column < columns + count; column++) {
    if (start + extent > column->total) {
      stop_bad_argument("`x` has a column with fewer rows than the others.");
    }
    column->start = start;
    column->extent = extent;
  }
}

static SEXP prepare(void *data) {
  struct shuffling *shuffling = data;
  struct call *call = &shuffling->call;
  struct dissection dissection;
  call->intent.shape = take_rows_apart(&dissection, &call->arena, shuffling->x);
  struct joining *joining = &shuffling->kept;
  struct column *columns = (struct column *)dissection.columns.data;
  *joining = joining_of(&dissection);
  /* The last is the note on a frame. */
  joining->count -= columns[joining->count - 1].subject != NULL;
  call->intent.flags = join_bytes(joining) >= VOTE_FROM ? DIGEST_RAISED : 0;
  check_status(NULL, shuffle_begin(&shuffling->delivery, call->comm));
  const double *counts = REAL_RO(shuffling->counts);
  int64_t own_start = 0;
  for (int64_t rank = 0, start = 0; rank < call->comm->size; start += (int64_t)counts[rank++]) {
    select_rows(columns, joining->count, start, (int64_t)counts[rank]);
    if (rank == call->comm->rank) {
      own_start = start;
    } else {
      struct packer packer = packer_begin(&call->arena, shuffling->delivery.head_limit);
      join_pack(joining, &packer);
      shuffle_own_messages(&shuffling->delivery)[rank] = packer_end(&packer);
    }
  }
  select_rows(columns, joining->count, own_start, (int64_t)counts[call->comm->rank]);
  return R_NilValue;
}

static SEXP unpack(void *data) {
  struct shuffling *shuffling = data;
  const struct comm *comm = shuffling->call.comm;
  return join_messages(&shuffling->call.arena, &shuffling->kept, shuffling->delivery.messages,
                       comm->size, comm->rank);
}

static SEXP shuffle(void *data) {
  struct shuffling *shuffling = data;
  call_prepare(data, prepare, data);
  const status heads = shuffle_heads(&shuffling->delivery, call_intent(data));
  return receive_messages(data, &shuffling->delivery, heads, unpack, data);
}

/* `x` is a vector, an array, or a data frame of those. Gives what join_messages() does. */
SEXP r_shuffle_rows(SEXP x, SEXP counts, SEXP steps) {
  struct shuffling shuffling = {.x = x, .counts = counts};
  return call_run(&shuffling.call, (struct call_kind){FRAME_COLLECTIVE, "shuffle", shuffle}, steps,
                  NULL);
}

/* Joins vectors of one type and class in this process, each from its element `starts[i]` on. */
SEXP r_join_tails(SEXP vectors, SEXP starts) {
  struct arena_room room;
  struct arena arena;
  arena_open(&arena, &room, NULL);
  const int64_t count = XLENGTH(vectors);
  struct column *columns = arena_memory(&arena, count * (int64_t)sizeof *columns);
  struct joining *joinings = arena_memory(&arena, count * (int64_t)sizeof *joinings);
  for (int64_t i = 0; i < count; i++) {
    columns[i] = column_of(VECTOR_ELT(vectors, i), BY_ROWS);
    columns[i].keeps_all = true;
    if (TYPEOF(columns[i].value) != TYPEOF(columns->value) ||
        columns[i].total < INTEGER_ELT(starts, i)) {
      stop_bad_argument("The chunks of a file have been read in different ways.");
    }
    select_rows(&columns[i], 1, INTEGER_ELT(starts, i), columns[i].total - INTEGER_ELT(starts, i));
    joinings[i] = (struct joining){&columns[i], 1, NULL};
  }
  return arena_close(&arena, join_locally(&arena, joinings, count));
}
