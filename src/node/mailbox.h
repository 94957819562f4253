/* Each rank of a node has a ring in shared memory that any other may write chunks to. A sender
 * claims its place atomically, so one sender's chunks arrive in order. */
#ifndef TUTTI_MAILBOX_H
#define TUTTI_MAILBOX_H

#include <stdbool.h>

#include "node/writer.h"

struct label {
  uint64_t subject, step;
  int32_t sender;
  int32_t bytes; /* of this chunk */
  bool is_last;  /* of its message */
};

struct mailboxes {
  uint8_t *memory;
  int32_t rank;
  int64_t units; /* of a ring; a power of two */
  struct writer writer;
};

struct mailboxes mailboxes_for(int32_t rank, int32_t widest);
int64_t mailboxes_bytes(const struct mailboxes *boxes, int32_t size);

/* Sends one chunk of the `left` bytes, and completes its label. False if there is no room yet. */
bool mailbox_send(struct mailboxes *boxes, int32_t to, struct label *label, struct cursor *source,
                  int64_t left);

/* The oldest chunk, which lasts until it is discarded; NULL if there is none. */
const struct label *mailbox_peek(const struct mailboxes *boxes, const uint8_t **data);
void mailbox_discard(const struct mailboxes *boxes, const struct label *label);

#endif
