/* Numbering the rows' groups, and reducing within them. */
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "base/pages.h"
#include "bridge/collectives/operand.h"
#include "bridge/entry.h"
#include "math/plan.h"

/* A hash table from a row's group by the earlier keys, and its next key, to its group by both.
 * Groups count from 1. */
struct table {
  struct entry {
    uint64_t key;
    int32_t parent, group;
  } * entries;
  int32_t bits, groups;
};

static inline uint64_t slot_of(const struct table *table, uint64_t key, int32_t parent) {
  return hash_word((uint64_t)parent << 32, key) >> (64 - table->bits);
}

static inline struct entry *find(const struct table *table, uint64_t key, int32_t parent) {
  const uint64_t mask = (UINT64_C(1) << table->bits) - 1;
  uint64_t slot = slot_of(table, key, parent);
  while (table->entries[slot].group != 0 &&
         (table->entries[slot].key != key || table->entries[slot].parent != parent)) {
    slot = (slot + 1) & mask;
  }
  return &table->entries[slot];
}

/* Not on R's heap, where it would bring a garbage collection nearer. */
static void resize(struct table *table, int32_t bits) {
  const struct table old = *table;
  const size_t bytes = sizeof(struct entry) << bits;
  table->bits = bits;
  if ((table->entries = malloc(bytes)) == NULL) {
    free(old.entries);
    stop_no_memory("the groups of `by`");
  }
  pages_expect_writes(table->entries, (int64_t)bytes);
  memset(table->entries, 0, bytes);
  for (int64_t i = 0; old.entries != NULL && i < INT64_C(1) << old.bits; i++) {
    if (old.entries[i].group != 0) {
      *find(table, old.entries[i].key, old.entries[i].parent) = old.entries[i];
    }
  }
  free(old.entries);
}

/* Equal for keys that match(). Strings count by address, so the caller unifies their encodings. */
static inline uint64_t key_at(const void *keys, SEXPTYPE type, bool is_int64, int64_t row) {
  if (type == STRSXP) {
    return (uintptr_t)((const SEXP *)keys)[row];
  }
  if (type != REALSXP) {
    return (uint32_t)((const int32_t *)keys)[row];
  }
  const double x = ((const double *)keys)[row];
  if (is_int64 || (x != 0 && !isnan(x))) {
    return bits_of(x);
  }
  return x == 0 ? 0 : NA_F64_BITS + !is_na_f64(x);
}

static int32_t refine_by_hash(int32_t *groups, SEXP column, bool is_first) {
  const void *keys = DATAPTR_RO(column);
  const SEXPTYPE type = TYPEOF(column);
  const bool is_int64 = Rf_inherits(column, "integer64");
  const int64_t rows = XLENGTH(column);
  struct table table = {0};
  resize(&table, 10);
  for (int64_t row = 0; row < rows; row++) {
    const int64_t ahead = row + 16;
    if (table.bits > 14 && ahead < rows) {
      __builtin_prefetch(&table.entries[slot_of(&table, key_at(keys, type, is_int64, ahead),
                                                is_first ? 0 : groups[ahead])]);
    }
    const uint64_t key = key_at(keys, type, is_int64, row);
    const int32_t parent = is_first ? 0 : groups[row];
    struct entry *entry = find(&table, key, parent);
    if (entry->group == 0) {
      *entry = (struct entry){key, parent, ++table.groups};
    }
    groups[row] = entry->group;
    if (table.groups > INT64_C(1) << (table.bits - 1)) {
      resize(&table, table.bits + 2);
    }
  }
  free(table.entries);
  return table.groups;
}

/* Integers in a narrow range index a table directly. Returns -1 for others. */
static int32_t number_directly(int32_t *groups, const int32_t *keys, int64_t rows) {
  int32_t low = INT32_MAX;
  int32_t high = NA_I32;
#pragma omp simd reduction(min : low) reduction(max : high)
  for (int64_t row = 0; row < rows; row++) {
    const int32_t present = keys[row] == NA_I32 ? INT32_MAX : keys[row];
    low = present < low ? present : low;
    high = keys[row] > high ? keys[row] : high;
  }
  const int64_t range = max64((int64_t)high - low + 1, 0);
  if (range > min64(2 * rows, INT32_MAX - 1)) {
    return -1;
  }
  int32_t *numbers = (int32_t *)S_alloc(range + 1, sizeof(int32_t));
  int32_t count = 0;
  for (int64_t row = 0; row < rows; row++) {
    int32_t *number = &numbers[keys[row] == NA_I32 ? range : (int64_t)keys[row] - low];
    if (*number == 0) {
      *number = ++count;
    }
    groups[row] = *number;
  }
  return count;
}

/* For a list of key columns: each row's group, in order of appearance, and each group's first row.
 */
SEXP r_group_rows(SEXP columns) {
  SEXP first_column = VECTOR_ELT(columns, 0);
  const int64_t rows = XLENGTH(first_column);
  if (rows > INT32_MAX) {
    stop_bad_argument("A rank can have at most 2^31 - 1 rows.");
  }
  SEXP result = PROTECT(Rf_mkNamed(VECSXP, (const char *[]){"of_row", "first_row", ""}));
  int32_t *groups = INTEGER(SET_VECTOR_ELT(result, 0, new_vector(INTSXP, rows)));
  int32_t count = element_bytes(TYPEOF(first_column)) == sizeof(int32_t)
                      ? number_directly(groups, DATAPTR_RO(first_column), rows)
                      : -1;
  for (R_xlen_t i = count >= 0; i < XLENGTH(columns); i++) {
    count = refine_by_hash(groups, VECTOR_ELT(columns, i), i == 0);
  }
  int32_t *first_row = INTEGER(SET_VECTOR_ELT(result, 1, Rf_allocVector(INTSXP, count)));
  for (int64_t row = 0, found = 0; found < count; row++) {
    if (groups[row] > found) {
      first_row[found++] = (int32_t)row + 1;
    }
  }
  UNPROTECT(1);
  return result;
}

enum { CHUNK = 256 };

/* The usual case, with no call for each row. Carrying each rounding error makes it as accurate as
 * sum(). Returns NULL if a total is not finite, as it may only have left double's range on the way.
 */
static SEXP sum_groups(SEXP x, value_type type, const int32_t *groups, int64_t count, bool na_rm) {
  paired *totals = (paired *)S_alloc(count + 1, sizeof(paired));
  SEXP result = PROTECT(new_vector(REALSXP, count));
  double *missing = memset(REAL(result), 0, (size_t)count * sizeof(double));
  double chunk[CHUNK];
  for (int64_t done = 0, rows = XLENGTH(x); done < rows; done += CHUNK) {
    const int64_t filled = min64(CHUNK, rows - done);
    type_convert(chunk, TYPE_DOUBLE, (const uint8_t *)DATAPTR_RO(x) + done * type_size(type), type,
                 filled);
    for (int64_t i = 0; i < filled; i++) {
      const int32_t group = groups[done + i] - 1;
      if (!isnan(chunk[i])) {
        const paired sum = two_sum(totals[group].high, chunk[i]);
        totals[group] = (paired){sum.high, totals[group].low + sum.low};
      } else if (!na_rm && !is_na_f64(missing[group])) {
        missing[group] = chunk[i];
      }
    }
  }
  bool all_finite = true;
  for (int64_t group = 0; group < count; group++) {
    const double sum = totals[group].high + totals[group].low;
    all_finite &= isfinite(sum) != 0;
    missing[group] = isnan(missing[group]) ? missing[group] : sum;
  }
  UNPROTECT(1);
  return all_finite ? result : R_NilValue;
}

static uint8_t *accumulators(int64_t bytes) {
  return (uint8_t *)R_allocLD((size_t)bytes / sizeof(long double) + 1);
}

/* One bare value for each group. Sums of integers are doubles. Not for means or ranks of
 * extremes. */
SEXP r_reduce_groups(SEXP x, SEXP of_row, SEXP group_count, SEXP op, SEXP na_rm) {
  const struct reduction reduction = {op_of(NULL, op), Rf_asLogical(na_rm), .wide = true};
  const value_type type = operand_of(NULL, x, reduction.op).type;
  const int32_t *groups = INTEGER_RO(of_row);
  const int64_t count = Rf_asInteger(group_count);
  SEXP sums = reduction.op == OP_SUM && type <= TYPE_DOUBLE
                  ? sum_groups(x, type, groups, count, reduction.na_rm)
                  : R_NilValue;
  if (sums != R_NilValue) {
    return sums;
  }
  const struct kernel *kernel = kernel_for(reduction, type);
  const int64_t size = kernel->size;
  SEXP result = PROTECT(new_vector(storage_of(result_type(reduction.op, type)), count));
  struct vector in = {kernel, XLENGTH(x), DATAPTR_RO(x), .source_type = type};
  struct vector out = {kernel, count, .result = writable_bytes(result),
                       .result_type = result_type(reduction.op, type), .keep_to = count};
  const struct plan rows = {&in, 1, .na_rm = reduction.na_rm};
  const struct plan totals = {&out, .vector_count = 1};
  uint8_t *total = accumulators(count * size);
  uint8_t *spare = accumulators(CHUNK * size);
  plan_load(&totals, 0, count * size, total);
  for (int64_t done = 0; done < in.count; done += CHUNK) {
    const int64_t filled = min64(CHUNK, in.count - done);
    const uint8_t *chunk = plan_view(&rows, done * size, (done + filled) * size, spare);
    for (int64_t i = 0; i < filled; i++) {
      uint8_t *accumulator = total + (groups[done + i] - 1) * size;
      kernel->combine(accumulator, accumulator, chunk + i * size, size);
    }
  }
  type_lost_values();
  plan_finish(&totals, 0, count * size, total);
  warn_of_lost_sums();
  UNPROTECT(1);
  return result;
}
