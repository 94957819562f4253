/* Turns R objects into a head and a bulk. Vectors, lists and S4 objects are written as typed
 * buffers, long ones by reference as bulk. The rest is serialized in native format, all in one
 * list, so that environments stay shared. That list ends with the namespaces that have the methods
 * of the objects' classes, so that the receiver loads them.
 *
 *   head     = offset of the serialized list (8 bytes; 0 for none), then the caller's items
 *   object   = tag; for a vector, its length and elements; a count of attributes, and for each
 *              its name as a string and its value as an object
 *   elements = for numbers, a byte that says "bulk", or one that does not and then the data;
 *              for text, strings; for a list, objects
 *   string   = a number: 0 for NA, 2 i + 1 for a repeat of element i, or else
 *              2 (4 length + encoding + 1) followed by the bytes
 *
 * Numbers take 7 bits a byte, low bits first. The format never leaves the job. */
#ifndef TUTTI_PACK_H
#define TUTTI_PACK_H

#include "bridge/values/arena.h"
#include "bridge/values/view.h"
#include "core/delivery.h"

enum { TAG_SERIALIZED = 0xFF };

/* Which elements of a vector: `count` of them from `first`, in segments that start `stride` apart.
 */
struct placement {
  int64_t first, count, segment, stride;
};

static inline struct placement whole_vector(int64_t length) {
  return (struct placement){0, length, length, length};
}

struct span placement_span(struct placement placement, const void *data, int64_t element_size);

/* Steps through a placement's indices. */
#define EACH_INDEX(index, placement)                                                               \
  for (int64_t index = (placement).first, left_ = (placement).count, in_segment_ = 0; left_ > 0;   \
       left_--, index += ++in_segment_ < (placement).segment                                       \
                             ? 1                                                                   \
                             : (in_segment_ = 0, (placement).stride - (placement).segment + 1))

/* Which vectors are bulk. */
typedef enum {
  BULK_BY_ROOM,
  BULK_NONE,
  BULK_FOR_VIEWS, /* long vectors, each padded to VIEW_ALIGNMENT */
  BULK_OUTERMOST  /* all vectors that are in no list */
} bulk_rule;

struct packer {
  struct arena *arena;
  struct growing head, spans, serialized, classes;
  int64_t bulk_bytes;
  int64_t head_limit; /* vectors go in the head while it stays this short */
  bulk_rule bulk;
  bool is_deep;
  bool holds_pointer; /* known at the end */
  int32_t depth;
  cetype_t native; /* the mark for unmarked text, as the receiver may have another locale */
};

struct packer packer_begin(struct arena *arena, int64_t head_limit);
void pack_number(struct packer *packer, uint64_t number);
void pack_elements(struct packer *packer, SEXP x, struct placement placement);
void pack_object(struct packer *packer, SEXP x);

/* These pack an object that R does not have: a string, or a list without attributes whose
 * elements the caller packs in between. */
void pack_text(struct packer *packer, const char *text);
void pack_list_start(struct packer *packer, int64_t length);
void pack_list_end(struct packer *packer);

/* Some elements of a vector as an object of their own. `cut` gives each of its attributes. */
typedef SEXP attribute_cutter(SEXP name, SEXP value, void *context);
void pack_selection(struct packer *packer, SEXP x, struct placement placement,
                    attribute_cutter *cut, void *context);

struct message packer_end(struct packer *packer);

/* For a rank that unpacks its own message. A connection or the like does not survive
 * serialization, so if the message has one, this gives the objects to use as
 * `unpacker.serialized`. Otherwise it gives a null pointer. */
SEXP packer_originals(const struct packer *packer);

/* One object as a whole message. */
struct message pack_message(struct arena *arena, SEXP x, int64_t head_limit);

#endif
