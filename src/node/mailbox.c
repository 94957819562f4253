#include "node/mailbox.h"

#include <stdalign.h>
#include <stdatomic.h>

#include "base/numbers.h"

enum { UNIT = 512, CHUNKS_IN_FLIGHT = 8 };

/* Headers are kept apart from the data, as old data could look like a header. */
struct header {
  alignas(CACHE_LINE) _Atomic int64_t posted; /* one past the chunk's first unit; publishes it */
  struct label label;
};

/* Positions count units from the start of the job. */
struct mailbox {
  alignas(2 * CACHE_LINE) _Atomic int64_t claimed;
  _Atomic int64_t known_freed; /* spares most senders a look at the reader's line */
  alignas(2 * CACHE_LINE) _Atomic int64_t freed;
  alignas(2 * CACHE_LINE) struct header headers[]; /* one for each unit, and then the units */
};

struct mailboxes mailboxes_for(int32_t rank, int32_t widest) {
  int64_t bytes = 256 * KIB;
  while (bytes > 32 * KIB && bytes * widest > 4 * MIB) {
    bytes /= 2;
  }
  return (struct mailboxes){.rank = rank, .units = bytes / UNIT};
}

int64_t mailboxes_bytes(const struct mailboxes *boxes, int32_t size) {
  return size * ((int64_t)sizeof(struct mailbox) + boxes->units * (CACHE_LINE + UNIT));
}

static struct mailbox *mailbox_of(const struct mailboxes *boxes, int32_t rank) {
  return (struct mailbox *)(boxes->memory + mailboxes_bytes(boxes, rank));
}

static uint8_t *data_at(const struct mailboxes *boxes, struct mailbox *box, int64_t place) {
  return (uint8_t *)(box->headers + boxes->units) + place * UNIT;
}

static int64_t units_for(int64_t bytes) { return max64(divide_up(bytes, UNIT), 1); }

static bool is_free(struct mailbox *box, int64_t position) {
  if (atomic_load_explicit(&box->known_freed, memory_order_acquire) >= position) {
    return true;
  }
  const int64_t freed = atomic_load_explicit(&box->freed, memory_order_acquire);
  atomic_store_explicit(&box->known_freed, freed, memory_order_release);
  return freed >= position;
}

bool mailbox_send(struct mailboxes *boxes, int32_t to, struct label *label, struct cursor *source,
                  int64_t left) {
  struct mailbox *box = mailbox_of(boxes, to);
  int64_t start = atomic_load_explicit(&box->claimed, memory_order_relaxed);
  int64_t place = 0;
  int64_t units = 0;
  do {
    place = start & (boxes->units - 1);
    units = min64(units_for(left), min64(boxes->units / CHUNKS_IN_FLIGHT, boxes->units - place));
    if (!is_free(box, start + units - boxes->units)) {
      return false;
    }
  } while (!atomic_compare_exchange_weak(&box->claimed, &start, start + units));
  label->bytes = (int32_t)min64(left, units * UNIT);
  label->is_last = label->bytes == left;
  writer_copy(&boxes->writer, source, data_at(boxes, box, place), label->bytes);
  box->headers[place].label = *label;
  atomic_store_explicit(&box->headers[place].posted, start + 1, memory_order_release);
  return true;
}

const struct label *mailbox_peek(const struct mailboxes *boxes, const uint8_t **data) {
  struct mailbox *box = mailbox_of(boxes, boxes->rank);
  const int64_t next = atomic_load_explicit(&box->freed, memory_order_relaxed);
  const int64_t place = next & (boxes->units - 1);
  *data = data_at(boxes, box, place);
  return atomic_load_explicit(&box->headers[place].posted, memory_order_acquire) == next + 1
             ? &box->headers[place].label
             : NULL;
}

void mailbox_discard(const struct mailboxes *boxes, const struct label *label) {
  struct mailbox *box = mailbox_of(boxes, boxes->rank);
  const int64_t next = atomic_load_explicit(&box->freed, memory_order_relaxed);
  atomic_store_explicit(&box->freed, next + units_for(label->bytes), memory_order_release);
}
