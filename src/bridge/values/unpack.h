/* Rebuilds what pack.h describes. Long vectors come back unfilled, as the message's sinks. */
#ifndef TUTTI_UNPACK_H
#define TUTTI_UNPACK_H

#include "bridge/values/pack.h"

struct unpacker {
  struct arena *arena;
  struct message *message;
  const uint8_t *next, *end;
  SEXP serialized;
  R_xlen_t serialized_used;
  struct growing sinks;
  int64_t bulk_left;
  int32_t depth;
  bool is_padded;    /* by BULK_FOR_VIEWS */
  SEXP mapping;      /* that holds the bulk, to make views of; or a null pointer */
  cetype_t unmarked; /* how to mark text that comes without a mark */
};

/* Raises an error unless a condition on what was received holds. */
void require_sound(bool condition);

struct unpacker unpacker_begin(struct arena *arena, struct message *message);
uint64_t unpack_number(struct unpacker *unpacker);
void unpack_elements(struct unpacker *unpacker, SEXP x, struct placement placement);
SEXP unpack_object(struct unpacker *unpacker);
void unpacker_end(struct unpacker *unpacker);

/* One object from a whole message. */
SEXP unpack_message(struct arena *arena, struct message *message);

/* A list of every message's object. Their bulk must already be in this process, as their
 * sources. */
SEXP unpack_arrived(struct arena *arena, const struct delivery *delivery);

#endif
