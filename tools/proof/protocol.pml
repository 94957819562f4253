/* The shared-memory protocol of src/node/ and src/core/round.c, for spin.
 *
 * Each rank makes calls that open with a round. It picks a small call, a large one or another
 * function, or it drops out and stands in until all have. A large call that all agree on flows
 * through the ring. Buffers hold the number of what was written to them, so reading one too early
 * or too late fails an assertion; a hang is an invalid end state. Defining a SKIP_ name removes one
 * wait. Groups have 2 ranks. With ARRIVALS the last of a group merges its slots, as on a wide node,
 * and with LEADER the leader then publishes the verdict. */

#ifndef RANKS
#define RANKS 2
#endif
#define CALLS 3
#define BLOCKS 3
#define DEPTH 2

#ifndef SKIP_FREE_BLOCK_WAIT
#define SKIP_FREE_BLOCK_WAIT 0
#endif
#ifndef SKIP_FREE_GROUP_WAIT
#define SKIP_FREE_GROUP_WAIT 0
#endif
#ifndef SKIP_PREVIOUS_WAIT
#define SKIP_PREVIOUS_WAIT 0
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
byte arrivals[RANKS], total_round;
byte loaded[RANKS], added[RANKS], drained[RANKS], written[DEPTH];
byte block[DEPTH], terms[DEPTH], group_block;

#define MERGE(into, from) \
  atomic { assert(said_in[into] == round && said_in[from] == round); said[into] = said[into] | said[from] }

/* As board_arrive(), for 3 ranks. */
inline arrive() {
  other = 1;
  if
  :: _pid < 2 ->
    atomic { other = arrivals[1]; arrivals[1] = 1 - other }
    if
    :: other -> MERGE(SLOT(0), SLOT(1))
    :: else
    fi
  :: else
  fi;
  if
  :: other -> atomic { other = arrivals[2]; arrivals[2] = 1 - other }
  :: else
  fi;
  if
  :: other -> MERGE(SLOT(0), SLOT(2)); total_round = round
  :: else
  fi
}

inline collect() {
#ifdef ARRIVALS
#ifndef SKIP_TOTAL_WAIT
  total_round == round;
#endif
  atomic { assert(said_in[SLOT(0)] == round); merged = said[SLOT(0)] }
#else
  for (other : 0 .. RANKS - 1) {
#ifndef SKIP_SLOT_WAIT
    stamp[SLOT(other)] == round;
#endif
    atomic { assert(said_in[SLOT(other)] == round); merged = merged | said[SLOT(other)] }
  }
#endif
}

inline run_round() {
  round++;
  said[SLOT(_pid)] = call;
  said_in[SLOT(_pid)] = round;
  stamp[SLOT(_pid)] = round;
  merged = 0;
#ifdef ARRIVALS
  arrive();
#endif
#ifdef LEADER
  if
  :: _pid != 0 ->
#ifndef SKIP_VERDICT_WAIT
    verdict_stamp == round;
#endif
    atomic { assert(verdict_of == round); merged = verdict }
  :: else ->
    collect();
    atomic { verdict = merged; verdict_of = round }
    verdict_stamp = round
  fi;
#else
  collect();
#endif
  atomic { assert(agreed[round] == 0 || agreed[round] == merged); agreed[round] = merged }
}

/* As tree.c. Rank 2 heads a group of its own, which has one block. Each step may run whenever its
 * conditions hold. */
#define PLACE(count) ((count) % DEPTH)
#define PREVIOUS (_pid == 1 -> loaded[0] : added[1])
inline transfer() {
  last = drained[_pid] + BLOCKS;
  do
  :: _pid == 0 && loaded[0] < last && (SKIP_FREE_BLOCK_WAIT || ALL(drained, loaded[0] + 1 - DEPTH)) ->
    d_step { block[PLACE(loaded[0])] = loaded[0] + 1; terms[PLACE(loaded[0])] = 1 }
    loaded[0]++
  :: _pid == 2 && loaded[_pid] < last && (SKIP_FREE_GROUP_WAIT || loaded[_pid] == added[_pid]) ->
    group_block = loaded[_pid] + 1;
    loaded[_pid]++
  :: _pid > 0 && added[_pid] < last && (SKIP_PREVIOUS_WAIT || PREVIOUS > added[_pid]) &&
     (_pid == 1 || loaded[_pid] > added[_pid]) ->
    d_step {
      assert(block[PLACE(added[_pid])] == added[_pid] + 1 && terms[PLACE(added[_pid])] == _pid);
      assert(_pid == 1 || group_block == added[_pid] + 1);
      terms[PLACE(added[_pid])]++
    }
    added[_pid]++;
    if
    :: _pid == RANKS - 1 -> written[PLACE(added[_pid] - 1)]++
    :: else
    fi
  :: drained[_pid] < last && (SKIP_FILLED_WAIT || written[PLACE(drained[_pid])] == drained[_pid] / DEPTH + 1) ->
    assert(block[PLACE(drained[_pid])] == drained[_pid] + 1 && terms[PLACE(drained[_pid])] == RANKS);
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
