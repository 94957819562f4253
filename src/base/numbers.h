/* Integer helpers, hashing and the clock. */
#ifndef TUTTI_NUMBERS_H
#define TUTTI_NUMBERS_H

#include <stdint.h>
#include <string.h>
#include <time.h>

#define KIB INT64_C(1024)
#define MIB (KIB * KIB)
#define CACHE_LINE INT64_C(64)

static inline int64_t min64(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max64(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t clamp64(int64_t x, int64_t low, int64_t high) {
  return min64(max64(x, low), high);
}
static inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t round_up(int64_t a, int64_t unit) { return divide_up(a, unit) * unit; }
static inline int64_t round_down(int64_t a, int64_t unit) { return a / unit * unit; }

/* Where range `index` starts when `total` is cut evenly into `ranges`, the longer ones first. */
static inline int64_t even_start(int64_t total, int64_t ranges, int64_t index) {
  return index * (total / ranges) + min64(index, total % ranges);
}

/* Mixes a word into a hash. No bits are lost, so one word that differs always changes the hash. */
static inline uint64_t hash_word(uint64_t hash, uint64_t word) {
  const uint64_t mixed = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
  return (mixed ^ (mixed >> 32)) * UINT64_C(0xD6E8FEB86659FD93) + 1;
}

/* The slot of an address in a hash table of 2^bits slots. */
static inline uint64_t hash_address(const void *address, int32_t bits) {
  return ((uintptr_t)address * UINT64_C(0x9E3779B97F4A7C15)) >> (64 - bits);
}

static inline uint64_t hash_bytes(uint64_t hash, const void *data, int64_t bytes) {
  const uint8_t *next = data;
  uint64_t word = 0;
  hash = hash_word(hash, (uint64_t)bytes);
  for (; bytes >= 8; bytes -= 8, next += 8) {
    memcpy(&word, next, 8);
    hash = hash_word(hash, word);
  }
  for (word = 0; bytes > 0; bytes--) {
    word = word << 8 | *next++;
  }
  return hash_word(hash, word);
}

static inline uint64_t hash_text(uint64_t hash, const char *text) {
  return hash_bytes(hash, text, (int64_t)strlen(text));
}

static inline double clock_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#endif
