#include "team/slots.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"

struct slot {
  _Atomic int64_t bytes; /* the writer sets it, and the reader clears it */
  uint8_t chunk[32 * KIB];
};

struct slot_pair {
  _Atomic bool is_open;
  struct slot command, answer;
};

static bool is_console(const struct slots *slots) { return slots->own == slots->ranks; }

static struct slot_pair *pair_of(const struct slots *slots, int32_t rank) {
  return (struct slot_pair *)slots->region.start + rank;
}

bool slots_open(struct slots *slots, uint64_t name, const char *bell) {
  const int64_t bytes = slots->ranks * (int64_t)sizeof(struct slot_pair);
  const bool exists =
      !is_console(slots) || (mkfifo(bell, 0600) == 0 && region_create(name, bytes) == 0);
  slots->bell = exists ? open(bell, O_RDWR | O_NONBLOCK | O_CLOEXEC) : -1;
  if (slots->bell < 0 || region_map(&slots->region, name, bytes, false) != 0) {
    return false;
  }
  if (!is_console(slots)) {
    pair_of(slots, slots->own)->is_open = true;
  }
  return true;
}

void slots_close(struct slots *slots) {
  region_unmap(&slots->region);
  close(slots->bell);
  slots->bell = -1;
}

bool slots_put(struct slots *slots, int32_t rank, const void *chunk, int64_t bytes) {
  struct slot_pair *pair = pair_of(slots, rank);
  struct slot *slot = is_console(slots) ? &pair->command : &pair->answer;
  if (!pair->is_open || bytes > (int64_t)sizeof slot->chunk) {
    return false;
  }
  memcpy(slot->chunk, chunk, (size_t)bytes);
  slot->bytes = bytes;
  if (!is_console(slots)) {
    (void)!write(slots->bell, "", 1);
  }
  return true;
}

static struct slot *incoming(const struct slots *slots) {
  return is_console(slots) ? &pair_of(slots, slots->next)->answer
                           : &pair_of(slots, slots->own)->command;
}

int64_t slots_peek(struct slots *slots) {
  if (is_console(slots) && incoming(slots)->bytes == 0) {
    uint8_t rings[256];
    (void)!read(slots->bell, rings, sizeof rings);
  }
  for (int32_t left = is_console(slots) ? slots->ranks : 0; left > 0 && incoming(slots)->bytes == 0;
       left--) {
    slots->next = (slots->next + 1) % slots->ranks;
  }
  return incoming(slots)->bytes;
}

void slots_take(struct slots *slots, void *chunk) {
  struct slot *slot = incoming(slots);
  memcpy(chunk, slot->chunk, (size_t)slot->bytes);
  slot->bytes = 0;
  slots->next = (slots->next + 1) % slots->ranks;
}
