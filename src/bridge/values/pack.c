#include "bridge/values/pack.h"

#include "base/numbers.h"
#include "bridge/values/kind.h"

enum { LONGEST_NUMBER = 10, ALWAYS_IN_HEAD = 256, SHORTEST_VIEW = 32768 };

struct span placement_span(struct placement placement, const void *data, int64_t element_size) {
  const bool contiguous = placement.segment == placement.stride;
  return (struct span){(uint8_t *)data + placement.first * element_size,
                       placement.count * element_size,
                       (contiguous ? placement.count : placement.segment) * element_size,
                       placement.stride * element_size};
}

static uint8_t *extend_head(struct packer *packer, int64_t bytes) {
  return growing_extend(packer->arena, &packer->head, bytes);
}

struct packer packer_begin(struct arena *arena, int64_t head_limit) {
  struct packer packer = {arena, .head_limit = head_limit, .native = native_encoding()};
  memset(extend_head(&packer, sizeof(int64_t)), 0, sizeof(int64_t));
  return packer;
}

void pack_number(struct packer *packer, uint64_t number) {
  uint8_t *out = extend_head(packer, LONGEST_NUMBER);
  for (; number >= 0x80; number >>= 7) {
    *out++ = (uint8_t)(number | 0x80);
  }
  *out++ = (uint8_t)number;
  packer->head.bytes = out - packer->head.data;
}

static void pack_characters(struct packer *packer, const char *text, int64_t length,
                            cetype_t encoding) {
  pack_number(packer, 2 * (4 * (uint64_t)length + encoding + 1));
  memcpy(extend_head(packer, length), text, (size_t)length);
}

static void pack_string(struct packer *packer, SEXP string) {
  if (string == NA_STRING) {
    pack_number(packer, 0);
  } else {
    const cetype_t encoding = Rf_getCharCE(string);
    pack_characters(packer, CHAR(string), LENGTH(string),
                    encoding == CE_NATIVE ? packer->native : encoding);
  }
}

void pack_text(struct packer *packer, const char *text) {
  memcpy(extend_head(packer, 2), (const uint8_t[]){STRSXP, 1}, 2);
  pack_characters(packer, text, (int64_t)strlen(text), CE_NATIVE);
  *extend_head(packer, 1) = 0;
}

void pack_list_start(struct packer *packer, int64_t length) {
  pack_number(packer, VECSXP);
  pack_number(packer, (uint64_t)length);
}

void pack_list_end(struct packer *packer) { pack_number(packer, 0); }

/* R keeps one copy of each string, so a table of addresses finds most repeats. A repeat spares the
 * receiver a search of R's string cache. */
static void pack_strings(struct packer *packer, SEXP x, struct placement placement) {
  struct seen {
    SEXP string;
    int64_t position;
  };
  const SEXP *strings = STRING_PTR_RO(x);
  const int32_t bits = (int32_t)min64(64 - __builtin_clzll((uint64_t)placement.count + 1), 14);
  const int64_t table_bytes = (int64_t)sizeof(struct seen) << bits;
  struct seen *table = memset(arena_memory(packer->arena, table_bytes), 0, (size_t)table_bytes);
  const int64_t length = XLENGTH(x);
  int64_t position = 0;
  EACH_INDEX (i, placement) {
    prefetch_string(strings, i, length);
    struct seen *seen = &table[hash_address(strings[i], bits)];
    if (seen->string == strings[i]) {
      pack_number(packer, 2 * (uint64_t)seen->position + 1);
    } else {
      *seen = (struct seen){strings[i], position};
      pack_string(packer, strings[i]);
    }
    position++;
  }
}

static void add_bulk(struct packer *packer, struct span span) {
  if (span.bytes > 0) {
    *(struct span *)growing_extend(packer->arena, &packer->spans, sizeof span) = span;
    packer->bulk_bytes += span.bytes;
  }
}

static bool goes_in_bulk(const struct packer *packer, int64_t bytes) {
  const int64_t room = packer->head_limit - packer->head.bytes - INT64_C(2) * LONGEST_NUMBER;
  switch (packer->bulk) {
  case BULK_BY_ROOM:
    return bytes > max64(room, ALWAYS_IN_HEAD);
  case BULK_FOR_VIEWS:
    return bytes >= SHORTEST_VIEW;
  default:
    return packer->bulk == BULK_OUTERMOST && packer->depth == 0;
  }
}

static void pack_bytes(struct packer *packer, SEXP x, struct placement placement) {
  const struct span span = placement_span(placement, DATAPTR_RO(x), element_bytes(TYPEOF(x)));
  const bool is_bulk = goes_in_bulk(packer, span.bytes);
  uint8_t *out = extend_head(packer, 1 + (is_bulk ? 0 : span.bytes));
  *out = is_bulk;
  if (is_bulk) {
    static const uint8_t padding[VIEW_ALIGNMENT];
    add_bulk(packer, span);
    add_bulk(packer,
             span_of(padding, packer->bulk == BULK_FOR_VIEWS ? view_padding(span.bytes) : 0));
  } else {
    cursor_read(&(struct cursor){&span, 0}, out + 1, span.bytes);
  }
}

void pack_elements(struct packer *packer, SEXP x, struct placement placement) {
  if (placement.count == 0) {
    return;
  }
  if (TYPEOF(x) == STRSXP) {
    pack_strings(packer, x, placement);
  } else if (TYPEOF(x) == VECSXP) {
    packer->depth++;
    EACH_INDEX (i, placement) {
      pack_object(packer, VECTOR_ELT(x, i));
    }
    packer->depth--;
  } else {
    pack_bytes(packer, x, placement);
  }
}

static SEXP count_attribute(SEXP name, SEXP value, void *count) {
  (void)name, (void)value;
  ++*(uint64_t *)count;
  return NULL;
}

struct attribute_packer {
  struct packer *packer;
  attribute_cutter *cut; /* or NULL */
  void *context;
};

static SEXP pack_attribute(SEXP name, SEXP value, void *data) {
  const struct attribute_packer *attributes = data;
  struct packer *packer = attributes->packer;
  const bulk_rule rule = packer->bulk;
  if (attributes->cut != NULL) {
    value = arena_keep(packer->arena, attributes->cut(name, value, attributes->context));
  }
  /* R reads these as they are set, which is before any bulk has arrived. */
  packer->bulk =
      name == R_DimSymbol || name == R_RowNamesSymbol || name == R_TspSymbol ? BULK_NONE : rule;
  pack_string(packer, PRINTNAME(name));
  packer->depth++;
  pack_object(packer, value);
  packer->depth--;
  packer->bulk = rule;
  return NULL;
}

static void note_class(struct packer *packer, SEXP x) {
  SEXP classes = Rf_getAttrib(x, R_ClassSymbol);
  const SEXP *noted = (const SEXP *)packer->classes.data;
  for (int64_t i = 0; i < packer->classes.bytes / (int64_t)sizeof x; i++) {
    if (STRING_ELT(noted[i], 0) == STRING_ELT(classes, 0)) {
      return;
    }
  }
  if (may_need_package(x)) {
    *(SEXP *)growing_extend(packer->arena, &packer->classes, sizeof x) = classes;
  }
}

static void pack_attributes(SEXP x, struct attribute_packer attributes) {
  struct packer *packer = attributes.packer;
  uint64_t count = 0;
  R_mapAttrib(x, count_attribute, &count);
  pack_number(packer, count);
  if (Rf_isObject(x)) {
    note_class(packer, x);
  }
  if (count > 0) {
    const bulk_rule rule = packer->bulk;
    /* Reviving a data.table copies its attributes. */
    packer->bulk = Rf_inherits(x, "data.table") ? BULK_NONE : rule;
    R_mapAttrib(x, pack_attribute, &attributes);
    packer->bulk = rule;
  }
}

void pack_selection(struct packer *packer, SEXP x, struct placement placement,
                    attribute_cutter *cut, void *context) {
  pack_number(packer, TYPEOF(x));
  pack_number(packer, (uint64_t)placement.count);
  pack_elements(packer, x, placement);
  pack_attributes(x, (struct attribute_packer){packer, cut, context});
}

static bool has_typed_form(SEXP x) {
  const SEXPTYPE type = TYPEOF(x);
  if (type == S4SXP || Rf_isS4(x)) {
    return type == S4SXP && Rf_isS4(x);
  }
  /* An ALTREP that has not been expanded, such as 1:n, is far smaller serialized. */
  return type == VECSXP || ((type == STRSXP || element_bytes(type) > 0) &&
                            (!ALTREP(x) || XLENGTH(x) <= 64 || DATAPTR_OR_NULL(x) != NULL));
}

/* A shortcut that writes the same bytes as the general steps. A long list is mostly short
 * vectors without attributes. */
static bool pack_if_short(struct packer *packer, SEXP x) {
  const SEXPTYPE type = TYPEOF(x);
  const int64_t length = element_bytes(type) > 0 && packer->depth > 0 ? XLENGTH(x) : 0;
  const int64_t bytes = length * element_bytes(type);
  if (length == 0 || length >= 0x80 || bytes > ALWAYS_IN_HEAD || ALTREP(x) || ANY_ATTRIB(x) ||
      Rf_isS4(x)) {
    return false;
  }
  uint8_t *out = extend_head(packer, bytes + 4);
  memcpy(out, (const uint8_t[]){(uint8_t)type, (uint8_t)length, false}, 3);
  memcpy(out + 3, DATAPTR_RO(x), (size_t)bytes);
  out[3 + bytes] = 0;
  return true;
}

void pack_object(struct packer *packer, SEXP x) {
  if (x == R_NilValue) {
    pack_number(packer, NILSXP);
    return;
  }
  if (packer->depth < MOST_DEPTH && pack_if_short(packer, x)) {
    return;
  }
  packer->is_deep |= packer->depth >= MOST_DEPTH;
  if (!has_typed_form(x) || packer->depth >= MOST_DEPTH) {
    if (Rf_isObject(x)) {
      note_class(packer, x);
    }
    pack_number(packer, TAG_SERIALIZED);
    *(SEXP *)growing_extend(packer->arena, &packer->serialized, sizeof x) = x;
    return;
  }
  if (TYPEOF(x) == S4SXP) {
    pack_number(packer, S4SXP);
    pack_attributes(x, (struct attribute_packer){.packer = packer});
  } else {
    pack_selection(packer, x, whole_vector(XLENGTH(x)), NULL, NULL);
  }
}

static void append_to_head(void *packer, const void *data, int64_t bytes) {
  memcpy(extend_head(packer, bytes), data, (size_t)bytes);
}

static SEXP list_of(const struct growing *values) {
  SEXP list = Rf_allocVector(VECSXP, values->bytes / (int64_t)sizeof(SEXP));
  for (R_xlen_t i = 0; i < XLENGTH(list); i++) {
    SET_VECTOR_ELT(list, i, ((SEXP *)values->data)[i]);
  }
  return list;
}

SEXP packer_originals(const struct packer *packer) {
  return packer->holds_pointer ? arena_keep(packer->arena, list_of(&packer->serialized)) : NULL;
}

/* R loads a namespace when it unserializes one. */
static void add_namespaces(struct packer *packer) {
  SEXP namespaces = CALL_R("namespaces_of", PROTECT(list_of(&packer->classes)));
  if (Rf_xlength(namespaces) > 0) {
    arena_keep(packer->arena, namespaces);
    *(SEXP *)growing_extend(packer->arena, &packer->serialized, sizeof namespaces) = namespaces;
  }
  UNPROTECT(1);
}

static void serialize_rest(struct packer *packer) {
  SEXP rest = PROTECT(list_of(&packer->serialized));
  if (packer->is_deep) {
    CALL_R("check_nesting", rest);
  }
  memcpy(packer->head.data, &packer->head.bytes, sizeof(int64_t));
  packer->holds_pointer = serialize_to(rest, append_to_head, packer);
  UNPROTECT(1);
}

struct message packer_end(struct packer *packer) {
  if (packer->classes.bytes > 0) {
    add_namespaces(packer);
  }
  if (packer->serialized.bytes > 0) {
    serialize_rest(packer);
  }
  return (struct message){packer->head.data, packer->head.bytes, packer->bulk_bytes,
                          (const struct span *)packer->spans.data, NULL};
}

struct message pack_message(struct arena *arena, SEXP x, int64_t head_limit) {
  struct packer packer = packer_begin(arena, head_limit);
  pack_object(&packer, x);
  return packer_end(&packer);
}
