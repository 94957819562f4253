#include "math/types.h"

#include <math.h>

#include "base/numbers.h"
#include "math/simd.h"

enum { CHUNK = 256 };

static _Thread_local bool lost_values;

void type_note_lost_value(void) { lost_values = true; }

bool type_lost_values(void) {
  const bool lost = lost_values;
  lost_values = false;
  return lost;
}

static int32_t double_to_integer(double x) {
  if (fabs(x) >= 0x1p31) {
    type_note_lost_value();
  }
  return fabs(x) < 0x1p31 ? (int32_t)x : NA_I32;
}

static double float_to_double(uint32_t bits) {
  float x = 0;
  memcpy(&x, &bits, sizeof x);
  return (bits & UINT32_C(0x7FBFFFFF)) == NA_F32_BITS ? NA_F64 : (double)x;
}

static uint32_t double_to_float(double x) {
  const float narrow = (float)x;
  uint32_t bits = 0;
  memcpy(&bits, &narrow, sizeof bits);
  return is_na_f64(x) ? NA_F32_BITS : bits;
}

#define EACH(to_type, from_type, expression)                                                       \
  _Pragma("omp simd") for (int64_t i = 0; i < count; i++) {                                        \
    const from_type x = ((const from_type *)in)[i];                                                \
    ((to_type *)out)[i] = (expression);                                                            \
  }

LOOP_BODY bool widen_integers_loop(void *out, const void *in, const void *unused, int64_t bytes) {
  const int64_t count = bytes / (int64_t)sizeof(int32_t);
  (void)unused;
  EACH(double, int32_t, pick(x == NA_I32, NA_F64, x))
  return false;
}

static elementwise widen_integers;
DISPATCHED(widen_integers)

/* NOLINTBEGIN(bugprone-branch-clone): the check does not look inside vectorised loops. */
static void to_double(void *out, const void *in, value_type from, int64_t count) {
  switch (from) {
  case TYPE_COMPLEX:
    EACH(double, complex_pair, x.re)
    break;
  case TYPE_INT64:
    EACH(double, int64_t, x == NA_I64 ? NA_F64 : (double)x)
    break;
  case TYPE_FLOAT:
    EACH(double, uint32_t, float_to_double(x))
    break;
  default:
    widen_integers(out, in, NULL, count * (int64_t)sizeof(int32_t));
  }
}

static void from_double(void *out, value_type to, const void *in, int64_t count) {
  switch (to) {
  case TYPE_LOGICAL:
    EACH(int32_t, double, isnan(x) ? NA_I32 : x != 0)
    break;
  case TYPE_COMPLEX:
    EACH(complex_pair, double, ((complex_pair){x, 0}))
    break;
  case TYPE_INT64:
    EACH(int64_t, double, fabs(x) < 0x1p63 ? (int64_t)x : NA_I64)
    break;
  case TYPE_FLOAT:
    EACH(uint32_t, double, double_to_float(x))
    break;
  default:
    for (int64_t i = 0; i < count; i++) {
      ((int32_t *)out)[i] = double_to_integer(((const double *)in)[i]);
    }
  }
}

/* NOLINTEND(bugprone-branch-clone) */

void type_convert(void *out, value_type to, const void *in, value_type from, int64_t count) {
  if (type_reads_as(from, to)) {
    memcpy(out, in, (size_t)(count * type_size(to)));
  } else if (to == TYPE_DOUBLE) {
    to_double(out, in, from, count);
  } else if (from == TYPE_DOUBLE) {
    from_double(out, to, in, count);
  } else {
    double chunk[CHUNK];
    for (int64_t done = 0; done < count; done += CHUNK) {
      const int64_t filled = min64(CHUNK, count - done);
      to_double(chunk, (const uint8_t *)in + done * type_size(from), from, filled);
      from_double((uint8_t *)out + done * type_size(to), to, chunk, filled);
    }
  }
}

bool type_is_missing(const void *values, value_type type, int64_t index) {
  switch (type) {
  case TYPE_LOGICAL:
  case TYPE_INTEGER:
    return ((const int32_t *)values)[index] == NA_I32;
  case TYPE_DOUBLE:
    return isnan(((const double *)values)[index]);
  case TYPE_COMPLEX: {
    const complex_pair z = ((const complex_pair *)values)[index];
    return isnan(z.re) || isnan(z.im);
  }
  case TYPE_INT64:
    return ((const int64_t *)values)[index] == NA_I64;
  default:
    return false;
  }
}
