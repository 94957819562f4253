#include "control/roll_call.h"

#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#include "control/attendance.h"
#include "control/deadlock.h"
#include "control/notice.h"

/* A ruling tells a victim of a deadlock what to do. Acting on it ends other victims' waits, and
 * they must have their own rulings by then. So the caller collects a receipt for every ruling,
 * and only then tells the victims to enforce them. */
enum {
  NOTICE_QUESTION,
  NOTICE_ANSWER,
  NOTICE_RULING,
  NOTICE_RECEIPT,
  NOTICE_ENFORCE,
  NOTICE_ATTENDANCE
};

/* In seconds. A rank that is settling asks far sooner, as it ends up in a cycle in normal use. */
static const double PERIOD = 1;
static const double ANSWER_WITHIN = 0.4;
static const double SOONEST = 0.012;

struct ruling {
  uint64_t wait, roll_call;
  struct cause cause;
};

static const struct roll_call_core *core;

/* By world rank. A rank is not asked again before it has answered, so questions never pile up. */
static struct notice **notices;
static const struct answer **answers;
static bool *is_asked;
static int32_t answer_count;

static struct scratch own_answer;

/* Of the last roll call that this rank has made. */
static uint64_t roll_calls;
static struct scratch victims;
static int64_t receipts_due;

struct victim {
  uint64_t wait;
  int32_t rank;
};

static uint64_t waits;
static struct ruling own_ruling;

void roll_call_set_core(const struct roll_call_core *new_core) { core = new_core; }

/* How long this rank holds back its roll call. It makes none if it is asked first. The number of
 * ranks doubles with each step of delay, and they are scattered over the job. So whichever ranks
 * are waiting, only a few ask at once. */
static double delay(double interval) {
  const double golden_ratio = 1.6180339887498949;
  const double place = fmod(roster.rank * golden_ratio, 1) * roster.size;
  return fmin(0.06, interval / 3) * log2(1 + place);
}

static double next_limit(const struct vigil *vigil) {
  return fmin(vigil->next_stall, vigil->limits.timeout);
}

static void schedule(struct vigil *vigil, double waited, bool is_settling) {
  const double interval = is_settling ? fmin(fmax(waited, SOONEST), PERIOD) : PERIOD;
  const double for_limit = fmax(next_limit(vigil), waited > 0 ? waited + 1.5 * ANSWER_WITHIN : 0);
  vigil->next_call = fmin(waited + interval + delay(interval), for_limit + delay(PERIOD));
}

void roll_call_begin(struct vigil *vigil, struct wait_limits limits, bool is_settling) {
  *vigil = (struct vigil){++waits, limits, .call_ends = INFINITY, .next_stall = limits.stall};
  schedule(vigil, 0, is_settling);
}

static status write_answer(const struct vigil *vigil, const struct moment *moment) {
  static struct scratch needs;
  static struct scratch positions;
  needs.used = positions.used = own_answer.used = 0;
  TRY(moment->is_breakable ? core->describe(moment->is_settling, &needs, &positions) : STATUS_OK);
  /* The limits count as of the end of the roll call. */
  const double then = moment->waited + ANSWER_WITHIN / 2;
  struct answer answer = {vigil->number,
                          moment->occasion.party->id,
                          moment->occasion.round,
                          moment->waited,
                          roster.rank,
                          (int32_t)(needs.used / (int64_t)sizeof(struct need)),
                          (int32_t)(positions.used / (int64_t)sizeof(struct position)),
                          moment->is_settling,
                          moment->waited >= vigil->next_stall,
                          then >= vigil->limits.timeout,
                          ""};
  snprintf(answer.call, sizeof answer.call, "%s", moment->occasion.call);
  if (answer.position_count > 0) {
    qsort(positions.data, (size_t)answer.position_count, sizeof(struct position), compare_channels);
  }
  TRY(scratch_append(&own_answer, &answer, offsetof(struct answer, needs)));
  TRY(scratch_append(&own_answer, needs.data, needs.used));
  return scratch_append(&own_answer, positions.data, positions.used);
}

static void forget_answer(int32_t rank) {
  answer_count -= notices[rank] != NULL;
  free(notices[rank]);
  notices[rank] = NULL;
  answers[rank] = NULL;
}

static status ask_all(struct vigil *vigil, const struct moment *moment) {
  const size_t size = (size_t)roster.size;
  if (notices == NULL) {
    if ((notices = calloc(size, 2 * sizeof(void *) + sizeof(bool))) == NULL) {
      return OUT_OF_MEMORY();
    }
    answers = (const struct answer **)(notices + size);
    is_asked = (bool *)(answers + size);
  }
  for (int32_t rank = 0; rank < roster.size; rank++) {
    forget_answer(rank);
    if (rank != roster.rank && !is_asked[rank]) {
      TRY(notice_send(rank, NOTICE_QUESTION, "", 0));
      is_asked[rank] = true;
    }
  }
  vigil->hurries = moment->is_settling && moment->waited < next_limit(vigil);
  vigil->next_call = INFINITY;
  vigil->call_ends =
      moment->waited +
      (vigil->hurries ? fmin(moment->waited + SOONEST, ANSWER_WITHIN) : ANSWER_WITHIN);
  return STATUS_OK;
}

static status tell_victim(const struct answer *answer, const struct cause *cause) {
  const struct ruling ruling = {answer->wait, roll_calls, *cause};
  const struct victim victim = {answer->wait, answer->rank};
  TRY(scratch_append(&victims, &victim, sizeof victim));
  receipts_due++;
  return notice_send(victim.rank, NOTICE_RULING, &ruling, sizeof ruling);
}

static status hear_receipt(uint64_t roll_call) {
  if (roll_call != roll_calls || --receipts_due > 0) {
    return STATUS_OK;
  }
  const struct victim *victim = victims.data;
  for (int64_t left = victims.used; left > 0; left -= (int64_t)sizeof *victim, victim++) {
    TRY(notice_send(victim->rank, NOTICE_ENFORCE, &victim->wait, sizeof victim->wait));
  }
  return STATUS_OK;
}

const struct cause *roll_call_take_ruling(void) {
  const bool is_current = own_ruling.wait == waits && waits > 0;
  own_ruling.wait = 0;
  return is_current ? &own_ruling.cause : NULL;
}

static status tell_attendance(int32_t rank, const struct attendance *attendance, int64_t bytes) {
  return notice_send(rank, NOTICE_ATTENDANCE, attendance, bytes);
}

static status conclude(struct vigil *vigil, const struct moment *moment) {
  vigil->call_ends = INFINITY;
  schedule(vigil, moment->waited, moment->is_settling);
  TRY(write_answer(vigil, moment));
  answers[roster.rank] = own_answer.data;
  roll_calls++;
  victims.used = receipts_due = 0;
  TRY(deadlock_find(answers, tell_victim));
  /* The next roll call would void the rulings. */
  vigil->next_call = fmax(vigil->next_call, receipts_due > 0 ? moment->waited + PERIOD / 5 : 0);
  return vigil->hurries ? STATUS_OK : attendance_take(answers, tell_attendance);
}

static status hear_attendance(struct vigil *vigil, const struct moment *moment,
                              const struct attendance *attendance) {
  TRY(attendance_keep(attendance));
  vigil->has_expired = attendance->has_expired;
  /* Two roll calls may have overlapped. */
  const bool is_reported = moment->waited < vigil->quiet_until;
  if (attendance->has_expired || attendance->stalled_for == 0 || is_reported) {
    return STATUS_OK;
  }
  const double longest = fmax(attendance->stalled_for, moment->waited);
  if (attendance->reporter == roster.rank) {
    attendance_explain(&moment->occasion, longest);
    report("%s", status_detail());
  }
  vigil->next_stall = vigil->quiet_until = moment->waited + longest + 0.1;
  return STATUS_OK;
}

static status hear(struct vigil *vigil, const struct moment *moment, const struct notice *notice) {
  if (notice->kind == NOTICE_QUESTION) {
    if (vigil->call_ends == INFINITY) {
      schedule(vigil, moment->waited, moment->is_settling);
    }
    TRY(write_answer(vigil, moment));
    return notice_send(notice->sender, NOTICE_ANSWER, own_answer.data, own_answer.used);
  }
  /* The other kinds start with the roll call or the wait that they are about. */
  const uint64_t subject = *(const uint64_t *)notice->body;
  if (notice->kind == NOTICE_RECEIPT) {
    return hear_receipt(subject);
  }
  if (subject != vigil->number) {
    return STATUS_OK;
  }
  if (notice->kind == NOTICE_ATTENDANCE) {
    return hear_attendance(vigil, moment, (const struct attendance *)notice->body);
  }
  if (notice->kind == NOTICE_RULING) {
    own_ruling = *(const struct ruling *)notice->body;
    return notice_send(notice->sender, NOTICE_RECEIPT, &own_ruling.roll_call, sizeof(uint64_t));
  }
  const struct cause *ruling = roll_call_take_ruling();
  return ruling == NULL ? STATUS_OK : core->resolve(moment->is_settling, ruling);
}

static status listen(struct vigil *vigil, const struct moment *moment) {
  for (;;) {
    struct notice *notice = NULL;
    TRY(notice_receive(&notice));
    if (notice == NULL) {
      return STATUS_OK;
    }
    if (notice->kind == NOTICE_ANSWER) {
      forget_answer(notice->sender);
      notices[notice->sender] = notice;
      answers[notice->sender] = (const struct answer *)notice->body;
      is_asked[notice->sender] = false;
      answer_count++;
      continue;
    }
    const status outcome = hear(vigil, moment, notice);
    free(notice);
    TRY(outcome);
  }
}

status roll_call_attend(struct vigil *vigil, const struct moment *moment) {
  TRY(listen(vigil, moment));
  if (vigil->has_expired && moment->waited >= vigil->limits.timeout) {
    attendance_explain(&moment->occasion, moment->waited);
    return STATUS_TIMEOUT;
  }
  if (vigil->call_ends < INFINITY &&
      (moment->waited >= vigil->call_ends || answer_count == roster.size - 1)) {
    return conclude(vigil, moment);
  }
  const bool asks = moment->waited >= vigil->next_call && !vigil->has_expired && roster.size > 1;
  return asks ? ask_all(vigil, moment) : STATUS_OK;
}
