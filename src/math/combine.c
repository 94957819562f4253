#include "math/combine.h"

#include <fenv.h>
#include <math.h>

#include "math/types.h"

/* Each rule below is free of branches, so that its loop is vectorised. */

/* `value` is an expression of the operands x and y. `check` is a statement that may use `result`
 * too, and makes `overflowed` negative. */
#define LOOP(name, type, flag_type, pragma, value, check)                                          \
  LOOP_BODY bool name##_loop(void *out, const void *a, const void *b, int64_t bytes) {             \
    const int64_t count = bytes / (int64_t)sizeof(type);                                           \
    flag_type overflowed = 0;                                                                      \
    _Pragma(pragma) for (int64_t i = 0; i < count; i++) {                                          \
      const type x = ((const type *)a)[i];                                                         \
      const type y = ((const type *)b)[i];                                                         \
      const type result = (value);                                                                 \
      check;                                                                                       \
      ((type *)out)[i] = result;                                                                   \
    }                                                                                              \
    return overflowed < 0;                                                                         \
  }                                                                                                \
  DISPATCHED(name)

#define RULE(name, type, value) LOOP(name, type, int32_t, "omp simd", value, (void)0)
#define CHECKED_RULE(name, type, value, overflow)                                                  \
  LOOP(name, type, type, "omp simd reduction(|:overflowed)", value, overflowed |= (overflow))

#define EITHER_IS(na) ((x == (na)) | (y == (na)))

#define NA_MASK(type, na) (-(type)(x == (na)) | -(type)(y == (na)))

/* NA is the lowest integer, so a sum that lands on it has overflowed too. */
#define INTEGER_RULES(suffix, type, unsigned_type, na)                                             \
  CHECKED_RULE(sum_##suffix, type,                                                                 \
               ((type)((unsigned_type)x + (unsigned_type)y) & ~NA_MASK(type, na)) |                \
                   ((na)&NA_MASK(type, na)),                                                       \
               (((x ^ result) & (y ^ result)) | -(type)(result == (na))) & ~NA_MASK(type, na))     \
  RULE(min_##suffix, type, x < y ? x : y)                                                          \
  RULE(max_##suffix, type, EITHER_IS(na) ? (na) : (x > y ? x : y))                                 \
  RULE(min_present_##suffix, type, ((x == (na)) | ((y < x) & (y != (na)))) ? y : x)                \
  RULE(max_present_##suffix, type, x > y ? x : y)

INTEGER_RULES(i32, int32_t, uint32_t, NA_I32)
INTEGER_RULES(i64, int64_t, uint64_t, NA_I64)

RULE(add_counts, int64_t, x + y)
RULE(all_i32, int32_t, ((x == 0) | (y == 0)) ? 0 : (EITHER_IS(NA_I32) ? NA_I32 : 1))
RULE(any_i32, int32_t, ((x | y) & INT32_MAX) != 0 ? 1 : (x | y))
RULE(and_i32, int32_t, EITHER_IS(NA_I32) ? NA_I32 : (x &y))
RULE(or_i32, int32_t, EITHER_IS(NA_I32) ? NA_I32 : (x | y))
RULE(xor_i32, int32_t, EITHER_IS(NA_I32) ? NA_I32 : (x ^ y))
RULE(and_u8, uint8_t, (x & y))
RULE(or_u8, uint8_t, (x | y))
RULE(xor_u8, uint8_t, (x ^ y))

/* Hardware keeps whichever NaN comes first; R's NA must win from either side. */
LOOP_BODY double na_wins(double x, double y, double result) {
  return pick((int)is_na_f64(x) | (int)is_na_f64(y), NA_F64, result);
}

RULE(min_f64, double, pick((y < x) | ((y != y) & !is_na_f64(x)), y, x))
RULE(max_f64, double, pick((y > x) | ((y != y) & !is_na_f64(x)), y, x))
RULE(min_present_f64, double, pick((y < x) | ((x != x) & ((y == y) | is_na_f64(y))), y, x))
RULE(max_present_f64, double, pick((y > x) | ((x != x) & ((y == y) | is_na_f64(y))), y, x))

LOOP_BODY complex_pair times(complex_pair x, complex_pair y) {
  const double any_na = na_wins(x.re, x.im, na_wins(y.re, y.im, 0));
  return (complex_pair){na_wins(any_na, 0, x.re * y.re - x.im * y.im),
                        na_wins(any_na, 0, x.re * y.im + x.im * y.re)};
}

/* Base R accumulates in long double, where a total can leave double's range and come back. The
 * sticky flags of the floating-point unit report that at no cost to the loop. */
static bool leaves_range(elementwise *loop, void *out, const void *a, const void *b,
                         int64_t bytes) {
  const int range = FE_OVERFLOW | FE_UNDERFLOW;
  if (fetestexcept(range)) {
    feclearexcept(range);
  }
  loop(out, a, b, bytes);
  return fetestexcept(range) != 0;
}

#define RANGE_CHECKED_RULE(name, type, value)                                                      \
  static __attribute__((noinline)) elementwise name##_unchecked;                                   \
  RULE(name##_unchecked, type, value)                                                              \
  bool name(void *out, const void *a, const void *b, int64_t bytes) {                              \
    return leaves_range(name##_unchecked, out, a, b, bytes);                                       \
  }

RANGE_CHECKED_RULE(sum_f64, double, na_wins(x, y, x + y))
RANGE_CHECKED_RULE(prod_f64, double, na_wins(x, y, (x * y)))
RANGE_CHECKED_RULE(prod_complex, complex_pair, times(x, y))

#define REPLACEMENT(name, type, value)                                                             \
  LOOP_BODY bool name##_loop(void *out, const void *a, const void *b, int64_t bytes) {             \
    const int64_t count = bytes / (int64_t)sizeof(type);                                           \
    const type y = *(const type *)b;                                                               \
    _Pragma("omp simd") for (int64_t i = 0; i < count; i++) {                                      \
      const type x = ((const type *)a)[i];                                                         \
      ((type *)out)[i] = (value);                                                                  \
    }                                                                                              \
    return false;                                                                                  \
  }                                                                                                \
  DISPATCHED(name)

REPLACEMENT(replace_missing_i32, int32_t, x == NA_I32 ? y : x)
REPLACEMENT(replace_missing_f64, double, pick(x != x, y, x))
