/* The exchange of rows: each rank sends its next so many rows to each rank in turn, and joins those
 * that it gets. The ranks' columns must be alike already. */
#include "base/numbers.h"
#include "bridge/collectives/columns.h"
#include "bridge/entry.h"
#include "core/shuffle.h"

struct exchanging {
  struct call call;
  SEXP x, counts;
  struct joining kept;
  struct share share;
};

static uint64_t take_rows_apart(struct parting *parting, struct call *call, SEXP x) {
  *parting = (struct parting){call, BY_ROWS, .levels_from = NO_RANK};
  take_apart(parting, x, NULL);
  return hash_word(parting->shape, parting->levels);
}

/* A number that is equal on ranks whose rows are alike; NA if only R can tell. */
SEXP r_rows_shape(SEXP x) {
  struct arena arena;
  struct call call;
  struct parting parting;
  call_begin_locally(&call, &arena);
  const uint64_t shape = take_rows_apart(&parting, &call, x);
  return call_end_locally(&call,
                          Rf_ScalarReal(parting.is_foreign ? NA_REAL : (double)(shape >> 11)));
}

static void select_rows(struct column *columns, int64_t count, int64_t start, int64_t extent) {
  for (struct column *column = columns; column < columns + count; column++) {
    if (start + extent > column->total) {
      call_reject(NULL, "`x` has a column with fewer rows than the others.");
    }
    column->start = start;
    column->extent = extent;
  }
}

static SEXP prepare(void *data) {
  struct exchanging *exchanging = data;
  struct call *call = &exchanging->call;
  struct parting parting;
  call->intent.shape = take_rows_apart(&parting, call, exchanging->x);
  struct joining *joining = &exchanging->kept;
  struct column *columns = (struct column *)parting.columns.data;
  *joining = joining_of(&parting);
  /* The last is the note on a frame. */
  joining->count -= columns[joining->count - 1].subject != NULL;
  call->intent.flags = join_bytes(joining) >= VOTE_FROM ? DIGEST_RAISED : 0;
  check_status(NULL, shuffle_begin(&exchanging->share, call->comm));
  const double *counts = REAL_RO(exchanging->counts);
  int64_t own_start = 0;
  for (int64_t rank = 0, start = 0; rank < call->comm->size; start += (int64_t)counts[rank++]) {
    select_rows(columns, joining->count, start, (int64_t)counts[rank]);
    if (rank == call->comm->rank) {
      own_start = start;
    } else {
      struct packer packer = packer_begin(call, exchanging->share.head_limit);
      join_pack(joining, &packer);
      shuffle_own_parts(&exchanging->share)[rank] = packer_end(&packer);
    }
  }
  select_rows(columns, joining->count, own_start, (int64_t)counts[call->comm->rank]);
  return R_NilValue;
}

static SEXP unpack(void *data) {
  struct exchanging *exchanging = data;
  const struct comm *comm = exchanging->call.comm;
  return join_parts(data, &exchanging->kept, exchanging->share.parts, comm->size, comm->rank);
}

static SEXP exchange(void *data) {
  struct exchanging *exchanging = data;
  call_prepare(data, prepare, data);
  const status heads = shuffle_heads(&exchanging->share, call_intent(data));
  return receive_parts(data, &exchanging->share, heads, unpack, data);
}

/* `x` is a vector, an array, or a data frame of those. Gives what join_parts() does. */
SEXP r_shuffle_rows(SEXP x, SEXP counts, SEXP steps) {
  struct exchanging exchanging = {.x = x, .counts = counts};
  return call_run(&exchanging.call, (struct call_kind){FRAME_COLLECTIVE, "exchange", exchange},
                  steps, NULL);
}

/* Joins vectors of one type and class in this process, each from its element `starts[i]` on. */
SEXP r_join_tails(SEXP vectors, SEXP starts) {
  struct arena arena;
  struct call call;
  call_begin_locally(&call, &arena);
  const int64_t count = XLENGTH(vectors);
  struct column *columns = call_memory(&call, count * (int64_t)sizeof *columns);
  struct joining *joinings = call_memory(&call, count * (int64_t)sizeof *joinings);
  for (int64_t i = 0; i < count; i++) {
    columns[i] = column_of(VECTOR_ELT(vectors, i), BY_ROWS);
    columns[i].keeps_all = true;
    if (TYPEOF(columns[i].value) != TYPEOF(columns->value) ||
        columns[i].total < INTEGER_ELT(starts, i)) {
      call_reject(NULL, "The parts of a file have been read in different ways.");
    }
    select_rows(&columns[i], 1, INTEGER_ELT(starts, i), columns[i].total - INTEGER_ELT(starts, i));
    joinings[i] = (struct joining){&columns[i], 1, NULL};
  }
  return call_end_locally(&call, join_locally(&call, joinings, count));
}
