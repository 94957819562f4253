#include "math/plan.h"

#include "base/numbers.h"
#include "math/combine.h"

/* Elements converted at a time, in a buffer that stays in the first-level cache. */
enum { CHUNK = 512 };

/* The elements of one vector that lie in a range of the stream. */
struct overlap {
  const struct vector *vector;
  int64_t first, count; /* elements of the vector */
  int64_t at;           /* bytes from the start of the range */
};

struct vector vector_in_place(struct reduction reduction, value_type type, void *values,
                              int64_t count) {
  return (struct vector){
      kernel_for(reduction, type), count,           values, type, .result = values,
      .result_type = type,         .keep_to = count};
}

void plan_lay_out(struct plan *plan) {
  plan->bytes = 0;
  plan->grain = CACHE_LINE;
  for (struct vector *vector = plan->vectors; vector < plan->vectors + plan->vector_count;
       vector++) {
    const int64_t size = vector->kernel->size;
    vector->offset = (plan->bytes + size - 1) & -size;
    plan->bytes = vector->offset + vector->count * size;
    plan->grain = max64(plan->grain, size);
  }
}

int64_t vector_elements_before(const struct vector *vector, int64_t bytes) {
  const int shift = __builtin_ctzll((uint64_t)vector->kernel->size);
  return min64(max64(bytes - vector->offset, 0) >> shift, vector->count);
}

void vector_skip(struct vector *vector, int64_t count) {
  const int64_t kept = clamp64(count, vector->keep_from, vector->keep_to) - vector->keep_from;
  if (kept > 0) {
    vector->result = (uint8_t *)vector->result + kept * type_size(vector->result_type);
  }
  if (vector->source != NULL) {
    vector->source = (const uint8_t *)vector->source + count * type_size(vector->source_type);
  }
  vector->count -= count;
  vector->keep_from = max64(vector->keep_from - count, 0);
  vector->keep_to = max64(vector->keep_to - count, 0);
}

/* The last vector that starts at or before `offset`. */
static const struct vector *vector_at(const struct plan *plan, int64_t offset) {
  int64_t low = 0;
  for (int64_t high = plan->vector_count; high - low > 1;) {
    const int64_t middle = (low + high) / 2;
    *(plan->vectors[middle].offset <= offset ? &low : &high) = middle;
  }
  return plan->vectors + low;
}

/* Steps `overlap`, which starts zeroed, through the vectors that have elements in the range. */
static inline bool next_overlap(const struct plan *plan, int64_t from, int64_t to,
                                struct overlap *overlap) {
  const struct vector *vector =
      overlap->vector == NULL ? vector_at(plan, from) : overlap->vector + 1;
  for (; vector < plan->vectors + plan->vector_count && vector->offset < to; vector++) {
    const int64_t first = vector_elements_before(vector, from);
    const int64_t count = vector_elements_before(vector, to) - first;
    if (count > 0) {
      *overlap = (struct overlap){vector, first, count,
                                  vector->offset + first * vector->kernel->size - from};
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

/* Whether loading must replace missing values, as the kernel does not skip them itself. */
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

static const uint8_t *source_at(const struct vector *vector, int64_t index) {
  return (const uint8_t *)vector->source + index * type_size(vector->source_type);
}

static void load_converted(const struct plan *plan, struct overlap overlap, uint8_t *out) {
  const struct kernel *kernel = overlap.vector->kernel;
  if (kernel->load == NULL && !drops_missing(plan, kernel)) {
    type_convert(out, kernel->input, source_at(overlap.vector, overlap.first),
                 overlap.vector->source_type, overlap.count);
    return;
  }
  complex_pair chunk[CHUNK];
  for (int64_t done = 0; done < overlap.count; done += CHUNK) {
    const int64_t count = min64(CHUNK, overlap.count - done);
    type_convert(chunk, kernel->input, source_at(overlap.vector, overlap.first + done),
                 overlap.vector->source_type, count);
    load_values(plan, kernel, out + done * kernel->size, chunk, count);
  }
}

void plan_load(const struct plan *plan, int64_t from, int64_t to, uint8_t *out) {
  for (struct overlap overlap = {0}; next_overlap(plan, from, to, &overlap);) {
    const struct vector *vector = overlap.vector;
    if (vector->source == NULL || plan->is_empty) {
      set_identity(vector->kernel, out + overlap.at, overlap.count);
    } else if (type_reads_as(vector->source_type, vector->kernel->input)) {
      load_values(plan, vector->kernel, out + overlap.at, source_at(vector, overlap.first),
                  overlap.count);
    } else {
      load_converted(plan, overlap, out + overlap.at);
    }
  }
}

const uint8_t *plan_view(const struct plan *plan, int64_t from, int64_t to, uint8_t *spare) {
  struct overlap overlap = {0};
  if (next_overlap(plan, from, to, &overlap)) {
    const struct vector *vector = overlap.vector;
    const struct kernel *kernel = vector->kernel;
    if (overlap.count * kernel->size == to - from && vector->source != NULL &&
        kernel->load == NULL && type_reads_as(vector->source_type, kernel->input) &&
        !drops_missing(plan, kernel)) {
      return source_at(vector, overlap.first);
    }
  }
  plan_load(plan, from, to, spare);
  return spare;
}

bool plan_combine(const struct plan *plan, int64_t from, int64_t to, uint8_t *out, const uint8_t *a,
                  const uint8_t *b) {
  bool overflowed = false;
  for (struct overlap overlap = {0}; next_overlap(plan, from, to, &overlap);) {
    const struct kernel *kernel = overlap.vector->kernel;
    overflowed |= kernel->combine(out + overlap.at, a + overlap.at, b + overlap.at,
                                  overlap.count * kernel->size);
  }
  return overflowed;
}

static void finish_converted(const struct vector *vector, uint8_t *out, const uint8_t *in,
                             int64_t total) {
  const struct kernel *kernel = vector->kernel;
  complex_pair chunk[CHUNK];
  for (int64_t done = 0; done < total; done += CHUNK) {
    const int64_t count = min64(CHUNK, total - done);
    kernel->finish(chunk, in + done * kernel->size, count, vector->contributors);
    type_convert(out + done * type_size(vector->result_type), vector->result_type, chunk,
                 kernel->output, count);
  }
}

void plan_finish(const struct plan *plan, int64_t from, int64_t to, const uint8_t *in) {
  for (struct overlap overlap = {0}; next_overlap(plan, from, to, &overlap);) {
    const struct vector *vector = overlap.vector;
    const struct kernel *kernel = vector->kernel;
    const int64_t first = max64(overlap.first, vector->keep_from);
    const int64_t count = min64(overlap.first + overlap.count, vector->keep_to) - first;
    if (count <= 0) {
      continue;
    }
    const uint8_t *accumulators = in + overlap.at + (first - overlap.first) * kernel->size;
    uint8_t *out =
        (uint8_t *)vector->result + (first - vector->keep_from) * type_size(vector->result_type);
    if (kernel->finish == NULL) {
      type_convert(out, vector->result_type, accumulators, kernel->output, count);
    } else if (kernel->output == vector->result_type) {
      kernel->finish(out, accumulators, count, vector->contributors);
    } else {
      finish_converted(vector, out, accumulators, count);
    }
  }
}
