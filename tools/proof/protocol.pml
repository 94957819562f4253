/* The shared-memory protocol of src/node/ and src/core/round.c, for spin.
 *
 * Each rank makes calls that open with a round. It picks a small call, a large one or another
 * function, or it drops out and stands in until all have. A large call that all agree on flows
 * through the ring. Buffers hold the number of what was written to them, so reading one too early
 * or too late fails an assertion; a hang is an invalid end state. Defining a SKIP_ name removes one
 * wait, and LEADER has the leader publish the verdict. */

#ifndef RANKS
#define RANKS 2
#endif
#define CALLS 3
#define BLOCKS 3
#define DEPTH 2

#ifndef SKIP_FREE_BLOCK_WAIT
#define SKIP_FREE_BLOCK_WAIT 0
#endif
#ifndef SKIP_FREE_INBOX_WAIT
#define SKIP_FREE_INBOX_WAIT 0
#endif
#ifndef SKIP_POSTED_WAIT
#define SKIP_POSTED_WAIT 0
#endif
#ifndef SKIP_FILLED_WAIT
#define SKIP_FILLED_WAIT 0
#endif

#define SMALL 1
#define LARGE 2
#define ABSENT 4

#if RANKS == 2
#define ALL(counter, count) (counter[0] >= count && counter[1] >= count)
#else
#define ALL(counter, count) (counter[0] >= count && counter[1] >= count && counter[2] >= count)
#endif

#ifdef SKIP_SECOND_SLOT
#define SET 0
#else
#define SET (round % 2)
#endif
#define SWAPPED(rank) ((rank) ^ ((round / 2) % 2))
#define SLOT(rank) (2 * (SWAPPED(rank) < RANKS -> SWAPPED(rank) : (rank)) + SET)

byte stamp[2 * RANKS], said[2 * RANKS], said_in[2 * RANKS];
byte verdict_stamp, verdict, verdict_of;
byte agreed[CALLS + 2]; /* the first verdict that any rank reached in each round */
byte posted[RANKS], reduced[RANKS], drained[RANKS];
byte inbox[RANKS], block[DEPTH * RANKS];

inline run_round() {
  round++;
  said[SLOT(_pid)] = call;
  said_in[SLOT(_pid)] = round;
  stamp[SLOT(_pid)] = round;
  merged = 0;
#ifdef LEADER
  if
  :: _pid != 0 ->
#ifndef SKIP_VERDICT_WAIT
    verdict_stamp == round;
#endif
    atomic { assert(verdict_of == round); merged = verdict }
  :: else ->
#endif
    for (other : 0 .. RANKS - 1) {
#ifndef SKIP_SLOT_WAIT
      stamp[SLOT(other)] == round;
#endif
      atomic { assert(said_in[SLOT(other)] == round); merged = merged | said[SLOT(other)] }
    }
#ifdef LEADER
    atomic { verdict = merged; verdict_of = round }
    verdict_stamp = round
  fi;
#endif
  atomic { assert(agreed[round] == 0 || agreed[round] == merged); agreed[round] = merged }
}

/* As slices.c, with inboxes one deep. Each step may run whenever its conditions hold. */
inline transfer() {
  last = drained[_pid] + BLOCKS;
  do
  :: posted[_pid] < last && (SKIP_FREE_BLOCK_WAIT || ALL(drained, posted[_pid] + 1 - DEPTH)) &&
     (SKIP_FREE_INBOX_WAIT || ALL(reduced, posted[_pid])) ->
    inbox[_pid] = posted[_pid] + 1;
    posted[_pid]++
  :: reduced[_pid] < posted[_pid] && (SKIP_POSTED_WAIT || ALL(posted, reduced[_pid] + 1)) ->
    d_step {
      for (other : 0 .. RANKS - 1) { assert(inbox[other] == reduced[_pid] + 1) }
      block[reduced[_pid] % DEPTH * RANKS + _pid] = reduced[_pid] + 1
    }
    reduced[_pid]++
  :: drained[_pid] < reduced[_pid] && (SKIP_FILLED_WAIT || ALL(reduced, drained[_pid] + 1)) ->
    d_step {
      for (other : 0 .. RANKS - 1) { assert(block[drained[_pid] % DEPTH * RANKS + other] == drained[_pid] + 1) }
    }
    drained[_pid]++
  :: drained[_pid] == last -> break
  od
}

active [RANKS] proctype rank() {
  byte round, call, merged, other, last;
  do
  :: if
     :: round < CALLS && call != ABSENT -> call = SMALL
     :: round < CALLS && call != ABSENT -> call = LARGE
     :: call = ABSENT
     fi;
     run_round();
     if
     :: merged == LARGE -> transfer()
#ifdef SKIP_STANDING_IN
     :: call == ABSENT -> break
#else
     :: merged == ABSENT -> break
#endif
     :: else
     fi
  od
}
