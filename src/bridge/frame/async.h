/* Turns a blocking call into a request. The call is prepared as usual, but from a snapshot of
 * its `x` and with its state in the request. await() then finishes it as usual. */
#ifndef TUTTI_ASYNC_H
#define TUTTI_ASYNC_H

#include "bridge/frame/call.h"

void async_on_load(void);

/* As call_run(), with `bytes` of state. The body reads the arguments, and ends in async_start(). */
SEXP async_run(const char *name, call_work *body, int64_t bytes, SEXP handle, SEXP env);

struct deferral {
  SEXP *x;
  /* Also gives the request its plan or its message. Returns what R would need from this rank if
   * the ranks' shapes differ. */
  call_work *prepare;
  call_work *finish;
  /* Where shapes differ: what R needs to know of all ranks' pieces. */
  SEXP (*survey)(void *data, SEXP pieces);
};

SEXP async_start(struct call *call, struct deferral deferral);

/* For `prepare`: has the request send this rank's message of the delivery. */
void async_offer(struct call *call, const struct delivery *delivery);

/* For `finish`: runs `unpack` on what has come, and delivers the bulk. */
SEXP async_receive(struct call *call, struct delivery *delivery, call_work *unpack);

#endif
