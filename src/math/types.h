/* Element types, their missing values, and conversions between them. */
#ifndef TUTTI_TYPES_H
#define TUTTI_TYPES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef enum {
  TYPE_LOGICAL,
  TYPE_INTEGER,
  TYPE_DOUBLE,
  TYPE_COMPLEX,
  TYPE_RAW,
  TYPE_INT64,
  TYPE_FLOAT,
  TYPE_COUNT
} value_type;

typedef struct {
  double re, im;
} complex_pair;

#define NA_I32 INT32_MIN
#define NA_I64 INT64_MIN
#define NA_F32_BITS UINT32_C(0x7F8007A2)
#define NA_F64_BITS UINT64_C(0x7FF00000000007A2)

static inline uint64_t bits_of(double x) {
  uint64_t bits = 0;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

static inline double double_of(uint64_t bits) {
  double x = 0;
  memcpy(&x, &bits, sizeof x);
  return x;
}

#define NA_F64 double_of(NA_F64_BITS)

/* `condition ? yes : no` without a branch. A compiler will not vectorise ?: on doubles, as an
 * operand could trap. */
static inline double pick(bool condition, double yes, double no) {
  const uint64_t mask = -(uint64_t)condition;
  return double_of((bits_of(yes) & mask) | (bits_of(no) & ~mask));
}

/* Knuth's two-sum: `high` is the rounded sum, and `low` its error. */
typedef struct {
  double high, low;
} paired;

static inline __attribute__((always_inline)) paired two_sum(double x, double y) {
  const double sum = x + y;
  const double added = sum - x;
  return (paired){sum, (x - (sum - added)) + (y - added)};
}

/* R's NA is any NaN whose low word is 1954: arithmetic may set the sign and quiet bits. */
static inline bool is_na_f64(double x) {
  return (bits_of(x) & UINT64_C(0x7FF00000FFFFFFFF)) == NA_F64_BITS;
}

static inline int64_t type_size(value_type type) {
  static const int8_t sizes[TYPE_COUNT] = {4, 4, 8, 16, 1, 8, 4};
  return sizes[type];
}

/* Whether values of one type can be read as the other as they stand. */
static inline bool type_reads_as(value_type from, value_type to) {
  return from == to || (from == TYPE_LOGICAL && to == TYPE_INTEGER);
}

/* Converts as R's coercions do: NA stays NA, and what does not fit becomes NA. Not for raw. */
void type_convert(void *out, value_type to, const void *in, value_type from, int64_t count);

/* Whether this thread has turned a value that did not fit into NA, since it last asked. */
bool type_lost_values(void);
void type_note_lost_value(void);

/* Whether element `index` is one that na.rm removes. */
bool type_is_missing(const void *values, value_type type, int64_t index);

#endif
