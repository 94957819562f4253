/* sendrecv(). */
#include "bridge/entry.h"
#include "bridge/unpack.h"
#include "core/pair.h"

struct swap {
  struct call call;
  SEXP x;
  int32_t to, from;
  struct part part;
  struct pair pair;
};

static int32_t partner(const struct comm *comm, const char *name, SEXP value) {
  const bool is_na = Rf_isNumeric(value) && XLENGTH(value) == 1 && R_IsNA(Rf_asReal(value));
  return is_na ? NO_RANK : as_rank(NULL, comm, name, value);
}

static SEXP pack(void *data) {
  struct swap *swap = data;
  swap->part = pack_part(&swap->call, swap->x, PAIR_HEAD_LIMIT);
  return R_NilValue;
}

static SEXP unpack(void *data) {
  struct swap *swap = data;
  return unpack_part(&swap->call, &swap->pair.received);
}

/* These two keep the partners in step, and then let the error go on its way. */
static SEXP drop_incoming(SEXP error, void *data) {
  struct swap *swap = data;
  (void)error;
  swap->pair.received.sink = NULL;
  check_status(&swap->call, pair_finish(&swap->pair));
  return R_NilValue;
}

static SEXP withdraw(SEXP error, void *data) {
  struct swap *swap = data;
  check_status(&swap->call, pair_begin(&swap->pair, swap->call.comm, swap->to, swap->from, NULL));
  check_status(&swap->call, pair_receive_head(&swap->pair));
  return drop_incoming(error, data);
}

static void check_partner(const struct stream *stream) {
  if (stream->refusal != 0) {
    SEXP name = PROTECT(Rf_mkString("sendrecv"));
    SEXP rank = PROTECT(Rf_ScalarInteger(stream->peer));
    SEXP left = PROTECT(Rf_ScalarLogical(stream->refusal == DIGEST_LEFT));
    CALL_R("raise_absence", name, rank, left);
    UNPROTECT(3);
  }
}

SEXP r_sendrecv(SEXP x, SEXP to, SEXP from, SEXP handle) {
  struct swap swap;
  struct call *call = &swap.call;
  call_begin(call, "sendrecv", handle);
  swap.x = x;
  swap.part = (struct part){0};
  swap.to = partner(call->comm, "to", to);
  swap.from = partner(call->comm, "from", from);
  if ((swap.to == call->comm->rank) != (swap.from == call->comm->rank)) {
    call_reject(NULL, "A rank can send to itself only in the call that receives from itself.");
  }
  if (swap.to == call->comm->rank) {
    return call_end(call, x);
  }
  if (swap.to != NO_RANK && is_light(x)) {
    pack(&swap);
  } else if (swap.to != NO_RANK) {
    R_withCallingErrorHandler(pack, &swap, withdraw, &swap);
  }
  check_status(call, pair_begin(&swap.pair, call->comm, swap.to, swap.from, &swap.part));
  check_status(call, pair_receive_head(&swap.pair));
  SEXP result =
      swap.pair.received.head == NULL
          ? R_NilValue
          : call_keep(call, R_withCallingErrorHandler(unpack, &swap, drop_incoming, &swap));
  check_status(call, pair_finish(&swap.pair));
  check_partner(&swap.pair.in);
  check_partner(&swap.pair.out);
  return call_end(call, result);
}
