/* A frame is one call on one rank, from before its arguments are evaluated to its result. Frames
 * nest: in arguments, in blocks, and as the steps of a call that is made of others. settle.h says
 * how a frame ends. Only R's thread has frames. */
#ifndef TUTTI_FRAME_H
#define TUTTI_FRAME_H

#include "core/comm.h"
#include "protocol/cause.h"

typedef enum {
  FRAME_COLLECTIVE,
  FRAME_PAIR,  /* sendrecv() */
  FRAME_START, /* of a request */
  FRAME_AWAIT
} frame_kind;

struct frame {
  frame_kind kind;
  struct comm *comm;
  const char *name; /* of the export that the user called */
  uint64_t call;    /* a hash of that, and of the steps from there to this one */
  struct frame *outer, *export;
  uint16_t depth;
  bool is_done; /* no other rank needs this one any more */
  /* The communicator's last round before the frame opened, and the latest round that the frame
   * may be left in while it waits. */
  uint64_t opened_at, exit_round;
  uint64_t requests_before; /* how many this rank had started */
  int32_t to, from;         /* of a pair, as far as they are known */
  const struct comm *twin;  /* while it waits for a request: where, and for which */
  uint64_t awaited;
};

/* `whole` is the frame that this is a step of, or NULL. Neither communicates. */
void frame_push(struct frame *frame, frame_kind kind, struct comm *comm, const char *name,
                struct frame *whole);
void frame_pop(struct frame *frame);

struct frame *frame_innermost(void);

/* While an error unwinds a block, calls come from cleanup code. They then match only other
 * ranks' cleanup calls. */
void frame_set_cleanup(bool is_on);

/* Calls match only those of the same turn. A script is one turn; each task of a cluster function
 * is another. */
void frame_set_turn(int32_t turn);

/* The same on all ranks that make the call, even if they evaluate its arguments at other times. */
uint64_t frame_identity(const struct frame *frame);

/* A need of the export that the frame belongs to. */
struct need frame_need(const struct frame *frame, uint64_t channel, uint64_t step, int32_t rank);

/* Whether this rank is itself inside the call that has the need. */
bool frame_is_open(const struct comm *comm, const struct need *need);

/* How many frames that start requests on the communicator enclose this one. */
uint16_t frame_starts_around(const struct frame *frame);

#endif
