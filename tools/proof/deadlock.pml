/* Finding deadlocks, as in src/control/deadlock.c and src/core/gaps.c, for spin.
 *
 * Three ranks make calls on two communicators, in any order. A roll call takes their answers at
 * any times, and may miss some. A cycle in the answers must be a real deadlock, and after any gaps
 * are filled, ranks that cannot move must again lie on a cycle. SKIP_POSITIONS judges by the
 * communicators alone. */

#define RANKS 3
#define CALLS 3
#define NONE 2
#define ENDED 99
#define AT(rank, channel) position[2 * (rank) + (channel)]
#define REACHED(channel, step) (AT(0, channel) >= step && AT(1, channel) >= step && AT(2, channel) >= step)

byte position[2 * RANKS];
byte waits_in[RANKS] = NONE;
byte ended;

active [RANKS] proctype member() {
  byte call, channel;
  for (call : 1 .. CALLS) {
    atomic {
      select(channel : 0 .. 1);
      AT(_pid, channel)++;
      waits_in[_pid] = channel
    }
    atomic {
      REACHED(channel, AT(_pid, channel));
      waits_in[_pid] = NONE
    }
  }
  atomic { AT(_pid, 0) = ENDED; AT(_pid, 1) = ENDED; ended++ }
}

/* Rank a's answer has a need that rank b's position does not meet. */
#ifdef SKIP_POSITIONS
#define NEEDS(a, b) (said_in[a] != NONE && said_in[a] != said_in[b])
#else
#define NEEDS(a, b) (said_in[a] != NONE && said[2 * b + said_in[a]] < said[2 * a + said_in[a]])
#endif

inline take_answer(index, rank) {
  d_step {
    waits_in[rank] != NONE;
    said_in[index] = waits_in[rank]; said[2 * index] = AT(rank, 0); said[2 * index + 1] = AT(rank, 1)
  }
}

active proctype roll_call() {
  byte first, second, said[4], said_in[2];
  do
  :: ended == RANKS -> break
  :: atomic {
       ended < RANKS;
       select(first : 0 .. RANKS - 1);
       select(second : 0 .. RANKS - 1)
     }
     if
     :: take_answer(0, first);
        if
        :: take_answer(1, second);
           atomic {
             if
             :: NEEDS(0, 1) && NEEDS(1, 0) ->
                assert(waits_in[first] == said_in[0] && AT(first, 0) == said[0] && AT(first, 1) == said[1]);
                assert(!REACHED(said_in[0], AT(first, said_in[0])));
                AT(second, said_in[0]) = AT(first, said_in[0]);
                AT(first, said_in[1]) = AT(second, said_in[1]);
             :: else
             fi
           }
        :: waits_in[second] == NONE
        fi
     :: waits_in[first] == NONE
     fi;
     atomic { first = 0; second = 0; said[0] = 0; said[1] = 0; said[2] = 0; said[3] = 0; said_in[0] = 0; said_in[1] = 0 }
  od
}

/* The roll call never blocks, so a hang is a state in which no rank can move and it finds nothing. */
#define IS_STUCK(rank) (AT(rank, 0) == ENDED || (waits_in[rank] != NONE && !REACHED(waits_in[rank], AT(rank, waits_in[rank]))))
#define WAITS(a, b) (waits_in[a] != NONE && AT(b, waits_in[a]) < AT(a, waits_in[a]))
#define CYCLE(a, b) (WAITS(a, b) && WAITS(b, a))

active proctype watch() {
end:
  atomic {
    ended < RANKS && IS_STUCK(0) && IS_STUCK(1) && IS_STUCK(2);
    assert(CYCLE(0, 1) || CYCLE(0, 2) || CYCLE(1, 2))
  }
}
