#include "control/attendance.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "control/words.h"

/* A rank's presence. ELSEWHERE + i means that it waits on another communicator, in calls[i]. */
enum { SILENT, HERE, ELSEWHERE };

/* After it comes working memory of one flag for each world rank. */
static struct attendance *kept;

static int64_t attendance_bytes(void) { return (int64_t)sizeof(struct attendance) + roster.size; }

static uint8_t number_call(struct attendance *attendance, const char *call) {
  uint8_t number = 0;
  while (number < MOST_OTHER_CALLS - 1 && attendance->calls[number][0] != '\0' &&
         strcmp(attendance->calls[number], call) != 0) {
    number++;
  }
  memcpy(attendance->calls[number], call, CALL_NAME_BYTES);
  return number;
}

static void fill_in(struct attendance *attendance, const struct answer *const *answers,
                    const struct answer *asker) {
  *attendance = (struct attendance){.reporter = roster.size};
  for (int32_t rank = 0; rank < roster.size; rank++) {
    const struct answer *other = answers[rank];
    attendance->presence[rank] = other == NULL ? SILENT
                                 : other->party == asker->party
                                     ? HERE
                                     : ELSEWHERE + number_call(attendance, other->call);
    if (other != NULL && answers_have_same_wait(other, asker)) {
      attendance->reporter = rank < attendance->reporter ? rank : attendance->reporter;
      attendance->has_expired |= other->has_expired;
      attendance->stalled_for = fmax(attendance->stalled_for, other->is_stalled * other->waited);
    }
  }
}

status attendance_take(const struct answer *const *answers, attendance_listener *listener) {
  struct attendance *attendance = calloc((size_t)(attendance_bytes() + roster.size), 1);
  if (attendance == NULL) {
    return OUT_OF_MEMORY();
  }
  uint8_t *is_told = attendance->presence + roster.size;
  status outcome = STATUS_OK;
  for (int32_t first = 0; first < roster.size; first++) {
    const struct answer *asker = answers[first];
    if (asker == NULL || is_told[first] || !(asker->is_stalled || asker->has_expired)) {
      continue;
    }
    fill_in(attendance, answers, asker);
    for (int32_t rank = 0; rank < roster.size && outcome == STATUS_OK; rank++) {
      if (answers[rank] != NULL && answers_have_same_wait(answers[rank], asker)) {
        is_told[rank] = true;
        attendance->wait = answers[rank]->wait;
        outcome = listener(rank, attendance, attendance_bytes());
      }
    }
  }
  free(attendance);
  return outcome;
}

status attendance_keep(const struct attendance *attendance) {
  if (kept == NULL && (kept = malloc((size_t)(attendance_bytes() + roster.size))) == NULL) {
    return OUT_OF_MEMORY();
  }
  memcpy(kept, attendance, (size_t)attendance_bytes());
  return STATUS_OK;
}

/* Flags the party's ranks whose presence is in a range, and returns the last one's. */
static uint8_t flag_ranks(const struct party *party, uint8_t lowest, uint8_t highest) {
  uint8_t *flags = memset(kept->presence + roster.size, false, (size_t)roster.size);
  uint8_t last = HERE;
  for (int32_t i = 0; i < party->size; i++) {
    const uint8_t presence = kept->presence[party->world_ranks[i]];
    flags[party->world_ranks[i]] = presence >= lowest && presence <= highest;
    last = flags[party->world_ranks[i]] ? presence : last;
  }
  return last;
}

void attendance_explain(const struct occasion *occasion, double waited) {
  char missing[STATUS_DETAIL_BYTES - 100] = "";
  const struct words words = {missing, sizeof missing};
  const uint8_t *flags = kept->presence + roster.size;
  flag_ranks(occasion->party, SILENT, SILENT);
  const bool any_silent = words_add_ranks(&words, flags, true) > 0;
  const uint8_t elsewhere = flag_ranks(occasion->party, ELSEWHERE, UINT8_MAX);
  if (elsewhere != HERE) {
    words_add(&words, "%s", any_silent ? ", and for " : "");
    words_add_ranks(&words, flags, true);
    words_add(&words, ", waiting in %s() for other ranks", kept->calls[elsewhere - ELSEWHERE]);
  }
  status_explain("%s() has waited %.*f s for %s.", occasion->call, waited < 10, waited,
                 missing[0] != '\0' ? missing : "the network; all ranks have arrived");
}

bool attendance_missed(int32_t world_rank) {
  return kept != NULL && kept->presence[world_rank] != HERE;
}
