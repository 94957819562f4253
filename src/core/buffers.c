#include "core/buffers.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "control/poison.h"
#include "core/delivery.h"

static int64_t bytes_of(const struct spread *spread, int64_t index) {
  return (spread->counts == NULL ? spread->each : spread->counts[index]) * spread->element_bytes;
}

status comm_spread(struct comm *comm, struct intent intent, struct spread spread) {
  struct delivery delivery;
  TRY(poison_on_failure(delivery_begin(&delivery, comm, spread.from, spread.to)));
  struct message *own = delivery_own_messages(&delivery);
  const int64_t own_bytes = own == NULL ? 0 : bytes_of(&spread, own - delivery.messages);
  const struct span source = span_of(spread.in, own_bytes);
  if (own != NULL) {
    *own = own_bytes <= delivery.head_limit
               ? (struct message){spread.in, own_bytes, 0, NULL, NULL}
               : (struct message){spread.in, 0, own_bytes, &source, NULL};
  }
  TRY(delivery_heads(&delivery, intent));
  delivery.votes = false;
  uint8_t *next = spread.out;
  for (int64_t i = 0; i < delivery.count && (spread.to == EVERYONE || spread.to == comm->rank);
       i++) {
    struct message *message = &delivery.messages[i];
    struct span *sink = delivery_spare_span(&delivery, i);
    *sink = span_of(next, message->bulk_bytes);
    if (message != own || next != spread.in) {
      message->sink = sink;
      cursor_write(
          &(struct cursor){&(struct span){next, message->head_bytes, message->head_bytes, 0}, 0},
          message->head, message->head_bytes);
    }
    next += bytes_of(&spread, i);
  }
  return delivery_bulk(&delivery);
}

static status fold_chunks(struct comm *comm, struct intent intent, struct spread whole,
                          struct folding folding, int64_t chunk, uint8_t *gathered) {
  int64_t done = 0;
  do {
    const int64_t count = min64(chunk, folding.count - done);
    const int64_t at = done * folding.element_bytes;
    const int64_t bytes = count * folding.element_bytes;
    intent.flags = done + count < folding.count ? DIGEST_CONTINUES : 0;
    TRY(comm_spread(comm, intent,
                    (struct spread){(const uint8_t *)whole.in + at, gathered, NULL, count,
                                    folding.element_bytes, EVERYONE, whole.to}));
    if (count > 0 && (whole.to == EVERYONE || whole.to == comm->rank)) {
      uint8_t *total = memcpy((uint8_t *)whole.out + at, gathered, (size_t)bytes);
      for (int32_t rank = 1; rank < comm->size; rank++) {
        folding.function(total, gathered + rank * bytes, count, folding.context);
      }
    }
    done += count;
  } while (done < folding.count);
  return STATUS_OK;
}

status comm_fold(struct comm *comm, struct intent intent, const void *in, void *out,
                 struct folding folding, int32_t to) {
  /* On one node a chunk stays in cache; between nodes it must outweigh a round's latency. */
  const int64_t room = comm->topology.nodes == 1 ? 256 * KIB : MIB;
  const int64_t chunk = max64(min64(room / comm->size / folding.element_bytes, folding.count), 1);
  uint8_t *gathered = malloc((size_t)(chunk * folding.element_bytes * comm->size));
  const status outcome =
      gathered == NULL
          ? poison(OUT_OF_MEMORY())
          : fold_chunks(comm, intent, (struct spread){in, out, .to = to}, folding, chunk, gathered);
  free(gathered);
  return outcome;
}
