/* Elementwise loops, compiled for the baseline CPU and for AVX2 and chosen at run time. */
#ifndef TUTTI_SIMD_H
#define TUTTI_SIMD_H

#include <stdbool.h>
#include <stdint.h>

/* Computes out[i] from a[i] and b[i]; `out` may be `a`. True means that a result overflowed. */
typedef bool elementwise(void *out, const void *a, const void *b, int64_t bytes);

#define LOOP_BODY static inline __attribute__((always_inline))

/* Defines the elementwise function `name` from the LOOP_BODY function `name`_loop. */
#if defined(__x86_64__)
#define DISPATCHED(name)                                                                           \
  __attribute__((target("avx2"))) static bool name##_avx2(void *out, const void *a, const void *b, \
                                                          int64_t bytes) {                         \
    return name##_loop(out, a, b, bytes);                                                          \
  }                                                                                                \
  bool name(void *out, const void *a, const void *b, int64_t bytes) {                              \
    return __builtin_cpu_supports("avx2") ? name##_avx2(out, a, b, bytes)                          \
                                          : name##_loop(out, a, b, bytes);                         \
  }
#else
#define DISPATCHED(name)                                                                           \
  bool name(void *out, const void *a, const void *b, int64_t bytes) {                              \
    return name##_loop(out, a, b, bytes);                                                          \
  }
#endif

#endif
