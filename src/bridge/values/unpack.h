/* Rebuilds what pack.h describes. Long vectors come back unfilled, and listed as the part's sinks.
 */
#ifndef TUTTI_UNPACK_H
#define TUTTI_UNPACK_H

#include "bridge/values/pack.h"

struct unpacker {
  struct call *call;
  struct message *message;
  const uint8_t *next, *end;
  SEXP serialized;
  R_xlen_t serialized_used;
  struct growing sinks;
  int64_t bulk_left;
  int32_t depth;
  bool is_padded;    /* by BULK_FOR_VIEWS */
  SEXP mapping;      /* that holds the bulk, to make views of; or a null pointer */
  cetype_t unmarked; /* the mark for text without one, which is never Latin-1 */
};

/* Raises an error unless a condition on what was received holds. */
void require_sound(bool condition);

struct unpacker unpacker_begin(struct call *call, struct message *message);
uint64_t unpack_number(struct unpacker *unpacker);
void unpack_elements(struct unpacker *unpacker, SEXP x, struct placement placement);
SEXP unpack_object(struct unpacker *unpacker);
void unpacker_end(struct unpacker *unpacker);

/* One object from a whole part. */
SEXP unpack_message(struct call *call, struct message *message);

/* A list of every part's object, with its bulk, from sources that are in this process. */
SEXP unpack_arrived(struct call *call, const struct delivery *delivery);

/* Makes the heads outlast further rounds. */
void keep_heads(struct call *call, const struct delivery *delivery);

/* Runs `work`, which unpacks, and then has the bulk delivered to what it returns. */
SEXP receive_messages(struct call *call, struct delivery *delivery, status heads,
                      SEXP (*work)(void *), void *data);

/* Collective, after a first round. A list of every rank's `x`, whatever calls they are in. */
SEXP swap_objects(struct call *call, SEXP x);

#endif
