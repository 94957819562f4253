#include "base/plan.h"

#include "base/combine.h"
#include "base/numbers.h"

/* Elements converted at a time, in a buffer that stays in the first-level cache. */
enum { TILE = 512 };

/* The part of a range that lies in one run. */
struct piece {
  const struct run *run;
  int64_t first, count; /* elements of the run */
  int64_t at;           /* bytes from the start of the range */
};

struct run run_in_place(struct reduction reduction, value_type type, void *values, int64_t count) {
  return (struct run){kernel_for(reduction, type), count,           values, type, .result = values,
                      .result_type = type,         .keep_to = count};
}

void plan_lay_out(struct plan *plan) {
  plan->bytes = 0;
  plan->grain = CACHE_LINE;
  for (struct run *run = plan->runs; run < plan->runs + plan->run_count; run++) {
    const int64_t size = run->kernel->size;
    run->offset = (plan->bytes + size - 1) & -size;
    plan->bytes = run->offset + run->count * size;
    plan->grain = max64(plan->grain, size);
  }
}

int64_t run_elements_before(const struct run *run, int64_t bytes) {
  const int shift = __builtin_ctzll((uint64_t)run->kernel->size);
  return min64(max64(bytes - run->offset, 0) >> shift, run->count);
}

void run_skip(struct run *run, int64_t count) {
  const int64_t kept = clamp64(count, run->keep_from, run->keep_to) - run->keep_from;
  if (kept > 0) {
    run->result = (uint8_t *)run->result + kept * type_size(run->result_type);
  }
  if (run->source != NULL) {
    run->source = (const uint8_t *)run->source + count * type_size(run->source_type);
  }
  run->count -= count;
  run->keep_from = max64(run->keep_from - count, 0);
  run->keep_to = max64(run->keep_to - count, 0);
}

/* The last run that starts at or before `offset`. */
static const struct run *run_at(const struct plan *plan, int64_t offset) {
  int64_t low = 0;
  for (int64_t high = plan->run_count; high - low > 1;) {
    const int64_t middle = (low + high) / 2;
    *(plan->runs[middle].offset <= offset ? &low : &high) = middle;
  }
  return plan->runs + low;
}

/* Steps `piece`, which starts zeroed, through the runs that have elements in the range. */
static inline bool next_piece(const struct plan *plan, int64_t from, int64_t to,
                              struct piece *piece) {
  const struct run *run = piece->run == NULL ? run_at(plan, from) : piece->run + 1;
  for (; run < plan->runs + plan->run_count && run->offset < to; run++) {
    const int64_t first = run_elements_before(run, from);
    const int64_t count = run_elements_before(run, to) - first;
    if (count > 0) {
      *piece = (struct piece){run, first, count, run->offset + first * run->kernel->size - from};
      return true;
    }
  }
  return false;
}

static void set_identity(const struct kernel *kernel, uint8_t *out, int64_t count) {
  const int64_t bytes = count * kernel->size;
  if (kernel->identity == NULL) {
    memset(out, 0, (size_t)bytes);
    return;
  }
  memcpy(out, kernel->identity, (size_t)kernel->size);
  for (int64_t done = kernel->size; done < bytes; done *= 2) {
    memcpy(out + done, out, (size_t)min64(done, bytes - done));
  }
}

/* Whether na.rm is left to loading. */
static bool drops_missing(const struct plan *plan, const struct kernel *kernel) {
  return plan->na_rm && kernel->input != TYPE_RAW && !kernel->skips_missing;
}

static void load_values(const struct plan *plan, const struct kernel *kernel, uint8_t *out,
                        const void *values, int64_t count) {
  static const double zero = 0;
  const bool drop = drops_missing(plan, kernel);
  if (drop && kernel->load == NULL && kernel->input <= TYPE_DOUBLE) {
    elementwise *replace = kernel->size == 4 ? replace_missing_i32 : replace_missing_f64;
    replace(out, values, kernel->identity != NULL ? kernel->identity : &zero, count * kernel->size);
    return;
  }
  if (kernel->load == NULL) {
    memcpy(out, values, (size_t)(count * kernel->size));
  } else {
    kernel->load(out, values, count, plan->rank);
  }
  for (int64_t i = 0; drop && i < count; i++) {
    if (type_is_missing(values, kernel->input, i)) {
      set_identity(kernel, out + i * kernel->size, 1);
    }
  }
}

static const uint8_t *source_at(const struct run *run, int64_t index) {
  return (const uint8_t *)run->source + index * type_size(run->source_type);
}

static void load_converted(const struct plan *plan, struct piece piece, uint8_t *out) {
  const struct kernel *kernel = piece.run->kernel;
  if (kernel->load == NULL && !drops_missing(plan, kernel)) {
    type_convert(out, kernel->input, source_at(piece.run, piece.first), piece.run->source_type,
                 piece.count);
    return;
  }
  complex_pair tile[TILE];
  for (int64_t done = 0; done < piece.count; done += TILE) {
    const int64_t count = min64(TILE, piece.count - done);
    type_convert(tile, kernel->input, source_at(piece.run, piece.first + done),
                 piece.run->source_type, count);
    load_values(plan, kernel, out + done * kernel->size, tile, count);
  }
}

void plan_load(const struct plan *plan, int64_t from, int64_t to, uint8_t *out) {
  for (struct piece piece = {0}; next_piece(plan, from, to, &piece);) {
    const struct run *run = piece.run;
    if (run->source == NULL || plan->is_empty) {
      set_identity(run->kernel, out + piece.at, piece.count);
    } else if (type_reads_as(run->source_type, run->kernel->input)) {
      load_values(plan, run->kernel, out + piece.at, source_at(run, piece.first), piece.count);
    } else {
      load_converted(plan, piece, out + piece.at);
    }
  }
}

const uint8_t *plan_view(const struct plan *plan, int64_t from, int64_t to, uint8_t *spare) {
  struct piece piece = {0};
  if (next_piece(plan, from, to, &piece)) {
    const struct run *run = piece.run;
    const struct kernel *kernel = run->kernel;
    if (piece.count * kernel->size == to - from && run->source != NULL && kernel->load == NULL &&
        type_reads_as(run->source_type, kernel->input) && !drops_missing(plan, kernel)) {
      return source_at(run, piece.first);
    }
  }
  plan_load(plan, from, to, spare);
  return spare;
}

bool plan_combine(const struct plan *plan, int64_t from, int64_t to, uint8_t *out, const uint8_t *a,
                  const uint8_t *b) {
  bool overflowed = false;
  for (struct piece piece = {0}; next_piece(plan, from, to, &piece);) {
    const struct kernel *kernel = piece.run->kernel;
    overflowed |=
        kernel->combine(out + piece.at, a + piece.at, b + piece.at, piece.count * kernel->size);
  }
  return overflowed;
}

static void finish_converted(const struct run *run, uint8_t *out, const uint8_t *in,
                             int64_t total) {
  const struct kernel *kernel = run->kernel;
  complex_pair tile[TILE];
  for (int64_t done = 0; done < total; done += TILE) {
    const int64_t count = min64(TILE, total - done);
    kernel->finish(tile, in + done * kernel->size, count, run->contributors);
    type_convert(out + done * type_size(run->result_type), run->result_type, tile, kernel->output,
                 count);
  }
}

void plan_finish(const struct plan *plan, int64_t from, int64_t to, const uint8_t *in) {
  for (struct piece piece = {0}; next_piece(plan, from, to, &piece);) {
    const struct run *run = piece.run;
    const struct kernel *kernel = run->kernel;
    const int64_t first = max64(piece.first, run->keep_from);
    const int64_t count = min64(piece.first + piece.count, run->keep_to) - first;
    if (count <= 0) {
      continue;
    }
    const uint8_t *accumulators = in + piece.at + (first - piece.first) * kernel->size;
    uint8_t *out = (uint8_t *)run->result + (first - run->keep_from) * type_size(run->result_type);
    if (kernel->finish == NULL) {
      type_convert(out, run->result_type, accumulators, kernel->output, count);
    } else if (kernel->output == run->result_type) {
      kernel->finish(out, accumulators, count, run->contributors);
    } else {
      finish_converted(run, out, accumulators, count);
    }
  }
}
