/* A digest sums up what some ranks brought to a call. Merging everyone's gives the verdict. */
#ifndef TUTTI_DIGEST_H
#define TUTTI_DIGEST_H

#include <stdalign.h>
#include <stdatomic.h>

#include "math/plan.h"

/* Merging ORs these. */
enum {
  DIGEST_PRESENT = 1 << 0,       /* a rank is making the call */
  DIGEST_LEFT = 1 << 1,          /* a rank's script has ended */
  DIGEST_FAILED = 1 << 2,        /* a rank has left the call */
  DIGEST_CALLS_DIFFER = 1 << 3,  /* also set by a rank that refuses the call */
  DIGEST_SHAPES_DIFFER = 1 << 4, /* also set by a rank whose data needs a closer look */
  DIGEST_FOLDED = 1 << 5,        /* the body is accumulators; otherwise it is records */
  DIGEST_OVERFLOW = 1 << 6,
  DIGEST_RAISED = 1 << 7,    /* the answer to a yes-or-no question of the caller's */
  DIGEST_CONTINUES = 1 << 8, /* the call needs every rank again after this round */
  DIGEST_DEADLOCK = 1 << 9,  /* why a rank has failed */
  DIGEST_ENCLOSES = 1 << 10, /* a rank has started other requests in this one's arguments */
  DIGEST_ABSENT = DIGEST_LEFT | DIGEST_FAILED,
  DIGEST_DIFFERS = DIGEST_CALLS_DIFFER | DIGEST_SHAPES_DIFFER
};

struct digest {
  _Atomic uint64_t round; /* the flag that publishes a digest in shared memory */
  uint64_t call;          /* a hash of the function and its options */
  uint64_t shape;         /* a hash of what must conform in the data */
  uint16_t flags;
  uint16_t depth; /* how many calls enclose an absence or a request; merging takes the most */
  uint32_t bytes; /* of the body */
  alignas(16) uint8_t body[];
};

static inline int64_t digest_bytes(const struct digest *digest) {
  return (int64_t)sizeof *digest + digest->bytes;
}

/* What one rank says in a body of records. */
struct record {
  int32_t rank;    /* or the index of a message; or a REMARK_, in a verdict of absence */
  int32_t carried; /* bytes that follow the record, before padding */
  int64_t head_bytes, bulk_bytes;
};

/* See cause.h. */
enum { REMARK_REASON = -1, REMARK_GAP = -2 };

static inline int64_t record_size(int64_t carried) {
  return (int64_t)sizeof(struct record) + ((carried + 7) & -8);
}

/* What the merging rank itself brought: its plan is valid only for digests that match it. */
struct merger {
  const struct digest *own;
  const struct plan *plan;
  int64_t capacity; /* of a body */
};

void digest_add_record(struct digest *digest, struct record record, const void *carried);

/* The record after `previous`, or the first for NULL; NULL at the end. */
const struct record *digest_next_record(const struct digest *digest, const struct record *previous);

void digest_copy(struct digest *out, const struct digest *in);

/* `a` stands for lower ranks than `b`. `out` may be `a`. */
void digest_merge(struct digest *out, const struct digest *a, const struct digest *b,
                  const struct merger *merger);

#endif
