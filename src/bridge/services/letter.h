/* An R object as chunks between a console and a rank: two sizes, the packed head, and the bulk. */
#ifndef TUTTI_BRIDGE_LETTER_H
#define TUTTI_BRIDGE_LETTER_H

#include "bridge/values/values.h"
#include "team/wire.h"

/* Sends nothing if the object cannot be packed. */
typedef void chunk_writer(void *to, chunk_kind kind, const void *data, int64_t bytes);
void letter_send(SEXP object, chunk_writer *write, void *to);

/* Takes and frees all chunks of one object, also if it cannot be unpacked. */
typedef struct chunk *chunk_reader(void *from);
SEXP letter_receive(chunk_reader *read, void *from);

/* The secrets that a string holds. */
struct secrets secrets_of(SEXP text);

#endif
