/* How frames end. A rank that leaves one early has a debt to the others: an absence, a refused
 * pair or a withdrawn request. Leaving never waits, as an uncaught error must end the job at
 * once. The rank settles its debts before it takes part in anything else, so no later call can
 * be matched with the one that it left. */
#ifndef TUTTI_SETTLE_H
#define TUTTI_SETTLE_H

#include "core/frame.h"

/* Lets waits find and resolve deadlocks. */
void settle_on_load(void);

/* Waits until this rank owes nothing. */
status settle(void);

/* The same, but it gives up after a moment, and does not wait again for the same debts. */
void settle_briefly(void);

/* The same without waiting, for a rank that polls. */
status settle_at_once(void);

/* The first thing in a frame. */
status frame_begin(struct frame *frame);

/* Comes before the frame's first communication, and lets the rank leave while it waits in that. */
status frame_ready(struct frame *frame);

/* Waits for a twin's requests up to that number. */
status frame_await(struct frame *frame, struct comm *twin, uint64_t number);

/* Whether the other ranks are known to need no more of this one. */
bool frame_is_over(const struct frame *frame);

/* A last round, so that no rank takes the call for complete that another has left. With `has_more`
 * on any rank, the frame goes on instead. */
status frame_conclude(struct frame *frame, bool has_more);

/* Does nothing if the frame is over. */
void frame_leave(struct frame *frame, const struct cause *cause);

/* Leaves the frame, as a digest says that a rank is absent from it. Returns STATUS_ABSENT or
 * STATUS_DEADLOCK. */
status frame_fail(struct frame *frame, const struct digest *absent);

/* Stands in on every communicator until all of its ranks have ended their scripts. */
status settle_for_good(struct comm *world);

/* Undoes that, for a job that goes on with new communicators. */
void settle_anew(void);

#endif
