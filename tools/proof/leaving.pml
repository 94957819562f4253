/* Leaving calls, as in src/core/settle.c, absence.c and round.c, for spin. protocol.pml covers the
 * memory of a round, so here a verdict is there once every rank has posted.
 *
 * Each rank makes the same calls, small or large, with another call in the argument of each. It may
 * leave either before its round or while it waits in it, and may catch the inner one's error. No
 * call may pair with another, fail unless a rank has left it, or hang. Defining a SKIP_ name
 * removes one rule. */

#ifndef RANKS
#define RANKS 2
#endif
#ifndef CALLS
#define CALLS 2
#endif

#define PRESENT 9 /* as a depth */
#define SLOT(rank) (2 * (rank) + round % 2)
#if RANKS == 2
#define ALL(counter, count) (counter[0] >= count && counter[1] >= count)
#else
#define ALL(counter, count) (counter[0] >= count && counter[1] >= count && counter[2] >= count)
#endif

byte posted[RANKS], transferred[RANKS];
byte said_call[2 * RANKS], said_depth[2 * RANKS];
byte decided[2]; /* twice a round, plus one if ranks may leave it */
bool is_large[2 * CALLS + 2], was_left[CALLS + 1];

inline post(call, depth) {
  d_step { round++; said_call[SLOT(me)] = call; said_depth[SLOT(me)] = depth; posted[me] = round }
}

inline hear() {
  d_step {
    ALL(posted, round);
    deepest = 0; any_absent = false; same = true;
    for (other : 0 .. RANKS - 1) {
      deepest = (said_depth[SLOT(other)] > deepest -> said_depth[SLOT(other)] : deepest);
      any_absent = any_absent || said_depth[SLOT(other)] != PRESENT;
      same = same && said_call[SLOT(other)] == said_call[SLOT(me)]
    }
    assert(any_absent || same)
  }
}

inline decide(may_leave) {
  d_step {
    decided[round % 2] = (decided[round % 2] / 2 < round -> 2 * round + may_leave : decided[round % 2]);
    agreed = decided[round % 2] == 2 * round + may_leave
  }
}

inline stand_in(call, depth) {
  do
  :: post(call, depth);
     hear();
     if
#ifdef SKIP_DEPTH
     :: deepest != PRESENT -> break
#else
     :: deepest != PRESENT && (same || deepest == depth) -> break
#endif
     :: else
     fi
  od
}

inline leave(call, depth) {
  was_left[step] = true;
  failed = true;
#ifndef SKIP_ABSENCE
  stand_in(call, depth)
#endif
}

inline make_call(call, depth) {
  failed = false;
  if
  :: leave(call, depth)
  :: post(call, PRESENT);
     agreed = false;
     if
     :: decide(1)
     :: skip
     fi;
     if
     :: agreed -> /* a time limit ends the wait */
        was_left[step] = true;
        failed = true;
        hear();
        if
#ifndef SKIP_TENTATIVE
        :: !any_absent && !is_large[call]
#endif
        :: else -> stand_in(call, depth)
        fi
     :: hear();
#ifndef SKIP_CONFIRM
        if
        :: !any_absent && is_large[call] ->
           decide(0);
           if
           :: !agreed -> post(call, PRESENT); hear()
           :: else
           fi
        :: else
        fi;
#endif
        if
        :: any_absent -> assert(was_left[step]); leave(call, depth)
        :: !any_absent && is_large[call] -> transferred[me] = round; ALL(transferred, round)
        :: else
        fi
     fi
  fi
}

proctype rank(byte me) {
  byte round, step, other, deepest;
  bool any_absent, same, agreed, failed;
  for (step : 1 .. CALLS) {
    if
    :: leave(2 * step, 1)
    :: make_call(2 * step + 1, 2);
       if
       :: failed -> leave(2 * step, 1)
       :: make_call(2 * step, 1)
       fi
    fi
  }
  stand_in(0, 0)
}

init {
  byte call;
  atomic {
    for (call : 2 .. 2 * CALLS + 1) {
      if
      :: is_large[call] = true
      :: skip
      fi
    }
    for (call : 0 .. RANKS - 1) { run rank(call) }
  }
}
