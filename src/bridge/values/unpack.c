#include "bridge/values/unpack.h"

#include "base/numbers.h"

void require_sound(bool condition) {
  if (!condition) {
    stop_tutti("tutti_rank_error", "A message from another rank is damaged.");
  }
}

static const uint8_t *take(struct unpacker *unpacker, int64_t bytes) {
  require_sound(bytes >= 0 && bytes <= unpacker->end - unpacker->next);
  unpacker->next += bytes;
  return unpacker->next - bytes;
}

static void read_bytes(void *unpacker, void *out, int64_t bytes) {
  memcpy(out, take(unpacker, bytes), (size_t)bytes);
}

struct unpacker unpacker_begin(struct arena *arena, struct message *message) {
  struct unpacker unpacker = {arena,         message,
                              message->head, message->head + message->head_bytes,
                              R_NilValue,    .bulk_left = message->bulk_bytes};
  unpacker.unmarked = native_encoding() == CE_LATIN1 ? CE_UTF8 : CE_NATIVE;
  int64_t serialized_at = 0;
  memcpy(&serialized_at, take(&unpacker, sizeof serialized_at), sizeof serialized_at);
  if (serialized_at != 0) {
    require_sound(serialized_at >= (int64_t)sizeof serialized_at &&
                  serialized_at < message->head_bytes);
    struct unpacker rest = {.next = message->head + serialized_at, .end = unpacker.end};
    unpacker.end = rest.next;
    unpacker.serialized = arena_keep(arena, unserialize_from(read_bytes, &rest));
    require_sound(TYPEOF(unpacker.serialized) == VECSXP);
  }
  return unpacker;
}

uint64_t unpack_number(struct unpacker *unpacker) {
  uint64_t number = 0;
  for (int32_t shift = 0;; shift += 7) {
    const uint8_t byte = *take(unpacker, 1);
    require_sound(shift < 63);
    number |= (uint64_t)(byte & 0x7F) << shift;
    if (byte < 0x80) {
      return number;
    }
  }
}

static SEXP unpack_string(struct unpacker *unpacker, uint64_t code) {
  if (code == 0) {
    return NA_STRING;
  }
  const uint64_t length = (code / 2 - 1) / 4;
  require_sound(length <= INT32_MAX);
  const cetype_t encoding = (cetype_t)((code / 2 - 1) % 4);
  return Rf_mkCharLenCE((const char *)take(unpacker, (int64_t)length), (int)length,
                        encoding == CE_NATIVE ? unpacker->unmarked : encoding);
}

static void unpack_strings(struct unpacker *unpacker, SEXP x, struct placement placement) {
  const SEXP *strings = STRING_PTR_RO(x) + placement.first;
  int64_t position = 0;
  EACH_INDEX (i, placement) {
    const uint64_t code = unpack_number(unpacker);
    if (code % 2 == 0) {
      SET_STRING_ELT(x, i, unpack_string(unpacker, code));
    } else {
      const int64_t earlier = (int64_t)(code / 2);
      require_sound(earlier < position);
      SET_STRING_ELT(
          x, i,
          strings[earlier < placement.segment ? earlier
                                              : earlier / placement.segment * placement.stride +
                                                    earlier % placement.segment]);
    }
    position++;
  }
}

static void add_sink(struct unpacker *unpacker, struct span span) {
  unpacker->bulk_left -= span.bytes;
  require_sound(unpacker->bulk_left >= 0);
  if (span.bytes > 0) {
    *(struct span *)growing_extend(unpacker->arena, &unpacker->sinks, sizeof span) = span;
  }
}

static void unpack_bytes(struct unpacker *unpacker, SEXP x, struct placement placement) {
  const struct span span = placement_span(placement, writable_bytes(x), element_bytes(TYPEOF(x)));
  if (*take(unpacker, 1)) {
    static uint8_t padding[VIEW_ALIGNMENT];
    add_sink(unpacker, span);
    add_sink(unpacker, span_of(padding, unpacker->is_padded ? view_padding(span.bytes) : 0));
  } else {
    cursor_write(&(struct cursor){&span, 0}, take(unpacker, span.bytes), span.bytes);
  }
}

void unpack_elements(struct unpacker *unpacker, SEXP x, struct placement placement) {
  if (placement.count == 0) {
    return;
  }
  if (TYPEOF(x) == STRSXP) {
    unpack_strings(unpacker, x, placement);
  } else if (TYPEOF(x) == VECSXP) {
    unpacker->depth++;
    EACH_INDEX (i, placement) {
      SET_VECTOR_ELT(x, i, unpack_object(unpacker));
    }
    unpacker->depth--;
  } else {
    unpack_bytes(unpacker, x, placement);
  }
}

static void unpack_attributes(struct unpacker *unpacker, SEXP x, uint64_t count) {
  unpacker->depth++;
  for (uint64_t left = count; left > 0; left--) {
    SEXP name = Rf_installTrChar(PROTECT(unpack_string(unpacker, unpack_number(unpacker))));
    const int64_t sinks_before = unpacker->sinks.bytes;
    SEXP value = PROTECT(unpack_object(unpacker));
    /* R may store a copy of an attribute, and the bulk must still have somewhere to go. */
    if (unpacker->sinks.bytes > sinks_before) {
      arena_keep(unpacker->arena, value);
    }
    if (TYPEOF(x) == S4SXP && name != R_ClassSymbol) {
      R_do_slot_assign(x, name, value);
    } else {
      Rf_setAttrib(x, name, value);
    }
    UNPROTECT(2);
  }
  unpacker->depth--;
}

static SEXP unpack_vector(struct unpacker *unpacker, uint64_t type) {
  require_sound(type == STRSXP || type == VECSXP ||
                (type <= RAWSXP && element_bytes((SEXPTYPE)type) > 0));
  const uint64_t length = unpack_number(unpacker);
  require_sound(length <= (uint64_t)(unpacker->end - unpacker->next + unpacker->bulk_left));
  const int64_t bytes = (int64_t)length * element_bytes((SEXPTYPE)type);
  if (unpacker->mapping != NULL && bytes > 0 && *unpacker->next) {
    take(unpacker, 1);
    unpacker->bulk_left -= bytes + view_padding(bytes);
    return next_view(unpacker->mapping, (SEXPTYPE)type, (int64_t)length);
  }
  if (bytes > 0 && bytes <= KIB && unpacker->next < unpacker->end && *unpacker->next == false) {
    SEXP x = Rf_allocVector((SEXPTYPE)type, (int64_t)length);
    memcpy(writable_bytes(x), take(unpacker, 1 + bytes) + 1, (size_t)bytes);
    return x;
  }
  SEXP x = PROTECT(new_vector((SEXPTYPE)type, (int64_t)length));
  unpack_elements(unpacker, x, whole_vector((int64_t)length));
  UNPROTECT(1);
  return x;
}

SEXP unpack_object(struct unpacker *unpacker) {
  require_sound(unpacker->depth <= MOST_DEPTH);
  const uint64_t tag = unpack_number(unpacker);
  if (tag == NILSXP) {
    return R_NilValue;
  }
  if (tag == TAG_SERIALIZED) {
    require_sound(unpacker->serialized_used < Rf_xlength(unpacker->serialized));
    return VECTOR_ELT(unpacker->serialized, unpacker->serialized_used++);
  }
  SEXP x = tag == S4SXP ? Rf_allocS4Object() : unpack_vector(unpacker, tag);
  const uint64_t attributes = unpack_number(unpacker);
  if (attributes == 0) {
    return x;
  }
  unpack_attributes(unpacker, PROTECT(x), attributes);
  SEXP revived = revive_table(x);
  if (revived != x) {
    PROTECT(revived);
    arena_keep(unpacker->arena, x);
    UNPROTECT(1);
  }
  UNPROTECT(1);
  return revived;
}

void unpacker_end(struct unpacker *unpacker) {
  require_sound(unpacker->next == unpacker->end && unpacker->bulk_left == 0);
  unpacker->message->sink = (const struct span *)unpacker->sinks.data;
}

SEXP unpack_message(struct arena *arena, struct message *message) {
  struct unpacker unpacker = unpacker_begin(arena, message);
  SEXP x = unpack_object(&unpacker);
  unpacker_end(&unpacker);
  return x;
}

SEXP unpack_arrived(struct arena *arena, const struct delivery *delivery) {
  SEXP objects = arena_keep(arena, Rf_allocVector(VECSXP, delivery->count));
  for (int64_t i = 0; i < delivery->count; i++) {
    SET_VECTOR_ELT(objects, i, unpack_message(arena, &delivery->messages[i]));
    message_copy_bulk(&delivery->messages[i]);
  }
  return objects;
}
