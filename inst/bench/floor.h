/* The floor: the least that a collective must do. It waits for all ranks, allocates the result,
 * and moves the bytes between cores through shared memory. It checks and combines nothing. */
#ifndef BENCH_FLOOR_H
#define BENCH_FLOOR_H

#define R_NO_REMAP
#include <Rinternals.h>
#include <stdint.h>

SEXP floor_start(void);
SEXP floor_pattern(SEXP name);
SEXP floor_call(SEXP x, SEXP pattern, SEXP root);

/* A barrier in two stages, which is the floor of a call between hosts that moves next to nothing.
 */
SEXP floor_across_hosts(void);

int32_t floor_pattern_named(const char *name);

/* Fills `result`, or a new vector if that is NULL in C's sense. */
SEXP floor_move(SEXP x, int32_t pattern_number, int32_t root, SEXP result);

/* The size of an element; 0 for a type that has no plain elements. */
int64_t element_bytes(SEXP x);

#endif
