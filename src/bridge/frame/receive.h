/* The second half of a collective that moves data: unpacking the heads, and getting the bulk. */
#ifndef TUTTI_RECEIVE_H
#define TUTTI_RECEIVE_H

#include "bridge/frame/call.h"
#include "core/delivery.h"

/* Runs `work`, which unpacks, and then has the bulk delivered into the value that it returns.
 * `heads` is the outcome of delivering the heads. */
SEXP receive_messages(struct call *call, struct delivery *delivery, status heads, call_work *work,
                      void *data);

/* Makes the heads outlast further rounds. */
void keep_heads(struct call *call, const struct delivery *delivery);

#endif
