#include "protocol/digest.h"

void digest_add_record(struct digest *digest, struct record record, const void *carried) {
  uint8_t *end = digest->body + digest->bytes;
  memcpy(end, &record, sizeof record);
  if (record.carried > 0) {
    memcpy(end + sizeof record, carried, (size_t)record.carried);
  }
  digest->bytes += (uint32_t)record_size(record.carried);
}

const struct record *digest_next_record(const struct digest *digest,
                                        const struct record *previous) {
  const uint8_t *next =
      previous == NULL ? digest->body : (const uint8_t *)previous + record_size(previous->carried);
  return next < digest->body + digest->bytes ? (const struct record *)next : NULL;
}

void digest_copy(struct digest *out, const struct digest *in) {
  if (out != in) {
    /* The header last, as a reader may be polling its line. */
    memcpy(out->body, in->body, in->bytes);
    out->call = in->call;
    out->shape = in->shape;
    out->flags = in->flags;
    out->depth = in->depth;
    out->bytes = in->bytes;
  }
}

/* This rank's own DIGEST_DIFFERS is added too: such a rank may have no plan, and must not
 * combine the others' bodies. */
static uint32_t flags_against(const struct digest *digest, const struct digest *own) {
  return digest->flags | (own->flags & DIGEST_DIFFERS) |
         (digest->call != own->call ? DIGEST_CALLS_DIFFER : 0) |
         (digest->shape != own->shape ? DIGEST_SHAPES_DIFFER : 0);
}

/* The callers keep their records short enough to fit. */
static void merge_records(struct digest *out, const struct digest *a, const struct digest *b) {
  digest_copy(out, a);
  memcpy(out->body + out->bytes, b->body, b->bytes);
  out->bytes += b->bytes;
}

static bool has_remark(const struct digest *digest, const struct record *remark) {
  for (const struct record *record = digest_next_record(digest, NULL); record != NULL;
       record = digest_next_record(digest, record)) {
    if (record->rank == remark->rank &&
        (remark->rank == REMARK_REASON ||
         memcmp(record, remark, sizeof *record + (size_t)record->carried) == 0)) {
      return true;
    }
  }
  return false;
}

/* Keeps one reason, every distinct gap, and as many absent ranks as leave room for those. False if
 * a gap did not fit. */
static bool merge_absences(struct digest *out, const struct digest *a, const struct digest *b,
                           int64_t capacity) {
  bool has_all_gaps = true;
  if (a->flags & DIGEST_ABSENT) {
    digest_copy(out, a);
  } else {
    out->bytes = 0;
  }
  for (const struct record *record = b->flags & DIGEST_ABSENT ? digest_next_record(b, NULL) : NULL;
       record != NULL; record = digest_next_record(b, record)) {
    if (record->rank < 0 && has_remark(out, record)) {
      continue;
    }
    const int64_t room = record->rank == REMARK_GAP ? capacity : capacity * 3 / 4;
    if (out->bytes + record_size(record->carried) <= room) {
      digest_add_record(out, *record, record + 1);
    } else {
      has_all_gaps &= record->rank != REMARK_GAP;
    }
  }
  return has_all_gaps;
}

void digest_merge(struct digest *out, const struct digest *a, const struct digest *b,
                  const struct merger *merger) {
  uint32_t flags = flags_against(a, merger->own) | flags_against(b, merger->own);
  const uint16_t depth = a->depth > b->depth ? a->depth : b->depth;
  if (flags & DIGEST_ABSENT) {
    flags |= merge_absences(out, a, b, merger->capacity) ? 0 : DIGEST_OVERFLOW;
  } else if (flags & DIGEST_DIFFERS) {
    out->bytes = 0;
  } else if (flags & DIGEST_FOLDED) {
    out->bytes = a->bytes;
    if (plan_combine(merger->plan, 0, a->bytes, out->body, a->body, b->body)) {
      flags |= DIGEST_OVERFLOW;
    }
  } else {
    merge_records(out, a, b);
  }
  out->call = merger->own->call;
  out->shape = merger->own->shape;
  out->flags = (uint16_t)flags;
  out->depth = depth;
}
