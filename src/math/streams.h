/* Streams of the L'Ecuyer-CMRG generator. */
#ifndef TUTTI_STREAMS_H
#define TUTTI_STREAMS_H

#include <stdint.h>

/* Does what `count` calls of parallel::nextRNGStream() do, in log(count) steps. */
void streams_skip(uint32_t state[6], uint64_t count);

#endif
