#include "base/digest.h"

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
    out->bytes = in->bytes;
  }
}

static uint32_t flags_against(const struct digest *digest, const struct digest *own) {
  return digest->flags | (digest->call != own->call ? DIGEST_CALLS_DIFFER : 0) |
         (digest->shape != own->shape ? DIGEST_SHAPES_DIFFER : 0);
}

/* Once any rank is absent, only absent ranks' records count. Records that do not fit are lost,
 * so a caller that needs them all must keep them short enough. */
static void merge_records(struct digest *out, const struct digest *a, const struct digest *b,
                          bool absent_only, int64_t capacity) {
  if (!absent_only || (a->flags & DIGEST_ABSENT)) {
    digest_copy(out, a);
  } else {
    out->bytes = 0;
  }
  const struct record *record = digest_next_record(b, NULL);
  while ((!absent_only || (b->flags & DIGEST_ABSENT)) && record != NULL &&
         out->bytes + record_size(record->carried) <= capacity) {
    digest_add_record(out, *record, record + 1);
    record = digest_next_record(b, record);
  }
}

void digest_merge(struct digest *out, const struct digest *a, const struct digest *b,
                  const struct merger *merger) {
  uint32_t flags = flags_against(a, merger->own) | flags_against(b, merger->own);
  if (flags & DIGEST_ABSENT) {
    merge_records(out, a, b, true, merger->capacity);
  } else if (flags & (DIGEST_CALLS_DIFFER | DIGEST_SHAPES_DIFFER)) {
    out->bytes = 0;
  } else if (flags & DIGEST_FOLDED) {
    out->bytes = a->bytes;
    if (plan_combine(merger->plan, 0, a->bytes, out->body, a->body, b->body)) {
      flags |= DIGEST_OVERFLOW;
    }
  } else {
    merge_records(out, a, b, false, merger->capacity);
  }
  out->call = merger->own->call;
  out->shape = merger->own->shape;
  out->flags = flags;
}
