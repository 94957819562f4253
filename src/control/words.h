/* Builds a sentence about ranks. What does not fit is left out. */
#ifndef TUTTI_WORDS_H
#define TUTTI_WORDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct words {
  char *text; /* starts empty */
  size_t room;
};

__attribute__((format(printf, 2, 3))) void words_add(const struct words *words, const char *format,
                                                     ...);

/* Adds "rank 1 (a), ranks 4-7 (b)" for the world ranks that are flagged, and counts them. */
int32_t words_add_ranks(const struct words *words, const uint8_t *is_listed, bool with_hosts);

#endif
