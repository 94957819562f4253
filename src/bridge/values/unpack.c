#include "bridge/values/unpack.h"

#include "base/numbers.h"
#include "bridge/frame/jump.h"

void require_sound(bool condition) {
  if (!condition) {
    Rf_error("A message from another rank is damaged.");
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

struct unpacker unpacker_begin(struct call *call, struct message *message) {
  struct unpacker unpacker = {call,          message,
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
    unpacker.serialized = call_keep(call, unserialize_from(read_bytes, &rest));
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
    *(struct span *)growing_extend(unpacker->call, &unpacker->sinks, sizeof span) = span;
  }
}

static void unpack_bytes(struct unpacker *unpacker, SEXP x, struct placement placement) {
  const struct span span = placement_span(placement, writable_bytes(x), element_bytes(TYPEOF(x)));
  if (*take(unpacker, 1)) {
    static uint8_t padding[VIEW_ALIGNMENT];
    add_sink(unpacker, span);
    add_sink(unpacker,
             span_of(padding, unpacker->is_padded ? -span.bytes & (VIEW_ALIGNMENT - 1) : 0));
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
      call_keep(unpacker->call, value);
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
    unpacker->bulk_left -= round_up(bytes, VIEW_ALIGNMENT);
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
    call_keep(unpacker->call, x);
    UNPROTECT(1);
  }
  UNPROTECT(1);
  return revived;
}

void unpacker_end(struct unpacker *unpacker) {
  require_sound(unpacker->next == unpacker->end && unpacker->bulk_left == 0);
  unpacker->message->sink = (const struct span *)unpacker->sinks.data;
}

SEXP unpack_message(struct call *call, struct message *message) {
  struct unpacker unpacker = unpacker_begin(call, message);
  SEXP x = unpack_object(&unpacker);
  unpacker_end(&unpacker);
  return x;
}

void keep_heads(struct call *call, const struct delivery *delivery) {
  for (struct message *message = delivery->messages; message < delivery->messages + delivery->count;
       message++) {
    message->head =
        memcpy(call_memory(call, message->head_bytes), message->head, (size_t)message->head_bytes);
  }
  delivery_drop_heads(delivery);
}

static SEXP raise_no_memory(void *unused) {
  (void)unused;
  check_status(NULL, STATUS_NO_MEMORY);
  return R_NilValue;
}

struct unpacking {
  struct call *call;
  struct delivery *unfinished;
  SEXP (*work)(void *);
  void *data;
};

static void drop_bulk_if_unfinished(void *data) {
  const struct unpacking *unpacking = data;
  if (unpacking->unfinished != NULL) {
    const poll_mode before = polling;
    polling = POLL_NEVER;
    unpacking->call->frame.is_done = delivery_drop_bulk(unpacking->unfinished) == STATUS_OK;
    polling = before;
  }
}

static SEXP run_unpacking(void *data) {
  struct unpacking *unpacking = data;
  SEXP result = unpacking->work(unpacking->data);
  unpacking->unfinished = NULL;
  return result;
}

/* Where there is no vote, the others go on to the transfer however this rank's work ends. */
SEXP receive_messages(struct call *call, struct delivery *delivery, status heads,
                      SEXP (*work)(void *), void *data) {
  struct unpacking unpacking = {call, delivery, heads == STATUS_NO_MEMORY ? raise_no_memory : work,
                                data};
  check_status(call, heads == STATUS_NO_MEMORY ? STATUS_OK : heads);
  SEXP result = NULL;
  if (delivery->votes) {
    result = call_prepare(call, unpacking.work, data);
  } else if (delivery->continues) {
    result = R_ExecWithCleanup(run_unpacking, &unpacking, drop_bulk_if_unfinished, &unpacking);
  } else {
    call_done(call);
    result = unpacking.work(data);
  }
  PROTECT(result);
  check_status(call, delivery_bulk(delivery));
  call_done(call);
  UNPROTECT(1);
  return result;
}

SEXP unpack_arrived(struct call *call, const struct delivery *delivery) {
  SEXP objects = call_keep(call, Rf_allocVector(VECSXP, delivery->count));
  for (int64_t i = 0; i < delivery->count; i++) {
    SET_VECTOR_ELT(objects, i, unpack_message(call, &delivery->messages[i]));
    message_copy_bulk(&delivery->messages[i]);
  }
  return objects;
}

SEXP swap_objects(struct call *call, SEXP x) {
  struct delivery delivery;
  struct packer packer = packer_begin(call, 0);
  packer.bulk = BULK_NONE;
  pack_object(&packer, x);
  const struct message own = packer_end(&packer);
  check_status(NULL, delivery_begin(&delivery, call->comm, EVERYONE, EVERYONE));
  *delivery_own_messages(&delivery) = own;
  call_intent(call);
  const status heads = delivery_heads(&delivery, (struct intent){0});
  check_status(heads == STATUS_CALLS_DIFFER ? NULL : call, heads);
  return unpack_arrived(call, &delivery);
}
