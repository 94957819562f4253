/* sendrecv(). */
#include "bridge/entry.h"
#include "bridge/frame/options.h"
#include "bridge/values/copy.h"
#include "bridge/values/unpack.h"
#include "core/pair.h"

/* Notes a partner in the frame as soon as it is known, so that it hears if this rank leaves. */
static SEXP note_partner(struct call *call, argument which, int32_t *noted) {
  SEXP value = call_argument(call, which);
  const int32_t rank = rank_in(call->comm, value);
  *noted = rank == call->comm->rank ? NO_RANK : rank;
  return value;
}

static int32_t as_partner(const struct comm *comm, const char *name, SEXP value) {
  const bool is_na = Rf_isNumeric(value) && XLENGTH(value) == 1 && R_IsNA(Rf_asReal(value));
  return is_na ? NO_RANK : as_rank(NULL, comm, name, value);
}

static SEXP sendrecv(void *data) {
  struct call *call = data;
  struct comm *comm = call->comm;
  SEXP to_value = note_partner(call, ARGUMENT_TO, &call->frame.to);
  SEXP from_value = note_partner(call, ARGUMENT_FROM, &call->frame.from);
  const int32_t to = as_partner(comm, "to", to_value);
  const int32_t from = as_partner(comm, "from", from_value);
  SEXP x = call_argument(call, ARGUMENT_X);
  if ((to == comm->rank) != (from == comm->rank)) {
    stop_bad_argument("A rank can send to itself only in the call that receives from itself.");
  }
  if (to == comm->rank) {
    call_done(call);
    return own_copy(&call->arena, x);
  }
  const struct message sent =
      to == NO_RANK ? (struct message){0} : pack_message(&call->arena, x, PAIR_HEAD_LIMIT);
  struct message received;
  const struct digest *absent = NULL;
  call_intent(call);
  check_status(call, pair_begin(comm, to, from, &sent));
  check_status(call, pair_receive_head(comm, &received));
  SEXP result =
      received.head == NULL ? R_NilValue : call_keep(call, unpack_message(&call->arena, &received));
  check_status(call, pair_finish(comm, &received, &absent));
  call_done(call);
  if (absent != NULL) {
    call_fail(call, absent);
  }
  return result;
}

SEXP r_sendrecv(SEXP arguments, SEXP env) {
  struct call call;
  return call_run(&call, (struct call_kind){FRAME_PAIR, "sendrecv", sendrecv}, CAR(arguments), env);
}
