#include "network/exchange.h"

#include "base/numbers.h"
#include "control/mpi_call.h"

static int64_t digest_stride(int64_t capacity) {
  return round_up((int64_t)sizeof(struct digest) + capacity, CACHE_LINE);
}

int64_t exchange_buffer_bytes(int64_t capacity) { return RADIX * digest_stride(capacity); }

static struct digest *buffer_for(const struct exchange *exchange, int32_t group, int64_t capacity) {
  return (struct digest *)(exchange->buffers + group * digest_stride(capacity));
}

void exchange_begin(struct exchange *exchange) {
  exchange->level = link_levels(&exchange->link, exchange->levels);
  exchange->requests = 0;
}

/* Ranges differ in size by one at most, so a peer serves up to two peers of each sibling. */
static status swap(struct exchange *exchange, struct peers level, const struct digest *digest,
                   int64_t capacity) {
  const struct link *link = &exchange->link;
  const int32_t own_group = peers_group_of(level, link->self);
  const struct peers own = peers_group(level, own_group);
  const int32_t place = link->self - own.first;
  const int32_t groups = peers_group_count(level);
  for (int32_t step = 1; step < groups; step++) {
    const int32_t group = (own_group + step) % groups;
    const struct peers other = peers_group(level, group);
    TRY(link_receive(link, other.first + place % other.size, TAG_DIGEST,
                     buffer_for(exchange, group, capacity), digest_stride(capacity),
                     &exchange->request[exchange->requests++]));
    for (int32_t served = place; served < other.size; served += own.size) {
      TRY(link_send(link, other.first + served, TAG_DIGEST, digest, digest_bytes(digest), false,
                    &exchange->request[exchange->requests++]));
    }
  }
  return STATUS_OK;
}

static void merge_level(const struct exchange *exchange, struct peers level, struct digest *digest,
                        const struct merger *merger) {
  const int32_t own_group = peers_group_of(level, exchange->link.self);
  struct digest *total = own_group == 0 ? digest : buffer_for(exchange, 0, merger->capacity);
  for (int32_t group = 1; group < peers_group_count(level); group++) {
    digest_merge(total, total,
                 group == own_group ? digest : buffer_for(exchange, group, merger->capacity),
                 merger);
  }
  digest_copy(digest, total);
}

status exchange_advance(struct exchange *exchange, struct digest *digest,
                        const struct merger *merger, bool *done) {
  for (; exchange->level > 0; exchange->level--) {
    const struct peers level = exchange->levels[exchange->level - 1];
    if (exchange->requests == 0) {
      TRY(swap(exchange, level, digest, merger->capacity));
    }
    int arrived = 0;
    MPI_TRY(MPI_Testall, exchange->requests, exchange->request, &arrived, MPI_STATUSES_IGNORE);
    if (!arrived) {
      break;
    }
    exchange->requests = 0;
    merge_level(exchange, level, digest, merger);
  }
  *done = exchange->level == 0;
  return STATUS_OK;
}
