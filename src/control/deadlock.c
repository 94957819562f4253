#include "control/deadlock.h"

#include <stdlib.h>

#include "control/cycles.h"
#include "control/roster.h"
#include "control/words.h"

enum { MOST_WAITS_LISTED = 6 };

/* One set of ranks that lie on cycles with each other. */
struct deadlock {
  const struct cycles *cycles;
  int32_t number;
  const struct answer **victims; /* those ranks, and all that wait in the same calls */
  int32_t victim_count;
  struct scratch failed; /* the needs on the cycles */
  uint8_t *is_listed;    /* by world rank, for wording */
};

#define EACH_VICTIM(name, deadlock)                                                                \
  for (const struct answer **at_ = (deadlock)->victims, *name = NULL;                              \
       at_ < (deadlock)->victims + (deadlock)->victim_count && (name = *at_) != NULL; at_++)

#define EACH_NEED(name, answer)                                                                    \
  for (const struct need *name = (answer)->needs; name < (answer)->needs + (answer)->need_count;   \
       name++)

static bool is_on_cycle(const struct deadlock *deadlock, const struct answer *answer) {
  return cycle_of_rank(deadlock->cycles, answer->rank) == deadlock->number;
}

static status list_victims(struct deadlock *deadlock) {
  const struct cycles *cycles = deadlock->cycles;
  deadlock->victim_count = 0;
  deadlock->failed.used = 0;
  for (int32_t rank = 0; rank < roster.size; rank++) {
    const struct answer *answer = cycles->answers[rank];
    bool is_victim = false;
    for (int32_t i = 0; answer != NULL && i < answer->need_count; i++) {
      is_victim |= cycle_of_need(cycles, &answer->needs[i]) == deadlock->number;
    }
    /* A rank that lies on another cycle is dealt with there. */
    if (is_victim && (is_on_cycle(deadlock, answer) || cycle_of_rank(cycles, rank) == NO_CYCLE)) {
      deadlock->victims[deadlock->victim_count++] = answer;
    }
  }
  const struct need *needs = cycles->needs.data;
  for (const struct need *need = needs; need < needs + cycles->need_count; need++) {
    if (cycle_of_need(cycles, need) == deadlock->number) {
      TRY(scratch_append(&deadlock->failed, need, sizeof *need));
    }
  }
  return STATUS_OK;
}

static bool waits_for(const struct answer *answer, const struct answer *other) {
  bool waits = false;
  EACH_NEED (need, answer) {
    waits |= keeps_waiting(other, need);
  }
  return waits;
}

/* Whether two ranks wait in the same function on different communicators. The message must then
 * say so, or it would seem to describe one call. */
static bool are_namesakes(const struct answer *a, const struct answer *b) {
  return a->party != b->party && strcmp(a->call, b->call) == 0 && a->need_count > 0 &&
         a->needs[0].rank == EVERY_MEMBER;
}

static void word_wait(const struct deadlock *deadlock, const struct answer *first, bool is_namesake,
                      const struct words *words) {
  memset(deadlock->is_listed, false, (size_t)roster.size);
  EACH_VICTIM (victim, deadlock) {
    deadlock->is_listed[victim->rank] = answers_have_same_wait(victim, first);
  }
  words_add(words, "\n  ");
  const int32_t count = words_add_ranks(words, deadlock->is_listed, false);
  words_add(words, " %s in %s()%s for ", count == 1 ? "waits" : "wait", first->call,
            is_namesake ? " of another communicator" : "");
  EACH_VICTIM (victim, deadlock) {
    deadlock->is_listed[victim->rank] = waits_for(first, victim);
  }
  words_add_ranks(words, deadlock->is_listed, false);
}

static void word_deadlock(const struct deadlock *deadlock, const struct words *words) {
  const struct answer *listed[MOST_WAITS_LISTED];
  int32_t count = 0;
  words_add(words, "The ranks wait for each other:");
  EACH_VICTIM (victim, deadlock) {
    bool is_new = true;
    bool is_namesake = false;
    for (int32_t i = 0; i < count; i++) {
      is_new &= !answers_have_same_wait(listed[i], victim);
      is_namesake |= are_namesakes(listed[i], victim);
    }
    if (is_new && count == MOST_WAITS_LISTED) {
      words_add(words, "\n  ...");
      return;
    }
    if (is_new) {
      word_wait(deadlock, listed[count++] = victim, is_namesake, words);
    }
  }
}

/* Whether the settler has surely skipped this step. It has if a rank needs the step before it
 * reaches the end of the call that the settler left. Other steps, the settler may still take. */
static bool is_skipped(const struct deadlock *deadlock, const struct answer *settler,
                       const struct need *wanted) {
  EACH_VICTIM (victim, deadlock) {
    EACH_NEED (need, victim) {
      if (compare_needs(need, wanted) == 0 && waits_for(settler, victim)) {
        return true;
      }
    }
  }
  return false;
}

typedef enum { SKIPPED_GAPS, OWN_GAPS, GAPS_TO_PASS_ON } gap_choice;

static void add_gaps(const struct deadlock *deadlock, const struct answer *victim,
                     gap_choice choice, struct cause *cause) {
  const struct need *need = deadlock->failed.data;
  for (int64_t left = deadlock->failed.used; left > 0 && cause->gap_count < MOST_GAPS;
       left -= (int64_t)sizeof *need, need++) {
    const bool is_own = is_on_cycle(deadlock, victim) && keeps_waiting(victim, need);
    if (choice == GAPS_TO_PASS_ON
            ? !is_own && need->rank == EVERY_MEMBER
            : is_own && (choice == OWN_GAPS || is_skipped(deadlock, victim, need))) {
      cause->gaps[cause->gap_count++] = *need;
    }
  }
}

static status rule_on_settlers(const struct deadlock *deadlock, gap_choice choice,
                               deadlock_listener *listener, bool *has_ruled) {
  EACH_VICTIM (victim, deadlock) {
    struct cause cause = {0};
    if (victim->is_settling) {
      add_gaps(deadlock, victim, choice, &cause);
    }
    *has_ruled |= cause.gap_count > 0;
    TRY(cause.gap_count > 0 ? listener(victim, &cause) : STATUS_OK);
  }
  return STATUS_OK;
}

static status rule(struct deadlock *deadlock, deadlock_listener *listener) {
  bool has_ruled = false;
  TRY(list_victims(deadlock));
  TRY(rule_on_settlers(deadlock, SKIPPED_GAPS, listener, &has_ruled));
  TRY(has_ruled ? STATUS_OK : rule_on_settlers(deadlock, OWN_GAPS, listener, &has_ruled));
  if (has_ruled) {
    return STATUS_OK;
  }
  struct cause cause = {.flags = DIGEST_FAILED | DIGEST_DEADLOCK};
  word_deadlock(deadlock, &(struct words){cause.reason, sizeof cause.reason});
  EACH_VICTIM (victim, deadlock) {
    cause.gap_count = 0;
    add_gaps(deadlock, victim, OWN_GAPS, &cause);
    add_gaps(deadlock, victim, GAPS_TO_PASS_ON, &cause);
    TRY(victim->is_settling ? STATUS_OK : listener(victim, &cause));
  }
  return STATUS_OK;
}

status deadlock_find(const struct answer *const *answers, deadlock_listener *listener) {
  struct cycles cycles = {.answers = answers};
  struct deadlock deadlock = {.cycles = &cycles};
  deadlock.victims = calloc((size_t)roster.size, sizeof(struct answer *) + 1);
  deadlock.is_listed = (uint8_t *)(deadlock.victims + roster.size);
  status outcome = deadlock.victims == NULL ? OUT_OF_MEMORY() : cycles_find(&cycles);
  /* Cycles take the number of one of their vertices. */
  for (int32_t i = 0; outcome == STATUS_OK && i < roster.size + cycles.need_count; i++) {
    const struct need *needs = cycles.needs.data;
    deadlock.number = i < roster.size ? cycle_of_rank(&cycles, i)
                                      : cycle_of_need(&cycles, &needs[i - roster.size]);
    outcome = deadlock.number == i ? rule(&deadlock, listener) : STATUS_OK;
  }
  scratch_free(&deadlock.failed);
  free(deadlock.victims);
  cycles_free(&cycles);
  return outcome;
}
