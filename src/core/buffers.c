#include "core/buffers.h"

#include "base/numbers.h"
#include "control/poison.h"
#include "core/share.h"

static status reserved(status outcome) { return outcome == STATUS_OK ? outcome : poison(outcome); }

static int64_t bytes_of(const struct spread *spread, int64_t part) {
  return (spread->counts == NULL ? spread->each : spread->counts[part]) * spread->element_bytes;
}

status comm_spread(struct comm *comm, struct intent intent, struct spread spread) {
  struct share share;
  TRY(reserved(share_begin(&share, comm, spread.from, spread.to)));
  struct part *own = share_own_parts(&share);
  const int64_t own_bytes = own == NULL ? 0 : bytes_of(&spread, own - share.parts);
  const struct span source = span_of(spread.in, own_bytes);
  if (own != NULL) {
    *own = own_bytes <= share.head_limit ? (struct part){spread.in, own_bytes, 0, NULL, NULL}
                                         : (struct part){spread.in, 0, own_bytes, &source, NULL};
  }
  TRY(share_heads(&share, intent));
  share.votes = false;
  uint8_t *next = spread.out;
  for (int64_t i = 0; i < share.count && (spread.to == EVERYONE || spread.to == comm->rank); i++) {
    struct part *part = &share.parts[i];
    struct span *sink = share_spare_span(&share, i);
    *sink = span_of(next, part->bulk_bytes);
    if (part != own || next != spread.in) {
      part->sink = sink;
      cursor_write(&(struct cursor){&(struct span){next, part->head_bytes, part->head_bytes, 0}, 0},
                   part->head, part->head_bytes);
    }
    next += bytes_of(&spread, i);
  }
  return share_bulk(&share);
}

status comm_fold(struct comm *comm, struct intent intent, const void *in, void *out,
                 struct folding folding, int32_t to) {
  /* On one node a window stays in cache; between nodes it must outweigh a round's latency. */
  const int64_t room = comm->topology.nodes == 1 ? 256 * KIB : MIB;
  const int64_t window = max64(room / comm->size / folding.element_bytes, 1);
  TRY(reserved(scratch_reserve(
      &comm->folding, min64(window, folding.count) * folding.element_bytes * comm->size + 1)));
  uint8_t *pieces = comm->folding.data;
  int64_t done = 0;
  do {
    const int64_t count = min64(window, folding.count - done);
    const int64_t at = done * folding.element_bytes;
    const int64_t bytes = count * folding.element_bytes;
    intent.flags = done + count < folding.count ? DIGEST_CONTINUES : 0;
    TRY(comm_spread(comm, intent,
                    (struct spread){(const uint8_t *)in + at, pieces, NULL, count,
                                    folding.element_bytes, EVERYONE, to}));
    if (count > 0 && (to == EVERYONE || to == comm->rank)) {
      memcpy((uint8_t *)out + at, pieces, (size_t)bytes);
      for (int32_t rank = 1; rank < comm->size; rank++) {
        folding.function((uint8_t *)out + at, pieces + rank * bytes, count, folding.context);
      }
    }
    done += count;
  } while (done < folding.count);
  return STATUS_OK;
}
